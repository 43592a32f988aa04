/* The lengths of x86-64 instructions are those that LLVM's disassembler finds. */
#include "stackmaps/llvm/machine_code.h"
#include "tests/stackmaps/llvm/support/tools.h"
#include "tests/support/process.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>

/* Returns the number of bytes in a line such as "  2e5f0: 48 89 e5   \tmovq", or 0. */
static uint32_t parse_bytes(const char *line, uint8_t bytes[static 32])
{
    uint32_t count = 0;
    const char *at = strchr(line, ':');
    for (at = at && line[0] == ' ' ? at + 1 : ""; count < 16 && at[0] == ' ' && at[1] > ' ';
         at += 3)
        bytes[count++] = (uint8_t)strtoul((char[]){at[1], at[2], '\0'}, NULL, 16);
    return count;
}

/* libc has hand-written code for every vector extension. */
START_TEST(every_instruction_of_libc_has_its_length)
{
    Dl_info libc;
    ck_assert_int_ne(dladdr(gnu_get_libc_version(), &libc), 0);
    /* It would otherwise list a separate file of debugging information, which has no code. */
    process tool;
    run_process(&tool, SPLIT_AT_SPACES, "llvm-objdump-19 -d --debug-file-directory=/dev/null %s",
                libc.dli_fname);
    ck_assert_int_eq(tool.status, 0);
    size_t count = 0;
    for (const char *line = strtok(tool.out, "\n"); line; line = strtok(NULL, "\n")) {
        uint8_t bytes[32] = {0};
        uint32_t length = parse_bytes(line, bytes);
        /* The disassembler gives a lock prefix a line of its own. */
        if (length == 0 || (length == 1 && bytes[0] == 0xf0) || strstr(line, "unknown"))
            continue;
        rw_machine_code code = {.piece = {bytes, sizeof bytes, false}};
        if (rw_x86_64_length(&code, 0) != length)
            ck_abort_msg("%u bytes for %s", rw_x86_64_length(&code, 0), line);
        count++;
    }
    free_process(&tool);
    ck_assert_uint_gt(count, 100000);
}
END_TEST

static rw_bytes fetch_nothing(void *context, uint64_t address)
{
    (void)context, (void)address;
    return (rw_bytes){0};
}

/* Under the sanitizers, this finds reads beyond the code and arithmetic that overflows. */
START_TEST(any_bytes_are_read_to_their_end)
{
    enum { SIZE = 2000 };
    static const uint8_t likely[] = {0x48, 0x83, 0x81, 0xe4, 0xec, 0xc4, 0x0f, 0x62, 0, 0xff};
    seed_random(_i);
    uint8_t *bytes = malloc(SIZE);
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = random_below(4) ? likely[random_below(sizeof likely)] : (uint8_t)random_word();
    rw_machine_code code = {.piece = {bytes, SIZE, false}};
    rw_stack_trace trace = {0};
    rw_x86_64_trace(&code, &trace, UINT64_MAX);
    ck_assert(trace.at >= SIZE && trace.at < SIZE + 32);
    code.fetch = fetch_nothing;
    ck_assert(!rw_aarch64_decoder.read_prologue(&code, SIZE, UINT64_MAX).has_scalable_area);
    free(bytes);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("instructions");
    TCase *tests = add_case(suite, "instructions");
    if (strcmp(test_arch, "x86_64") == 0)
        tcase_add_test(tests, every_instruction_of_libc_has_its_length);
    add_property(tests, any_bytes_are_read_to_their_end, 20);
    return suite;
}
