/* Samples of assembled frames: what they hold, when they are partial, and naming them later. */
#include "tests/support/function.h"

#include <pthread.h>
#include <rootwalk/profile.h>
#include <rootwalk/sample.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

enum { SIZE = 32, ROOM = 8, POSITION = 5 };

static test_allocator allocator;
static rw_runtime *runtime;
static rw_stack *stack;
static code_buffer code;
static rw_code *body;
static const uint8_t *after_call;

static rw_sample sample;
static rw_sample_frame frames[ROOM + 1];
static size_t capacity;
static rw_profile *profile;
static volatile bool is_sampling;

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses) */
#define FORBID(type, name, parameters, arguments)                                                  \
    __typeof__(name) __real_##name, __wrap_##name;                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        if (is_sampling)                                                                           \
            abort();                                                                               \
        return __real_##name arguments;                                                            \
    }
FORBID(void *, malloc, (size_t size), (size))
FORBID(void *, calloc, (size_t count, size_t size), (count, size))
FORBID(int, pthread_mutex_lock, (pthread_mutex_t * lock), (lock))
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

static sigjmp_buf after_fault;

static void take_sample(int signal, siginfo_t *info, void *context)
{
    (void)info;
    is_sampling = true;
    sample = rw_sample_take(stack, context, frames, capacity);
    if (profile)
        rw_profile_sample(profile, stack, context);
    is_sampling = false;
    if (signal == SIGSEGV)
        siglongjmp(after_fault, 1);
}

/* Only glibc 2.35 and later let a signal handler find a shared library's unwind entries. */
#if __GLIBC__ * 100 + __GLIBC_MINOR__ >= 235
enum { UNWINDS_LIBRARIES = true };
#else
enum { UNWINDS_LIBRARIES = false };
#endif

/* The signal comes some frames deep in the C library. */
static void interrupt(void)
{
    ck_assert_int_eq(raise(SIGPROF), 0);
}

static void open_runtime(void)
{
    test_allocator_init(&allocator);
    rw_runtime_options options = {.allocator = &allocator.hooks};
    assert_ok(rw_runtime_create(&options, &runtime, &error));
    assert_ok(rw_stack_create(runtime, &stack, &error));
    code_open(&code, 4096);
    capacity = ROOM;
    struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGPROF, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
}

static void close_runtime(void)
{
    rw_profile_destroy(profile);
    rw_runtime_destroy(runtime);
    code_close(&code);
    ck_assert_uint_eq(allocator.live_bytes, 0);
}

/* A rule of that size, unless it is 0, and a safepoint with an inlined call, if there is a call. */
static void register_as(const char *name, int32_t rule_size)
{
    test_function made = begin_function(&code, (frame_description){name, .size = SIZE});
    made.start = code.start;
    rw_step rule = plain_step(rule_size);
    if (rule_size)
        rw_builder_rule(made.builder, 0, &rule);
    if (after_call) {
        rw_builder_safepoint(made.builder, (uint32_t)(after_call - code.start), POSITION);
        rw_builder_inlined(made.builder, &(rw_inlined){"inlined", 7, 9});
    }
    body = register_function(&made, runtime);
}

typedef enum way { THROUGH_EXIT, AS_LEAF, BY_FAULT } way;

static void assemble(way chosen, void (*function)(void))
{
    emit_open_frame(&code, SIZE);
    if (chosen == THROUGH_EXIT) {
        emit_exit(&code, (const void *)must_run(function), 0);
        after_call = code.here;
    } else if (chosen == AS_LEAF) {
        emit_call(&code, (const void *)must_run(function));
    } else {
        emit_fault(&code, NULL);
    }
    emit_close_frame(&code, SIZE);
    emit_return(&code);
    code_seal(&code);
}

static void run(void)
{
    rw_checkpoint checkpoint = rw_stack_checkpoint(stack);
    if (!sigsetjmp(after_fault, true))
        rw_enter(stack, code.start, NULL, NULL);
    rw_stack_drop(stack, checkpoint);
}

static void assert_frames(const char *expected, bool is_partial)
{
    char names[256] = "", *end = names;
    for (size_t i = 0; i < sample.count; i++)
        end += sprintf(end, i ? " %s" : "%s", frames[i].name);
    ck_assert_str_eq(names, expected);
    ck_assert_int_eq(sample.is_partial, is_partial);
}

START_TEST(sample_has_records_and_inlined_calls)
{
    assemble(THROUGH_EXIT, interrupt);
    register_as("outer", 0);
    run();
    assert_frames("exit inlined outer entry", false);
    ck_assert(frames[0].kind == RW_FRAME_EXIT && frames[1].kind == RW_FRAME_COMPILED);
    ck_assert(frames[1].level == 1 && frames[1].method == 7 && frames[1].position == 9);
    ck_assert(frames[2].level == 0 && frames[2].position == POSITION);
    ck_assert_uint_eq(frames[2].address, (uintptr_t)after_call - 1);
    ck_assert(frames[0].sp < frames[1].sp && frames[1].sp == frames[2].sp);
    ck_assert(sample.stack == stack && !sample.is_truncated);
}
END_TEST

START_TEST(sample_stays_within_its_buffer)
{
    assemble(THROUGH_EXIT, interrupt);
    register_as("outer", 0);
    capacity = (size_t)_i;
    run();
    ck_assert_uint_eq(sample.count, capacity);
    ck_assert_int_eq(sample.is_truncated, capacity < 4);
    ck_assert(!sample.is_partial && !frames[capacity].name);
}
END_TEST

/* Check runs each test in a new process, so nothing has been set up by an earlier sample. */
START_TEST(first_sample_in_a_leaf_neither_allocates_nor_locks)
{
    assemble(AS_LEAF, interrupt);
    register_as("outer", SIZE);
    assert_ok(rw_profile_create(&allocator.hooks, RW_MIN_PROFILE_SIZE, &profile, &error));
    size_t calls = allocator.calls;
    run();
    assert_frames(UNWINDS_LIBRARIES ? "outer entry" : "entry", !UNWINDS_LIBRARIES);
    ck_assert_uint_eq(allocator.calls, calls);
}
END_TEST

__attribute__((no_sanitize("undefined"))) static void fault_in_c(void)
{
    static volatile int *volatile nowhere;
    *nowhere = 0; /* NOLINT(clang-analyzer-core.NullDereference) */
}

START_TEST(sample_in_a_leaf_of_the_program_is_whole_with_any_c_library)
{
    assemble(AS_LEAF, fault_in_c);
    register_as("outer", SIZE);
    run();
    assert_frames("outer entry", false);
}
END_TEST

START_TEST(body_without_rules_is_partial_away_from_its_safepoints)
{
    assemble((way)_i, interrupt);
    register_as("outer", 0);
    run();
    assert_frames(_i == AS_LEAF && !UNWINDS_LIBRARIES ? "entry" : "outer entry", true);
}
END_TEST

START_TEST(wrong_rule_gives_a_partial_sample_and_no_fault)
{
    static const int32_t sizes[] = {SIZE, SIZE - 16, SIZE + 16, RW_MAX_FRAME_SIZE};
    assemble(BY_FAULT, NULL);
    register_as("outer", sizes[_i]);
    run();
    assert_frames("outer entry", sizes[_i] != SIZE);
}
END_TEST

START_TEST(unregistered_code_gives_a_partial_sample)
{
    assemble((way)_i, interrupt);
    run();
    assert_frames(_i == THROUGH_EXIT ? "exit entry" : "entry", true);
}
END_TEST

static void interrupt_in_handler(int signal)
{
    (void)signal;
    interrupt();
}

static void raise_other_signal(void)
{
    ck_assert_int_eq(raise(SIGUSR1), 0);
}

START_TEST(sample_in_another_handler_is_partial)
{
    static char other_stack[1 << 17];
    sigaltstack(&(stack_t){other_stack, 0, sizeof other_stack}, NULL);
    struct sigaction action = {.sa_handler = interrupt_in_handler, .sa_flags = _i * SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    /* The first handler's stack is then the interrupted one. */
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO},
              NULL);
    assemble(AS_LEAF, raise_other_signal);
    register_as("outer", SIZE);
    run();
    assert_frames("entry", true);
}
END_TEST

static void jump_out(void)
{
    siglongjmp(after_fault, 1);
}

static __attribute__((noinline)) void enter_deep_down(void)
{
    volatile char room[1 << 15];
    room[0] = 0;
    rw_enter(stack, code.start + room[0], NULL, NULL);
    room[1] = 0;
}

START_TEST(records_that_a_longjmp_skipped_are_not_read)
{
    assemble(THROUGH_EXIT, jump_out);
    register_as("outer", 0);
    rw_checkpoint checkpoint = rw_stack_checkpoint(stack);
    if (!sigsetjmp(after_fault, true))
        enter_deep_down();
    (void)raise(SIGPROF);
    rw_stack_drop(stack, checkpoint);
    assert_frames("", true);
}
END_TEST

static const char *name_in(uint64_t generation)
{
    rw_sample_frame named[2];
    size_t count = rw_sample_name(runtime, generation, (uintptr_t)after_call - 1, named, 2);
    if (count == 0)
        return "nothing";
    ck_assert_uint_eq(count, 2);
    ck_assert_str_eq(named[0].name, "inlined");
    return named[1].name;
}

START_TEST(address_is_named_after_unloading_until_its_generation_is_released)
{
    static const char *const names[] = {"first", "second", "third"};
    uint64_t generations[3];
    const char *labels[3];
    assemble(THROUGH_EXIT, interrupt);
    rw_sample_keep(runtime);
    for (size_t i = 0; i < 3; i++) {
        register_as(names[i], 0);
        run();
        generations[i] = sample.generation;
        labels[i] = frames[2].name;
        ck_assert_str_eq(name_in(generations[i]), names[i]);
        rw_code_unregister(runtime, body);
    }
    for (size_t i = 0; i < 3; i++) {
        for (size_t j = i; j < 3; j++) {
            ck_assert_str_eq(name_in(generations[j]), names[j]);
            ck_assert_str_eq(labels[j], names[j]);
        }
        size_t bytes = allocator.live_bytes;
        rw_sample_release(runtime, i < 2 ? generations[i + 1] : rw_sample_keep(runtime));
        ck_assert_uint_lt(allocator.live_bytes, bytes);
    }
    ck_assert_str_eq(name_in(generations[2]), "nothing");
    register_as("left for the runtime to free", 0);
    rw_code_unregister(runtime, body);
}
END_TEST

START_TEST(nothing_is_kept_unless_asked_for)
{
    assemble(THROUGH_EXIT, interrupt);
    if (_i) {
        rw_sample_keep(runtime);
        rw_sample_release(runtime, RW_ALL_GENERATIONS);
    }
    register_as("outer", 0);
    run();
    rw_code_unregister(runtime, body);
    ck_assert_str_eq(name_in(sample.generation), "nothing");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("samples");
    TCase *tests = add_case(suite, "frames");
    tcase_add_checked_fixture(tests, open_runtime, close_runtime);
    tcase_add_test(tests, sample_has_records_and_inlined_calls);
    tcase_add_loop_test(tests, sample_stays_within_its_buffer, 0, 5);
    tcase_add_test(tests, first_sample_in_a_leaf_neither_allocates_nor_locks);
    tcase_add_test(tests, sample_in_a_leaf_of_the_program_is_whole_with_any_c_library);
    tcase_add_loop_test(tests, body_without_rules_is_partial_away_from_its_safepoints, AS_LEAF,
                        BY_FAULT + 1);
    tcase_add_loop_test(tests, wrong_rule_gives_a_partial_sample_and_no_fault, 0, 4);
    tcase_add_loop_test(tests, unregistered_code_gives_a_partial_sample, 0, BY_FAULT + 1);
    tcase_add_loop_test(tests, sample_in_another_handler_is_partial, 0, 2);
    tcase_add_test(tests, records_that_a_longjmp_skipped_are_not_read);
    tcase_add_test(tests, address_is_named_after_unloading_until_its_generation_is_released);
    tcase_add_loop_test(tests, nothing_is_kept_unless_asked_for, 0, 2);
    return suite;
}
