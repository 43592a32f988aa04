/* Going on in the child of a fork. */
#include "os/sanitizers.h"
#include "roots/threads/world.h"
#include "tests/support/workers.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum { HELD = 100 };

static rw_thread self;
static rw_stack *fiber;
static atomic_bool is_ready, may_go_on;

static rw_word poll_until_the_end(rw_word object)
{
    rw_stack *stack = rw_running_stack;
    rw_scope scope;
    rw_scope_open(stack, &scope, &object, 1, RW_REF);
    for (is_ready = true; !workers_should_end; sched_yield())
        rw_thread_poll(rw_stack_thread(stack));
    assert_quietly(rw_scope_close(stack, &scope, NULL) == RW_OK);
    return 0;
}

static void poll_on_a_fiber(worker *running)
{
    resume(running->thread.stack, fiber, address_of(running->number));
}

static void block_until_the_end(worker *running)
{
    rw_native_enter(&running->thread);
    await_flag(&workers_should_end);
    rw_native_leave(&running->thread);
}

static void collect_alone(void)
{
    const rw_word *held = ((const rw_scope *)self.stack->top)->slots, before = *held;
    if (rw_is_stopper(fixture.runtime->world))
        trace_or_fail();
    else
        stop_and_trace();
    assert_quietly(*held != before && *held == address_of(HELD) && fixture.stats.roots_slot == 1);
    assert_quietly(rw_fiber_state_of(fiber) == RW_FIBER_FINISHED &&
                   rw_runtime_forks(fixture.runtime) == 1);
    assert_quietly(!has_red_zones((const void *)rw_state_of(fiber)->low, FIBER_SIZE));
}

typedef enum forking {
    WHILE_RUNNING,
    IN_A_STOP,
    WHILE_ASKED_TO_STOP,
    BY_THE_LIBRARY,
    BY_BOTH
} forking;

static void stop_once(worker *running)
{
    (void)running;
    stop_and_trace();
}

START_TEST(the_child_collects_with_the_forking_thread_alone)
{
    rw_word held = address_of(HELD);
    rw_scope scope;
    assert_ok(rw_thread_attach(fixture.runtime, &self, "forker", &error));
    rw_scope_open(self.stack, &scope, &held, 1, RW_REF);
    fiber = make_fiber((rw_fiber_options){.start = (const void *)poll_until_the_end});
    start_worker(poll_on_a_fiber);
    start_worker(block_until_the_end);
    await_flag(&is_ready);
    if (_i == IN_A_STOP || _i == BY_BOTH)
        assert_ok(rw_world_stop(fixture.runtime, RW_NO_TIMEOUT, &error));
    if (_i == WHILE_ASKED_TO_STOP) {
        start_worker(stop_once);
        await_held_threads(1);
    }
    pid_t child = -1;
    if (_i < BY_THE_LIBRARY)
        child = fork();
    else
        assert_ok(rw_fork(fixture.runtime, RW_NO_TIMEOUT, &child, &error));
    in_child(child, collect_alone);

    if (_i != WHILE_ASKED_TO_STOP)
        ck_assert_int_eq(trace(), _i == IN_A_STOP || _i == BY_BOTH ? RW_OK : RW_ERR_USAGE);
    rw_world_resume(fixture.runtime);
    stop_and_trace();
    ck_assert(fixture.stats.roots_slot == 2 && rw_runtime_forks(fixture.runtime) == 0);
    rw_call_blocking(&self, (void (*)(void *))finish_workers, NULL);
}
END_TEST

static rw_word yield_for_ever(rw_word unused)
{
    for (is_ready = true;;)
        yield(fiber, unused);
    return unused;
}

static void keep_switching(worker *running)
{
    while (!workers_should_end)
        resume(running->thread.stack, fiber, 0);
}

static void expect_no_lost_thread(void)
{
    stop_and_trace();
    assert_quietly(!rw_stack_thread(fiber) && !rw_state_of(fiber)->runner);
}

START_TEST(a_plain_fork_may_come_at_any_point_of_another_threads_switch)
{
    fiber = make_fiber((rw_fiber_options){.start = (const void *)yield_for_ever});
    start_worker(keep_switching);
    await_flag(&is_ready);
    for (int i = 0; i < sized(300, 10); i++)
        in_child(fork(), expect_no_lost_thread);
    finish_workers();
}
END_TEST

static void *stop_in_a_new_thread(void *status)
{
    rw_thread newcomer;
    assert_quietly(rw_thread_attach(fixture.runtime, &newcomer, NULL, NULL) == RW_OK);
    *(rw_status *)status = rw_world_stop(fixture.runtime, 5, &error);
    rw_world_resume(fixture.runtime);
    assert_quietly(rw_thread_detach(&newcomer, NULL) == RW_OK);
    return NULL;
}

static void let_a_new_thread_come_first(void)
{
    pthread_t newcomer;
    rw_status status = RW_OK;
    assert_quietly(pthread_create(&newcomer, NULL, stop_in_a_new_thread, &status) == 0);
    pthread_join(newcomer, NULL);
    assert_fails(status, RW_ERR_TIMEOUT, "forker");
    stop_and_trace();
}

/* The parent has one thread, since sanitizers and emulators let no other child start any. */
START_TEST(a_new_thread_of_the_child_still_waits_for_the_one_that_forked)
{
    assert_ok(rw_thread_attach(fixture.runtime, &self, "forker", &error));
    in_child(fork(), let_a_new_thread_come_first);
}
END_TEST

static void *allocate_slowly(void *context, size_t size)
{
    (void)context;
    if (may_go_on) {
        is_ready = true;
        await_flag(&workers_should_end);
    }
    return malloc(size);
}

static void release(void *context, void *memory, size_t size)
{
    (void)context, (void)size;
    free(memory);
}

/* The allocator is called with the runtime's lock held. */
static void *stay_in_the_library(void *is_collecting)
{
    rw_handle handle;
    may_go_on = true;
    if (is_collecting) {
        assert_quietly(rw_world_stop(fixture.runtime, RW_NO_TIMEOUT, NULL) == RW_OK);
        free(allocate_slowly(NULL, 1));
        rw_world_resume(fixture.runtime);
    } else {
        assert_quietly(rw_handle_create(fixture.runtime, RW_HANDLE_WEAK, 0, &handle, NULL) ==
                       RW_OK);
    }
    return NULL;
}

static void expect_a_torn_runtime(void)
{
    assert_fails(rw_world_stop(fixture.runtime, RW_NO_TIMEOUT, &error), RW_ERR_USAGE, "forked",
                 "rw_fork");
}

START_TEST(a_fork_in_the_middle_of_another_threads_work_fails_the_childs_stops)
{
    pthread_t other;
    rw_runtime_destroy(fixture.runtime);
    assert_ok(rw_runtime_create(
        &(rw_runtime_options){.allocator = &(rw_allocator){allocate_slowly, release, NULL}},
        &fixture.runtime, &error));
    ck_assert_int_eq(pthread_create(&other, NULL, stay_in_the_library, _i ? &other : NULL), 0);
    await_flag(&is_ready);
    in_child(fork(), expect_a_torn_runtime);
    workers_should_end = true;
    pthread_join(other, NULL);
    stop_and_trace();
}
END_TEST

static void *make_handles(void *unused)
{
    for (rw_handle handle; !workers_should_end; is_ready = true)
        assert_quietly(rw_handle_create(fixture.runtime, RW_HANDLE_WEAK, 0, &handle, NULL) ==
                           RW_OK &&
                       rw_handle_destroy(fixture.runtime, handle, NULL) == RW_OK);
    return unused;
}

START_TEST(the_librarys_fork_waits_for_a_thread_that_is_not_attached)
{
    pthread_t other;
    ck_assert_int_eq(pthread_create(&other, NULL, make_handles, NULL), 0);
    await_flag(&is_ready);
    for (int i = 0; i < sized(40, 8); i++) {
        pid_t child;
        assert_ok(rw_fork(fixture.runtime, RW_NO_TIMEOUT, &child, &error));
        in_child(child, stop_and_trace);
    }
    workers_should_end = true;
    pthread_join(other, NULL);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("forks");
    TCase *tests = add_threaded_case(suite, "forks");
    tcase_add_loop_test(tests, the_child_collects_with_the_forking_thread_alone, 0, BY_BOTH + 1);
    tcase_add_test(tests, a_new_thread_of_the_child_still_waits_for_the_one_that_forked);
    tcase_add_loop_test(tests, a_fork_in_the_middle_of_another_threads_work_fails_the_childs_stops,
                        0, 2);
    tcase_add_test(tests, the_librarys_fork_waits_for_a_thread_that_is_not_attached);
    /* ThreadSanitizer takes locks of its own at each switch. */
    if (!__tsan_create_fiber)
        tcase_add_test(tests, a_plain_fork_may_come_at_any_point_of_another_threads_switch);
    return suite;
}
