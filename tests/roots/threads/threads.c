/* Attaching, polling, and stopping the world or one thread. */
#include "tests/support/workers.h"

#include <sched.h>

enum { POLLERS = 4, STOPS = 40 };

static atomic_uint polls[POLLERS + 1];

static void poll_until_the_end(worker *self)
{
    rw_word held = address_of(self->number);
    rw_scope scope;
    rw_scope_open(self->thread.stack, &scope, &held, 1, RW_REF);
    while (!workers_should_end) {
        atomic_fetch_add_explicit(&polls[self->number], 1, memory_order_relaxed);
        rw_thread_poll(&self->thread);
        assert_quietly(held == address_of(self->number));
        sched_yield();
    }
    assert_ok(rw_scope_close(self->thread.stack, &scope, &error));
}

static void do_nothing(worker *self)
{
    (void)self;
}

static rw_status scan_nothing(rw_stack *stack)
{
    return rw_scan_stack(
        stack, &(rw_visitor){.visit = ignore_batch, .types = RW_TYPE_BIT(RW_PINNED)}, &error);
}

START_TEST(stop_holds_every_thread_and_lets_each_run_before_the_next)
{
    rw_thread self;
    if (_i)
        assert_ok(rw_thread_attach(fixture.runtime, &self, NULL, &error));
    for (int i = 0; i < POLLERS; i++)
        start_worker(poll_until_the_end);
    unsigned seen[POLLERS + 1] = {0};
    for (int stop = 0; stop < STOPS; stop++) {
        assert_ok(rw_world_stop(fixture.runtime, RW_NO_TIMEOUT, &error));
        for (int i = 1; i <= POLLERS; i++) {
            ck_assert_uint_gt(polls[i], seen[i]);
            seen[i] = polls[i];
        }
        trace_or_fail();
        ck_assert_uint_eq(fixture.stats.roots_slot, POLLERS);
        for (int i = 1; i <= POLLERS; i++)
            ck_assert_uint_eq(polls[i], seen[i]);
        rw_world_resume(fixture.runtime);
    }
    finish_workers();
    if (_i)
        assert_ok(rw_thread_detach(&self, &error));
}
END_TEST

static rw_word keeps_looping = 1;

/* Takes a thread and a reference, which stays in its argument register while it loops. */
static void emit_polling_loop(void)
{
    code_buffer *code = &fixture.code;
    test_function made = open_function(code, (frame_description){"loop", .size = 16});
    const uint8_t *loop = code->here;
    emit_poll(code, machine.arguments[0]);
    add_safepoint(&made);
    rw_builder_root(made.builder, rw_in_register(machine.arguments[1]), RW_REF);
    emit_constant(code, machine.count, (uintptr_t)&keeps_looping);
    emit_load(code, machine.count, machine.count, 0);
    emit_repeat(code, machine.count, loop);
    emit_add(code, machine.results[0], machine.arguments[1], 0);
    emit_epilogue(&made);
    register_body(&made);
    code_seal(code);
}

static void run_polling_loop(worker *self)
{
    const rw_signature signature = {(const rw_type[]){RW_INT, RW_REF}, 2};
    const rw_word arguments[] = {(rw_word)&self->thread.request, address_of(self->number)};
    rw_result result = rw_enter(self->thread.stack, fixture.code.start, &signature, arguments);
    ck_assert_uint_eq(result.integers[0], address_of(self->number));
}

START_TEST(inlined_poll_stops_compiled_code_with_a_root_in_any_register)
{
    emit_polling_loop();
    start_worker(run_polling_loop);
    start_worker(run_polling_loop);
    for (int stop = 0; stop < 5; stop++) {
        stop_and_trace();
        ck_assert_uint_eq(fixture.stats.roots_register, 2);
    }
    keeps_looping = 0;
    finish_workers();
}
END_TEST

START_TEST(handshake_stops_one_thread_while_another_runs)
{
    worker *stopped = start_worker(poll_until_the_end), *other = start_worker(poll_until_the_end);
    assert_ok(rw_thread_stop(fixture.runtime, &stopped->thread, RW_NO_TIMEOUT, &error));
    unsigned held_at = polls[1];
    for (unsigned start = polls[2]; polls[2] < start + 20;)
        sched_yield();
    ck_assert_uint_eq(polls[1], held_at);
    assert_ok(scan_nothing(stopped->thread.stack));
    assert_fails(scan_nothing(other->thread.stack), RW_ERR_USAGE, "worker2", "stop it first");
    rw_world_resume(fixture.runtime);
    assert_fails(scan_nothing(stopped->thread.stack), RW_ERR_USAGE, "worker1", "stop it first");
    assert_fails(trace(), RW_ERR_USAGE, "may be running");
    finish_workers();
    assert_fails(rw_thread_stop(fixture.runtime, &stopped->thread, 0, &error), RW_ERR_USAGE,
                 "not attached");
    assert_fails(rw_thread_stop(fixture.runtime, NULL, 0, &error), RW_ERR_USAGE, "NULL");
}
END_TEST

static atomic_bool may_go_on, is_native;

static void poll_late(worker *self)
{
    await_flag(&may_go_on);
    poll_until_the_end(self);
}

static void block_until_the_end(worker *self)
{
    rw_native_enter(&self->thread);
    is_native = true;
    await_flag(&workers_should_end);
    rw_native_leave(&self->thread);
}

START_TEST(time_out_names_the_thread_that_never_arrived_and_releases_the_rest)
{
    start_worker(poll_until_the_end);
    start_worker(poll_late);
    start_worker(block_until_the_end);
    await_flag(&is_native);
    assert_fails(rw_world_stop(fixture.runtime, 20, &error), RW_ERR_TIMEOUT, "worker2", "20 ms");
    for (unsigned start = polls[1]; polls[1] < start + 20;)
        sched_yield();
    may_go_on = true;
    stop_and_trace();
    finish_workers();
}
END_TEST

static void await_request(worker *self)
{
    while (!__atomic_load_n(&self->thread.request, __ATOMIC_RELAXED))
        sched_yield();
}

static void block_once_requested(worker *self)
{
    await_request(self);
    block_until_the_end(self);
}

START_TEST(stop_notices_a_thread_that_blocks_instead_of_polling)
{
    start_worker(block_once_requested);
    stop_and_trace();
    finish_workers();
}
END_TEST

START_TEST(attaching_and_detaching_wait_for_the_stop_under_way)
{
    worker *leaving = start_worker(await_request);
    assert_ok(rw_world_stop(fixture.runtime, RW_NO_TIMEOUT, &error));
    worker *coming = launch_worker(do_nothing);
    await_held_threads(2);
    trace_or_fail();
    ck_assert(!leaving->has_detached && !coming->has_attached);
    rw_world_resume(fixture.runtime);
    finish_workers();
    ck_assert_ptr_eq(rw_stack_next(fixture.runtime, NULL), fixture.stack);
}
END_TEST

static atomic_uint turn_to_ask;
static uint32_t turns_taken;

static void stop_in_turn(worker *self)
{
    while (turn_to_ask < self->number)
        sched_yield();
    assert_ok(rw_world_stop(fixture.runtime, RW_NO_TIMEOUT, &error));
    ck_assert_uint_eq(++turns_taken, self->number);
    rw_world_resume(fixture.runtime);
}

/* A thread that stops only itself holds the turn, while the others queue up one by one. */
START_TEST(stops_are_served_in_the_order_they_were_asked_for)
{
    enum { QUEUED_STOPS = 6 };
    worker *queue[QUEUED_STOPS];
    rw_thread self;
    assert_ok(rw_thread_attach(fixture.runtime, &self, NULL, &error));
    for (int i = 0; i < QUEUED_STOPS; i++)
        queue[i] = start_worker(stop_in_turn);
    assert_ok(rw_thread_stop(fixture.runtime, &self, RW_NO_TIMEOUT, &error));
    for (int i = 0; i < QUEUED_STOPS; i++) {
        turn_to_ask = queue[i]->number;
        while (!__atomic_load_n(&queue[i]->thread.is_native, __ATOMIC_ACQUIRE))
            sched_yield();
    }
    rw_world_resume(fixture.runtime);
    assert_ok(rw_world_stop(fixture.runtime, RW_NO_TIMEOUT, &error));
    ck_assert_uint_eq(turns_taken, QUEUED_STOPS);
    rw_world_resume(fixture.runtime);
    finish_workers();
    assert_ok(rw_thread_detach(&self, &error));
}
END_TEST

START_TEST(stop_leaves_the_hosts_bits_of_the_request)
{
    worker *polling = start_worker(poll_until_the_end);
    __atomic_fetch_or(&polling->thread.request, 6, __ATOMIC_RELAXED);
    stop_and_trace();
    finish_workers();
    ck_assert_uint_eq(polling->thread.request, 6);
}
END_TEST

static rw_thread attached;

static void fail_to_detach(void)
{
    assert_fails(rw_thread_detach(&attached, &error), RW_ERR_USAGE, "thread main", "frames");
}

START_TEST(detaching_with_frames_scopes_or_a_fiber_live_is_refused)
{
    assert_ok(rw_thread_attach(fixture.runtime, &attached, "main", &error));
    rw_scope scope;
    rw_scope_open(attached.stack, &scope, NULL, 0, RW_REF);
    fail_to_detach();
    assert_ok(rw_scope_close(attached.stack, &scope, &error));
    rw_enter(attached.stack, (const void *)fail_to_detach, NULL, NULL);
    resume(attached.stack, make_fiber((rw_fiber_options){.start = (void *)fail_to_detach}), 0);
    assert_ok(rw_thread_detach(&attached, &error));
}
END_TEST

START_TEST(attaching_stopping_or_detaching_twice_is_refused)
{
    rw_thread again;
    rw_world_resume(fixture.runtime);
    assert_ok(rw_thread_attach(fixture.runtime, &attached, "main", &error));
    assert_fails(rw_thread_attach(fixture.runtime, &again, NULL, &error), RW_ERR_USAGE, "already");
    assert_ok(rw_world_stop(fixture.runtime, RW_NO_TIMEOUT, &error));
    assert_fails(rw_world_stop(fixture.runtime, RW_NO_TIMEOUT, &error), RW_ERR_USAGE, "under way");
    assert_fails(rw_thread_detach(&attached, &error), RW_ERR_USAGE, "rw_world_resume");
    rw_world_resume(fixture.runtime);
    assert_ok(rw_thread_detach(&attached, &error));
    assert_fails(rw_thread_detach(&attached, &error), RW_ERR_USAGE, "not attached");
    assert_fails(rw_thread_detach(&start_worker(poll_until_the_end)->thread, &error), RW_ERR_USAGE,
                 "worker1", "not the calling thread");
    finish_workers();
}
END_TEST

START_TEST(long_name_of_a_thread_is_cut_between_characters)
{
    char name[1 + 2 * 300 + 1] = "x";
    for (char *at = name + 1; at < name + sizeof name - 1;)
        at = stpcpy(at, "\u00e9");
    rw_thread thread;
    assert_ok(rw_thread_attach(fixture.runtime, &thread, name, &error));
    assert_ok(rw_world_stop(fixture.runtime, RW_NO_TIMEOUT, &error));
    assert_fails(rw_thread_detach(&thread, &error), RW_ERR_USAGE, "\u00e9 cannot detach");
    rw_world_resume(fixture.runtime);
    assert_ok(rw_thread_detach(&thread, &error));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("threads");
    TCase *tests = add_threaded_case(suite, "threads");
    tcase_add_loop_test(tests, stop_holds_every_thread_and_lets_each_run_before_the_next, 0, 2);
    tcase_add_test(tests, inlined_poll_stops_compiled_code_with_a_root_in_any_register);
    tcase_add_test(tests, handshake_stops_one_thread_while_another_runs);
    tcase_add_test(tests, time_out_names_the_thread_that_never_arrived_and_releases_the_rest);
    tcase_add_test(tests, stop_notices_a_thread_that_blocks_instead_of_polling);
    tcase_add_test(tests, attaching_and_detaching_wait_for_the_stop_under_way);
    tcase_add_test(tests, stops_are_served_in_the_order_they_were_asked_for);
    tcase_add_test(tests, stop_leaves_the_hosts_bits_of_the_request);
    tcase_add_test(tests, detaching_with_frames_scopes_or_a_fiber_live_is_refused);
    tcase_add_test(tests, attaching_stopping_or_detaching_twice_is_refused);
    tcase_add_test(tests, long_name_of_a_thread_is_cut_between_characters);
    return suite;
}
