/* What only x86-64 has to keep across a poll. */
#include "tests/support/fixture.h"

enum { VECTORS = 16, VECTOR_WORDS = 4, DIRECTION = 0x400, ARITHMETIC = 0x8d5 };

/* Compiled code. The first takes and returns the flags. The second loads every ymm register from
 * the array at its first argument, and after the poll stores them at its second. */
void poll_with_flags(void), poll_with_vectors(void);
__asm__(".pushsection .text\n"
        "poll_with_flags:\n"
        "    push %rdi; popfq\n"
        "    call rw_poll_stub\n"
        "    pushfq; pop %rax\n"
        "    cld; ret\n"
        "poll_with_vectors:\n"
        "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    vmovdqu 32 * \\n(%rdi), %ymm\\n\n"
        "    .endr\n"
        "    call rw_poll_stub\n"
        "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    vmovdqu %ymm\\n, 32 * \\n(%rsi)\n"
        "    .endr\n"
        "    vzeroupper; ret\n"
        ".popsection");

static const rw_signature two_words = {(const rw_type[]){RW_INT, RW_INT}, 2};
static uint64_t flags_in_poll = DIRECTION;

static void note_flags(rw_stack *stack, rw_exit_record *record)
{
    (void)stack;
    (void)record;
    flags_in_poll = __builtin_ia32_readeflags_u64();
}

START_TEST(poll_preserves_the_flags_and_runs_c_with_the_direction_clear)
{
    static const rw_word patterns[] = {0, DIRECTION | ARITHMETIC, 0x841, DIRECTION | 0x94};
    fixture.stack->poll = must_run(note_flags);
    rw_result result = rw_enter(fixture.stack, (const void *)poll_with_flags, &two_words,
                                (const rw_word[]){patterns[_i], 0});
    ck_assert_uint_eq(result.integers[0] & (DIRECTION | ARITHMETIC), patterns[_i]);
    ck_assert_uint_eq(flags_in_poll & DIRECTION, 0);
}
END_TEST

static void clear_vectors(rw_stack *stack, rw_exit_record *record)
{
    (void)stack;
    (void)record;
    __asm__ volatile("vzeroall");
}

START_TEST(poll_preserves_whole_ymm_registers)
{
    uint64_t before[VECTORS * VECTOR_WORDS], after[VECTORS * VECTOR_WORDS] = {0};
    for (int i = 0; i < VECTORS * VECTOR_WORDS; i++)
        before[i] = random_word();
    fixture.stack->poll = must_run(clear_vectors);
    rw_enter(fixture.stack, (const void *)poll_with_vectors, &two_words,
             (const rw_word[]){(rw_word)before, (rw_word)after});
    ck_assert_mem_eq(before, after, sizeof before);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("x86-64");
    TCase *tests = add_fixture_case(suite, "poll");
    tcase_add_loop_test(tests, poll_preserves_the_flags_and_runs_c_with_the_direction_clear, 0, 4);
    if (__builtin_cpu_supports("avx"))
        tcase_add_test(tests, poll_preserves_whole_ymm_registers);
    return suite;
}
