/* The samples run on a processor with no pointer authentication or BTI, and with larger pages. */
#include "tests/vm/support/run.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const samples[] = {"threads", "fibers", "exceptions", "speculation"};

static void run_sample(int index)
{
    char path[64];
    run_vm("--stats --gc-stress --deopt-stress %s vm/programs/%s.rw",
           mixes[index % 2 ? BASELINE : OPT], samples[index]);
    (void)snprintf(path, sizeof path, "vm/programs/%s.out", samples[index]);
    char *expected = read_file(path);
    assert_output(expected);
    free(expected);
    ck_assert_uint_gt(statistic("objects_moved"), 0);
    ck_assert_uint_gt(statistic("deopts"), 0);
}

START_TEST(sample_runs_on_the_first_version_of_the_architecture)
{
    emulator = "qemu-aarch64 -cpu cortex-a57";
    run_sample(_i);
}

/* The dynamic loader allocates from the rest of its last page, which qemu 7.2 leaves unmapped. So
 * this makes a copy whose data fills that page, and returns its descriptor. */
static int pad_loader(size_t page_size)
{
    static _Alignas(Elf64_Ehdr) char bytes[1 << 20];
    FILE *loader = fopen("/lib/ld-linux-aarch64.so.1", "r"), *copy = tmpfile();
    ck_assert(loader && copy);
    size_t size = fread(bytes, 1, sizeof bytes, loader);
    ck_assert(feof(loader));
    ck_assert_int_eq(fclose(loader), 0);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
    Elf64_Phdr *segments = (Elf64_Phdr *)(bytes + header->e_phoff);
    for (Elf64_Phdr *at = segments; at < segments + header->e_phnum; at++)
        if (at->p_type == PT_LOAD && at->p_flags & PF_W)
            at->p_memsz += -(at->p_vaddr + at->p_memsz) % page_size;
    ck_assert_uint_eq(fwrite(bytes, 1, size, copy), size);
    ck_assert_int_eq(fchmod(fileno(copy), S_IRWXU), 0);
    int descriptor = dup(fileno(copy));
    ck_assert_int_eq(fclose(copy), 0);
    return descriptor;
}

START_TEST(sample_runs_with_pages_of_16_and_64_kib)
{
    static char command[96];
    size_t page_size = _i % 2 ? 64 << 10 : 16 << 10;
    (void)snprintf(command, sizeof command,
                   "qemu-aarch64 -cpu max,pauth-impdef=on -p %zu /dev/fd/%d", page_size,
                   pad_loader(page_size));
    emulator = command;
    run_sample(_i / 2);
}

Suite *test_suite(void)
{
    enum { SAMPLES = sizeof samples / sizeof *samples };
    Suite *suite = suite_create("AArch64 processors");
    TCase *tests = add_case(suite, "processors");
    tcase_add_loop_test(tests, sample_runs_on_the_first_version_of_the_architecture, 0, SAMPLES);
    tcase_add_loop_test(tests, sample_runs_with_pages_of_16_and_64_kib, 0, 2 * SAMPLES);
    return suite;
}
