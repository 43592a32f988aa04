/* Wide vectors as the arguments and results of calls through the stubs. */
#include "roots/stack/state.h"
#include "tests/support/fixture.h"

#include <immintrin.h>

enum { WIDEST = 64, MOST_WORDS = 17 };

/* Compiled code. The first returns the address of its stack arguments. The second calls the
 * function at its first argument as native code, and stores ymm0 at its second. */
void find_arguments(void), store_native_result(void);
__asm__(".pushsection .text\n"
        "find_arguments:\n"
        "    lea 8(%rsp), %rax; ret\n"
        "store_native_result:\n"
        "    push %rsi\n"
        "    mov %rdi, %r11; xor %r10d, %r10d\n"
        "    call rw_native_stub\n"
        "    pop %rsi\n"
        "    vmovdqu %ymm0, (%rsi)\n"
        "    vzeroupper; ret\n"
        ".popsection");

/* A frame of `size` bytes that passes `count` words to `function`. */
static const void *emit_caller(void (*stub)(void), const void *function, uint32_t count,
                               int32_t size)
{
    code_buffer *code = &fixture.code;
    const void *start = code->here;
    emit_open_frame(code, size);
    emit_stub_call(code, stub, function, count);
    emit_close_frame(code, size);
    emit_return(code);
    return start;
}

static void (*const stubs[])(void) = {rw_exit_stub, rw_native_stub};

START_TEST(stub_aligns_its_copy_of_the_arguments_for_the_widest_vector)
{
    enum { LEAST_FRAME = 256, DEPTHS = WIDEST / sizeof(rw_word) };
    const void *callers[MOST_WORDS * DEPTHS];
    for (uint32_t i = 0; i < MOST_WORDS * DEPTHS; i++)
        callers[i] = emit_caller(stubs[_i], (const void *)find_arguments, 1 + i / DEPTHS,
                                 (int32_t)(LEAST_FRAME + i % DEPTHS * sizeof(rw_word)));
    code_seal(&fixture.code);
    for (uint32_t i = 0; i < MOST_WORDS * DEPTHS; i++)
        ck_assert_uint_eq(rw_enter(fixture.stack, callers[i], NULL, NULL).integers[0] % WIDEST, 0);
}
END_TEST

START_TEST(entry_aligns_the_stack_arguments_for_the_widest_vector)
{
    enum { IN_REGISTERS = 6 };
    rw_type types[IN_REGISTERS + MOST_WORDS];
    const rw_word arguments[IN_REGISTERS + MOST_WORDS] = {0};
    for (uint32_t count = 1; count <= IN_REGISTERS + MOST_WORDS; count++) {
        types[count - 1] = RW_INT;
        rw_result result = rw_enter(fixture.stack, (const void *)find_arguments,
                                    &(rw_signature){types, count}, arguments);
        ck_assert_uint_eq(result.integers[0] % (count > IN_REGISTERS ? WIDEST : 16), 0);
    }
}
END_TEST

static rw_thread thread;

__attribute__((target("avx"))) static __m256i return_into_a_stop(void)
{
    thread.request = RW_STOP_REQUESTED;
    return _mm256_set_epi64x(4, 3, 2, 1);
}

static void arrive_and_clear_vectors(rw_thread *arrived)
{
    arrived->request = 0;
    __asm__ volatile("vzeroall");
}

START_TEST(native_call_keeps_a_whole_ymm_result_while_it_waits_for_a_stop)
{
    rw_word result[4] = {0};
    assert_ok(rw_thread_attach(fixture.runtime, &thread, NULL, &error));
    rw_state_of(thread.stack)->arrive = arrive_and_clear_vectors;
    rw_enter(thread.stack, (const void *)store_native_result,
             &(rw_signature){(const rw_type[]){RW_INT, RW_INT}, 2},
             (const rw_word[]){(rw_word)return_into_a_stop, (rw_word)result});
    ck_assert_uint_eq(thread.request, 0);
    for (size_t i = 0; i < 4; i++)
        ck_assert_uint_eq(result[i], i + 1);
    assert_ok(rw_thread_detach(&thread, &error));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("x86-64 vectors");
    TCase *tests = add_fixture_case(suite, "vectors");
    tcase_add_loop_test(tests, stub_aligns_its_copy_of_the_arguments_for_the_widest_vector, 0, 2);
    tcase_add_test(tests, entry_aligns_the_stack_arguments_for_the_widest_vector);
    if (__builtin_cpu_supports("avx"))
        tcase_add_test(tests, native_call_keeps_a_whole_ymm_result_while_it_waits_for_a_stop);
    return suite;
}
