/* Eager and lazy deoptimisation. */
#include "tests/roots/deopt/support/chain.h"

#include <sched.h>
#include <stdio.h>

enum { BREAKPOINT = 1, HOT_SWAP = 4 };

START_TEST(failed_guard_deoptimises_its_frame_without_allocating)
{
    const way between = (way)_i;
    uint32_t first = add_chain(CALL, between, GUARD);
    run_chain(fixture.stack, first, NULL);
    assert_log(between == POLL ? "guard2 ran1 ran0<1 end<0" : "guard2 ran1<2 ran0<1 end<0");
    size_t calls = fixture.allocator.calls;
    run_chain(fixture.stack, first, NULL);
    ck_assert(fixture.allocator.calls == calls && chains.frames[2].reasons == 0);
}
END_TEST

static void report_failure(rw_stack *stack, rw_deopt *deopt, rw_result *result)
{
    (void)stack;
    (void)result;
    ck_assert(deopt->failure && deopt->level_count == 0);
    error = *deopt->failure;
}

START_TEST(guard_that_is_at_no_safepoint_tells_the_handler_and_returns)
{
    fixture.deoptimize = report_failure;
    rw_enter(fixture.stack, (const void *)rw_guard_stub, NULL, NULL);
    assert_fails(error.status, RW_ERR_NO_MAP, "not called at a safepoint");
}
END_TEST

static uint32_t chosen; /* a bit for each frame to mark */
static size_t calls_after_marking;

static void mark_chosen(void)
{
    for (uint32_t number = 0; number < chains.count; number++)
        if (chosen >> number & 1)
            mark(number, BREAKPOINT);
    calls_after_marking = fixture.allocator.calls;
    trace_or_fail();
}

static void assert_chosen_were_deoptimised(const char *ending)
{
    char expected[sizeof chains.log], *end = expected;
    for (uint32_t number = chains.count; number-- > 0;) {
        way how = chains.frames[number].way;
        end += sprintf(end, "%s%u", chosen >> number & 1 ? "deopt" : "ran", number);
        if (how != POLL && how != YIELD)
            end += sprintf(end, "<%u", number + 1);
        end += sprintf(end, "%s", number ? " " : ending);
    }
    assert_log(expected);
    ck_assert_uint_eq(fixture.allocator.calls, calls_after_marking);
}

START_TEST(any_set_of_frames_is_deoptimised_on_return_without_allocating)
{
    static const rw_type result_types[] = {RW_REF, RW_INT, RW_FLOAT};
    way stop = (way)(EXIT + _i % 3);
    chains.result_type = result_types[_i / 3];
    add_chain(CALL, CALL, stop, CALL, stop);
    for (chosen = 0; chosen < 1U << chains.count; chosen++) {
        chains.log[0] = '\0';
        run_chain(fixture.stack, 0, mark_chosen);
        assert_chosen_were_deoptimised(" end<0");
    }
}
END_TEST

START_TEST(frames_of_a_parked_fiber_are_deoptimised_when_it_is_resumed)
{
    add_chain(CALL, CALL, YIELD);
    for (chosen = 0; chosen < 1U << chains.count; chosen++) {
        chains.log[0] = '\0';
        rw_stack *fiber = park_chain(0);
        mark_chosen();
        ck_assert_uint_eq(resume(fixture.stack, fiber, 0), result_of(0).integers[0]);
        assert_chosen_were_deoptimised("");
    }
}
END_TEST

START_TEST(fiber_that_is_destroyed_frees_its_marks)
{
    add_chain(CALL, YIELD);
    rw_stack_destroy(park_chain(0));
    size_t before = fixture.allocator.live_bytes;
    rw_stack *fiber = park_chain(0);
    mark(0, BREAKPOINT);
    watch(0);
    rw_stack_destroy(fiber);
    ck_assert_uint_eq(fixture.allocator.live_bytes, before);
}
END_TEST

static atomic_bool is_at_top;

static void wait_at_top(void)
{
    rw_thread *thread = rw_stack_thread(rw_running_stack);
    for (is_at_top = true; !workers_should_end; sched_yield())
        if (chains.frames[chains.count - 1].way != NATIVE)
            rw_thread_poll(thread);
}

static void run_on_worker(worker *self)
{
    run_chain(self->thread.stack, 0, wait_at_top);
}

START_TEST(frames_of_a_stopped_thread_are_deoptimised_when_it_goes_on)
{
    add_chain(CALL, EXIT, CALL, (way)_i);
    is_at_top = false;
    worker *running = start_worker(run_on_worker);
    await_flag(&is_at_top);
    assert_ok(rw_thread_stop(fixture.runtime, &running->thread, RW_NO_TIMEOUT, &error));
    chosen = 0xd;
    mark_chosen();
    rw_world_resume(fixture.runtime);
    finish_workers();
    assert_chosen_were_deoptimised(" end<0");
}
END_TEST

static void add_and_take_reasons(void)
{
    size_t unmarked_bytes = fixture.allocator.live_bytes;
    for (uint32_t number = 0; number < 3; number++) {
        rw_cursor cursor = cursor_at(number, INNER);
        mark(number, BREAKPOINT);
        mark(number, HOT_SWAP);
        ck_assert_uint_eq(rw_frame_reasons(&cursor), BREAKPOINT | HOT_SWAP);
        rw_frame_unmark(&cursor, BREAKPOINT | 8);
        ck_assert_uint_eq(rw_frame_reasons(&cursor), HOT_SWAP);
        rw_frame_unmark(&cursor, HOT_SWAP);
        ck_assert(!rw_frame_reasons(&cursor) && fixture.allocator.live_bytes == unmarked_bytes);
    }
    mark(1, BREAKPOINT | HOT_SWAP);
    rw_cursor cursor = cursor_at(1, OUTER);
    rw_frame_unmark(&cursor, BREAKPOINT);
}

START_TEST(mark_is_cancelled_when_its_last_reason_goes)
{
    run_chain(fixture.stack, add_chain(CALL, CALL, EXIT), add_and_take_reasons);
    assert_log("ran2<3 deopt1<2 ran0<1 end<0");
    ck_assert_uint_eq(chains.frames[1].reasons, HOT_SWAP);
}
END_TEST

static void toggle_callers_mark(uint32_t number)
{
    if (number != 2)
        return;
    rw_cursor cursor = cursor_at(1, OUTER);
    if (rw_frame_reasons(&cursor))
        rw_frame_unmark(&cursor, BREAKPOINT);
    else
        mark(1, BREAKPOINT);
}

START_TEST(caller_of_a_deoptimised_frame_can_be_marked_and_unmarked)
{
    chosen = _i ? 6 : 4;
    chains.after_rebuild = must_run(toggle_callers_mark);
    run_chain(fixture.stack, add_chain(CALL, CALL, EXIT), mark_chosen);
    assert_log(_i ? "deopt2<3 ran1<2 ran0<1 end<0" : "deopt2<3 deopt1<2 ran0<1 end<0");
}
END_TEST

static void find_code(void *is_found, const rw_code *code)
{
    *(bool *)is_found |= code == chains.frames[1].code;
}

static bool is_on_a_stack(void)
{
    bool is_found = false;
    assert_ok(rw_code_on_stacks(fixture.runtime, find_code, &is_found, &error));
    return is_found;
}

static void expect_code(uint32_t number)
{
    ck_assert(number == 1 && is_on_a_stack());
}

static void unregister_code(uint32_t number)
{
    ck_assert(!is_on_a_stack());
    rw_code_unregister(fixture.runtime, chains.frames[number].code);
}

START_TEST(code_is_on_the_stack_until_the_buffer_is_consumed)
{
    chains.before_rebuild = must_run(expect_code);
    chains.after_rebuild = must_run(unregister_code);
    run_chain(fixture.stack, add_chain(CALL, GUARD), NULL);
    assert_log("guard1 ran0<1 end<0");
}
END_TEST

static void mark_short_of_memory(void)
{
    rw_cursor cursor = cursor_at(0, OUTER);
    size_t before = fixture.allocator.live_bytes;
    for (size_t failing = 1; failing <= 3; failing++) {
        fixture.allocator.failing_call = fixture.allocator.calls + failing;
        assert_fails(rw_frame_mark(&cursor, BREAKPOINT, &error), RW_ERR_MEMORY, "outer: out of");
        ck_assert(fixture.allocator.live_bytes == before && !rw_frame_reasons(&cursor));
    }
    fixture.allocator.failing_call = fixture.allocator.calls + 1;
    assert_fails(rw_frame_watch(&cursor, RW_REF, NULL, &error), RW_ERR_MEMORY, "out of memory");
    watch(1);
    fixture.allocator.failing_call = fixture.allocator.calls + 1;
    assert_fails(rw_frame_mark(&cursor, BREAKPOINT, &error), RW_ERR_MEMORY, "out of memory");
}

START_TEST(mark_that_runs_out_of_memory_changes_nothing)
{
    run_chain(fixture.stack, add_chain(CALL, EXIT), mark_short_of_memory);
    assert_log("ran1<2 pop1<1 ran0<1 end<0");
}
END_TEST

static void mark_wrongly(void)
{
    rw_cursor cursor = cursor_at(0, OUTER);
    assert_fails(rw_frame_mark(&cursor, 0, &error), RW_ERR_USAGE, "needs a reason");
    ck_assert(rw_cursor_next(&cursor, &error));
    assert_fails(rw_frame_mark(&cursor, BREAKPOINT, &error), RW_ERR_USAGE, "only a compiled");
    assert_fails(rw_frame_watch(&cursor, RW_REF, NULL, &error), RW_ERR_USAGE, "only a compiled");
    rw_frame_unmark(&cursor, BREAKPOINT);
    rw_frame_unwatch(&cursor);
    ck_assert_uint_eq(rw_frame_reasons(&cursor), 0);
}

START_TEST(mark_needs_a_reason_and_a_compiled_frame)
{
    run_chain(fixture.stack, add_chain(EXIT), mark_wrongly);
    assert_log("ran0<1 end<0");
}
END_TEST

static void mark_without_handlers(void)
{
    rw_cursor cursor = cursor_at(0, OUTER);
    assert_fails(rw_frame_mark(&cursor, BREAKPOINT, &error), RW_ERR_USAGE, "`deoptimize`");
    assert_fails(rw_frame_watch(&cursor, RW_REF, NULL, &error), RW_ERR_USAGE, "`frame_popped`");
}

START_TEST(runtime_without_handlers_refuses_marks_and_watches)
{
    rw_runtime_destroy(fixture.runtime);
    assert_ok(rw_runtime_create(NULL, &fixture.runtime, &error));
    assert_ok(rw_stack_create(fixture.runtime, &fixture.stack, &error));
    run_chain(fixture.stack, add_chain(EXIT), mark_without_handlers);
    assert_log("ran0<1 end<0");
}
END_TEST

/* Laid out as on x86-64 after `call stub; sub rsp, sizeof(rw_exit_record)`. */
START_TEST(hosts_own_poll_record_is_not_taken_for_a_signals)
{
    struct {
        rw_exit_record poll;
        rw_word return_slot, frame[2];
        rw_entry_record entry;
    } laid_out = {.entry.sp = (rw_word)&laid_out.entry};
    test_function made = begin_function(&fixture.code, (frame_description){"polls", .size = 16});
    emit_call(&fixture.code, made.start);
    add_safepoint(&made);
    register_body(&made);
    laid_out.return_slot = (rw_word)fixture.code.here;
    laid_out.poll = (rw_exit_record){.sp = (rw_word)laid_out.frame, &laid_out.return_slot};
    rw_record_push(fixture.stack, &laid_out.entry.record, RW_FRAME_ENTRY);
    rw_record_push(fixture.stack, &laid_out.poll.record, RW_FRAME_POLL);

    rw_cursor cursor;
    rw_cursor_start(&cursor, fixture.stack);
    ck_assert(rw_cursor_next(&cursor, &error) && rw_cursor_next(&cursor, &error));
    assert_ok(rw_frame_mark(&cursor, BREAKPOINT, &error));
    rw_frame_unmark(&cursor, BREAKPOINT);
    fixture.stack->top = NULL;
}
END_TEST

static TCase *add_tests(Suite *suite, const char *name)
{
    TCase *tests = add_chain_case(suite, name);
    tcase_add_loop_test(tests, failed_guard_deoptimises_its_frame_without_allocating, CALL, NATIVE);
    tcase_add_test(tests, guard_that_is_at_no_safepoint_tells_the_handler_and_returns);
    tcase_add_loop_test(tests, any_set_of_frames_is_deoptimised_on_return_without_allocating, 0, 9);
    tcase_add_test(tests, frames_of_a_parked_fiber_are_deoptimised_when_it_is_resumed);
    tcase_add_test(tests, fiber_that_is_destroyed_frees_its_marks);
    tcase_add_loop_test(tests, frames_of_a_stopped_thread_are_deoptimised_when_it_goes_on, EXIT,
                        NATIVE + 1);
    tcase_add_test(tests, mark_is_cancelled_when_its_last_reason_goes);
    tcase_add_loop_test(tests, caller_of_a_deoptimised_frame_can_be_marked_and_unmarked, 0, 2);
    tcase_add_test(tests, code_is_on_the_stack_until_the_buffer_is_consumed);
    tcase_add_test(tests, mark_that_runs_out_of_memory_changes_nothing);
    tcase_add_test(tests, mark_needs_a_reason_and_a_compiled_frame);
    tcase_add_test(tests, runtime_without_handlers_refuses_marks_and_watches);
    tcase_add_test(tests, hosts_own_poll_record_is_not_taken_for_a_signals);
    return tests;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("deoptimisation");
    add_for_each_signing(suite, "marks", add_tests);
    return suite;
}
