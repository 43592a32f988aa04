/* Leaving frames early, and being told when they go. */
#include "roots/walk/cursor.h"
#include "tests/roots/deopt/support/chain.h"

#include <setjmp.h>
#include <stdio.h>

static uint32_t target;

static void patch_newer_and_throw(void)
{
    for (uint32_t number = target + 1; number < chains.count; number++) {
        mark(number, 1);
        watch(number);
    }
    trace_or_fail();
    throw_to(target);
}

START_TEST(drop_restores_registers_and_releases_all_that_is_newer)
{
    static const char *const logs[] = {
        "caught0<99 end<0",
        "caught1<99 ran0<1 end<0",
        "caught2<99 ran1<2 ran0<1 end<0",
        "caught3<99 ran2<3 ran1<2 ran0<1 end<0",
        "caught4<99 ran3<4 ran2<3 ran1<2 ran0<1 end<0",
    };
    add_chain(CALL, EXIT, RESOLVE, CALL, (way)_i);
    for (target = 0; target < chains.count; target++) {
        chains.log[0] = '\0';
        run_chain(fixture.stack, 0, patch_newer_and_throw);
        assert_log(logs[target]);
    }
}
END_TEST

static void drop_to_after_the_call(void)
{
    watch(1);
    rw_cursor cursor = cursor_at(0, INNER);
    rw_result result = result_of(7);
    assert_ok(rw_frame_drop(&cursor, NULL, &result, &error));
}

START_TEST(drop_without_an_address_goes_on_after_the_call)
{
    run_chain(fixture.stack, add_chain((way)_i, EXIT), drop_to_after_the_call);
    assert_log("ran0<7 end<0");
}
END_TEST

static void throw_to_caller(uint32_t number)
{
    throw_to(number - 1);
}

static void mark_all_and_throw(void)
{
    for (uint32_t number = 1; number < chains.count; number++) {
        mark(number, 1);
        watch(number);
    }
    throw_to(chains.count - 1);
}

/* Each frame's interpreter finds no handler, and throws on, with or without consuming first. */
START_TEST(exception_unwinds_through_marked_frames_with_a_collection_at_each_step)
{
    *(_i ? &chains.before_rebuild : &chains.after_rebuild) = must_run(throw_to_caller);
    run_chain(fixture.stack, add_chain(CALL, CALL, EXIT, POLL, CALL, POLL), mark_all_and_throw);
    assert_log("thrown5<99 thrown4<99 thrown3<99 thrown2<99 thrown1<99 caught0<99 end<0");
}
END_TEST

static void throw_to_oldest(uint32_t number)
{
    (void)number;
    throw_to(0);
}

static void mark_all(void)
{
    for (uint32_t number = 1; number < chains.count; number++)
        mark(number, 1);
}

START_TEST(drop_past_a_deoptimisation_frees_its_buffer)
{
    chains.before_rebuild = must_run(throw_to_oldest);
    run_chain(fixture.stack, add_chain(CALL, EXIT, CALL, _i ? GUARD : EXIT), _i ? NULL : mark_all);
    assert_log(_i ? "guard3 caught0<99 end<0" : "deopt3<4 caught0<99 end<0");
}
END_TEST

static void force_return(void)
{
    rw_cursor cursor = cursor_at(target, MIDDLE);
    rw_result result = result_of(7);
    assert_ok(rw_frame_return(&cursor, &result, &error));
}

static void patch_and_force_return(void)
{
    for (uint32_t number = target ? target - 1 : 0; number < chains.count; number++) {
        mark(number, 1);
        watch(number);
    }
    trace_or_fail();
    force_return();
}

START_TEST(forced_return_reaches_compiled_code_and_c)
{
    static const char *const logs[][2] = {
        {"end<7", "pop0<7 end<7"},
        {"ran0<7 end<0", "pop1<7 deopt0<7 pop0<0 end<0"},
        {"ran1<7 ran0<1 end<0", "pop2<7 deopt1<7 pop1<1 ran0<1 end<0"},
        {"ran2<7 ran1<2 ran0<1 end<0", "pop3<7 deopt2<7 pop2<2 ran1<2 ran0<1 end<0"},
    };
    target = (uint32_t)_i / 2;
    run_chain(fixture.stack, add_chain(CALL, EXIT, CALL, POLL),
              _i % 2 ? patch_and_force_return : force_return);
    assert_log(logs[target][_i % 2]);
}
END_TEST

static void watch_all(void)
{
    for (uint32_t number = 0; number < chains.count; number++)
        watch(number);
    trace_or_fail();
}

START_TEST(watch_fires_with_the_result_as_a_root_of_its_type)
{
    chains.result_type = _i ? RW_FLOAT : RW_REF;
    run_chain(fixture.stack, add_chain(CALL, EXIT, CALL, EXIT), watch_all);
    assert_log("ran3<4 pop3<3 ran2<3 pop2<2 ran1<2 pop1<1 ran0<1 pop0<0 end<0");
}
END_TEST

static void replace_result_and_mark_caller(uint32_t number, rw_result *result)
{
    *result = result_of(10 + number);
    if (number == 2)
        mark(1, 1);
}

START_TEST(frame_pop_event_may_change_the_result_and_mark_the_caller)
{
    chains.at_pop = must_run(replace_result_and_mark_caller);
    run_chain(fixture.stack, add_chain(CALL, CALL, EXIT), watch_all);
    assert_log("ran2<3 pop2<2 deopt1<12 pop1<1 ran0<11 pop0<0 end<10");
}
END_TEST

enum { WATCH_FIRST = 1, UNWATCH = 2, UNMARK = 4 };
static int steps;

static void watch_callee_and_mark_caller(void)
{
    if (steps & WATCH_FIRST)
        watch(1);
    mark(0, 1);
    watch(1);
    rw_cursor callee = cursor_at(1, OUTER), caller = cursor_at(0, OUTER);
    if (steps & UNWATCH)
        rw_frame_unwatch(&callee);
    if (steps & UNMARK)
        rw_frame_unmark(&caller, 1);
    trace_or_fail();
}

START_TEST(watch_and_mark_on_one_slot_come_and_go_apart)
{
    char expected[64];
    steps = _i;
    run_chain(fixture.stack, add_chain(CALL, EXIT), watch_callee_and_mark_caller);
    (void)snprintf(expected, sizeof expected, "ran1<2 %s%s0<1 end<0",
                   steps & UNWATCH ? "" : "pop1<1 ", steps & UNMARK ? "ran" : "deopt");
    assert_log(expected);
}
END_TEST

static void leave_the_fault(void)
{
    rw_cursor cursor = cursor_at(1, OUTER);
    assert_fails(rw_frame_mark(&cursor, 1, &error), RW_ERR_USAGE, "a signal stopped");
    assert_fails(rw_frame_drop(&cursor, NULL, NULL, &error), RW_ERR_USAGE, "a signal stopped");
    mark(0, 1);
    watch(1);
    trace_or_fail();
    throw_to(1);
}

START_TEST(frame_that_a_signal_stopped_goes_on_only_at_a_handler)
{
    run_chain(fixture.stack, add_chain(CALL, FAULT), leave_the_fault);
    assert_log("caught1<99 pop1<1 deopt0<1 end<0");
}
END_TEST

static void throw_past_the_fault(void)
{
    trace_or_fail();
    throw_to(0);
}

/* Frame 0 has values in every callee-saved register, floats too, and frame 1 saves only one. */
START_TEST(throw_from_a_signal_restores_the_registers_that_only_the_kernel_saved)
{
    run_chain(fixture.stack, add_chain(CALL, FAULT), throw_past_the_fault);
    assert_log("caught0<99 end<0");
}
END_TEST

static rw_checkpoint in_the_caller;
static int pops[2];

static void count_pop(rw_stack *stack, void *count, rw_result *result)
{
    (void)stack, (void)result;
    ++*(int *)count;
}

/* The callee then returns with no event, as if an unwinder had passed it. */
static void watch_both_and_lift(void)
{
    rw_cursor cursor;
    rw_cursor_start(&cursor, fixture.stack);
    for (int *count = pops; rw_cursor_next(&cursor, &error);)
        if (cursor.frame.code)
            assert_ok(rw_frame_watch(&cursor, RW_INT, count++, &error));
    assert_ok(rw_stack_lift_patches(fixture.stack, &error));
    in_the_caller = (rw_checkpoint){fixture.stack->top->older, fixture.stack};
}

/* No record says where the caller's frame is, and it is as small as a frame can be. */
START_TEST(drop_that_compiled_code_calls_forgets_just_the_patches_of_its_callees)
{
    code_buffer *code = &fixture.code;
    const void *callee = emit_one_root_function(rw_exit_stub, (const void *)watch_both_and_lift);
    test_function made = open_function(code, (frame_description){"catcher", .size = 16});
    emit_call(code, callee);
    add_safepoint(&made);
    emit_constant(code, machine.arguments[0], (uintptr_t)fixture.stack);
    emit_constant(code, machine.count, (uintptr_t)&in_the_caller);
    emit_load(code, machine.arguments[1], machine.count, 0);
    emit_load(code, machine.arguments[2], machine.count, sizeof(rw_word));
    emit_call(code, (const void *)rw_stack_drop);
    emit_epilogue(&made);
    register_body(&made);
    code_seal(code);
    fixture.frame_popped = count_pop;
    rw_enter(fixture.stack, made.start, NULL, NULL);
    ck_assert(pops[0] == 0 && pops[1] == 1);
}
END_TEST

static void drop_wrongly(void)
{
    rw_cursor cursor = cursor_at(0, OUTER);
    assert_fails(rw_frame_drop(&cursor, NULL, NULL, &error), RW_ERR_USAGE, "thread that runs them");
    cursor = cursor_at(1, OUTER);
    assert_ok(rw_scan_stack(fixture.stack, &(rw_visitor){.visit = ignore_batch}, &error));
    assert_fails(rw_frame_return(&cursor, NULL, &error), RW_ERR_USAGE, "not settled");
    rw_settle_stack(fixture.stack);
    ck_assert(rw_cursor_next(&cursor, &error));
    assert_fails(rw_frame_return(&cursor, NULL, &error), RW_ERR_USAGE, "only a compiled frame");
}

START_TEST(drop_needs_a_compiled_frame_of_the_running_and_settled_stack)
{
    chains.has_objects = true;
    add_chain(YIELD);
    add_chain(EXIT);
    rw_stack *fiber = park_chain(0);
    run_chain(fixture.stack, 1, drop_wrongly);
    resume(fixture.stack, fiber, 0);
    assert_log("ran1<2 end<1 ran0");
}
END_TEST

static jmp_buf landing;
static bool lifts;

static void patch_and_jump(void)
{
    mark(2, 1);
    watch(3);
    mark(3, 1);
    if (lifts)
        assert_ok(rw_stack_lift_patches(fixture.stack, &error));
    for (uint32_t number = 0; number < chains.count; number++) {
        const rw_cursor cursor = cursor_at(number, OUTER);
        uint32_t low_bits = (uint32_t)*rw_iter_of(&cursor)->act.return_slot;
        ck_assert_int_eq(low_bits == (uint32_t)(uintptr_t)chains.frames[number].returns_to, lifts);
    }
    trace_or_fail();
    longjmp(landing, 1);
}

static void run_and_catch(void)
{
    mark(0, 1);
    watch(1);
    mark(1, 1);
    rw_checkpoint before = rw_stack_checkpoint(fixture.stack);
    if (!setjmp(landing))
        run_chain(fixture.stack, 2, patch_and_jump);
    rw_stack_drop(fixture.stack, before);
    trace_or_fail();
}

START_TEST(longjmp_forgets_the_patches_that_it_skips_and_keeps_the_rest)
{
    lifts = _i;
    add_chain(CALL, EXIT);
    add_chain(CALL, EXIT);
    run_chain(fixture.stack, 0, run_and_catch);
    assert_log("deopt1<2 pop1<1 deopt0<1 end<0");
}
END_TEST

static TCase *add_tests(Suite *suite, const char *name)
{
    TCase *tests = add_chain_case(suite, name);
    tcase_add_loop_test(tests, drop_restores_registers_and_releases_all_that_is_newer, EXIT,
                        NATIVE);
    tcase_add_loop_test(tests, drop_without_an_address_goes_on_after_the_call, CALL, NATIVE);
    tcase_add_loop_test(
        tests, exception_unwinds_through_marked_frames_with_a_collection_at_each_step, 0, 2);
    tcase_add_loop_test(tests, drop_past_a_deoptimisation_frees_its_buffer, 0, 2);
    tcase_add_loop_test(tests, forced_return_reaches_compiled_code_and_c, 0, 8);
    tcase_add_loop_test(tests, watch_fires_with_the_result_as_a_root_of_its_type, 0, 2);
    tcase_add_test(tests, frame_pop_event_may_change_the_result_and_mark_the_caller);
    tcase_add_loop_test(tests, watch_and_mark_on_one_slot_come_and_go_apart, 0, 8);
    tcase_add_test(tests, frame_that_a_signal_stopped_goes_on_only_at_a_handler);
    tcase_add_test(tests, drop_that_compiled_code_calls_forgets_just_the_patches_of_its_callees);
    tcase_add_test(tests, throw_from_a_signal_restores_the_registers_that_only_the_kernel_saved);
    tcase_add_test(tests, drop_needs_a_compiled_frame_of_the_running_and_settled_stack);
    tcase_add_loop_test(tests, longjmp_forgets_the_patches_that_it_skips_and_keeps_the_rest, 0, 2);
    return tests;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("drops and watches");
    add_for_each_signing(suite, "drop", add_tests);
    return suite;
}
