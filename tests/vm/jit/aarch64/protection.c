/* Landing pads and signed return addresses are there, and the processor insists on them. */
#include "tests/support/process.h"
#include "tests/vm/jit/support/listing.h"

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static sigjmp_buf at_fault;

static void leave_handler(int signal)
{
    siglongjmp(at_fault, signal);
}

/* Returns the signal that calling the code at `offset` raises, or 0. */
static int run(uint32_t offset)
{
    char *start = mmap(NULL, code.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(start, MAP_FAILED);
    memcpy(start, code.bytes, code.size);
    ck_assert_int_eq(mprotect(start, code.size, code_protection()), 0);
    publish_code(start, code.size);
    ck_assert(signal(SIGILL, leave_handler) != SIG_ERR);
    ck_assert(signal(SIGSEGV, leave_handler) != SIG_ERR);
    int raised = sigsetjmp(at_fault, true);
    if (!raised)
        ((void (*)(void))(start + offset))();
    return raised;
}

static const rw_step step = {.base_register = RW_XSP, .frame_size = LINKAGE_SIZE};

START_TEST(call_must_land_on_a_pad)
{
    asm_constant(&code, RW_X0, 0);
    uint32_t entry = code.size;
    asm_prologue(&code, &step);
    asm_epilogue(&code, &step);
    ck_assert_int_eq(run(entry), 0);
    ck_assert_int_eq(run(0), getauxval(AT_HWCAP2) & HWCAP2_BTI ? SIGILL : 0);
}

/* The inner frame tries to return to leave_handler(SIGUSR1). A signature has few bits, so all zeros
 * is now and then the right one; but not at every depth. */
START_TEST(return_address_that_is_not_signed_faults)
{
    enum { DEPTHS = 8, UNSIGNED = 9 };
    int faults = 0;
    for (int32_t depth = 0; depth < DEPTHS; depth++) {
        code.size = 0;
        asm_prologue(&code, &step);
        asm_add(&code, RW_XSP, RW_XSP, -LINKAGE_SIZE * depth);
        asm_constant(&code, UNSIGNED, (uintptr_t)leave_handler);
        asm_prologue(&code, &step);
        asm_store(&code, RW_XSP, 8, UNSIGNED);
        asm_constant(&code, RW_X0, SIGUSR1);
        asm_epilogue(&code, &step);
        faults += run(0) != SIGUSR1;
    }
    ck_assert_int_eq(faults > 0, (getauxval(AT_HWCAP) & HWCAP_PACA) != 0);
}

/* The linker drops the protection of a whole program if one object lacks the note. */
START_TEST(every_stub_has_a_pad_and_says_so)
{
    static const char script[] =
        "for object in " BUILD_DIR "/obj/arch/aarch64/*.S.o; do"
        "    llvm-readelf-19 -n $object | grep -q 'feature: BTI' || echo no note in $object;"
        "    for stub in $(llvm-readelf-19 -s $object | awk '$4 == \"FUNC\" { print $8 }'); do"
        "        llvm-objdump-19 --disassemble-symbols=$stub $object | grep -A1 \"<$stub>:\" |"
        "            grep -Eq 'bti\\s+j?c' && echo pad || echo no pad in $stub;"
        "    done;"
        "done 2>&1";
    process check;
    run_process(&check, BY_SHELL, "%s", script);
    int pads = 0;
    for (const char *line = check.out; *line; line += strlen("pad\n"), pads++)
        ck_assert_msg(strncmp(line, "pad\n", strlen("pad\n")) == 0, "%.200s", line);
    ck_assert_int_eq(check.status, 0);
    free_process(&check);
    ck_assert_int_gt(pads, 10);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("AArch64 protection");
    TCase *tests = add_listing_case(suite);
    tcase_add_test(tests, call_must_land_on_a_pad);
    tcase_add_test(tests, return_address_that_is_not_signed_faults);
    tcase_add_test(tests, every_stub_has_a_pad_and_says_so);
    return suite;
}
