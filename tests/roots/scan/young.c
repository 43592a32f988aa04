/* Watermarks for collectors whose young objects are not one range. */
#include "tests/roots/scan/support/descent.h"
#include "tests/roots/scan/support/generations.h"

enum { DEPTH = 100, FEW = 10 };

static void open_kind(int kind)
{
    open_generations(fixture.runtime, (collector_kind)kind);
    mutator.young_percent = 100;
}

static void collect_twice(void)
{
    ck_assert_uint_eq(minor(), DEPTH);
    ck_assert_uint_lt(minor(), FEW);
    collect_generations(false);
    ck_assert_uint_eq(minor(), DEPTH);
    ck_assert_uint_lt(minor(), FEW);
}

/* On the way back, each frame checks its references and its derived pointer. */
START_TEST(second_minor_collection_skips_the_frames_that_have_not_run)
{
    open_kind(_i);
    run_descent(DEPTH, collect_twice);
    ck_assert_uint_gt(generations.moved, 0);
}

static void park(void)
{
    yield(rw_running_stack, 0);
}

START_TEST(parked_fiber_is_skipped_until_it_runs)
{
    open_kind(_i);
    prepare_descent(FEW, park);
    rw_stack *fiber = make_fiber((rw_fiber_options){.start = mutator_code(), .is_compiled = true});
    resume(fixture.stack, fiber, 0);
    ck_assert_uint_eq(minor(), FEW);
    ck_assert_uint_eq(minor(), 0);
    resume(fixture.stack, fiber, 0);
    ck_assert_int_eq(rw_fiber_state_of(fiber), RW_FIBER_FINISHED);
}

static void keep_young_and_then_promote(void)
{
    generations.survival_percent = 100;
    minor();
    ck_assert_uint_eq(minor(), DEPTH);
    generations.survival_percent = 0;
    minor();
    ck_assert_uint_lt(minor(), FEW);
}

START_TEST(survivor_that_the_test_calls_young_holds_the_watermark_down)
{
    open_kind(_i);
    run_descent(DEPTH, keep_young_and_then_promote);
}

/* Returns how many compiled frames it scanned. */
static uint64_t scan_and_settle(rw_visitor visitor)
{
    rw_scan_stats met = {0};
    visitor.visit = ignore_batch;
    visitor.stats = &met;
    assert_ok(rw_scan(fixture.runtime, &visitor, &error));
    rw_settle(fixture.runtime);
    return met.frames_compiled;
}

static bool none_is_young(void *context, uintptr_t address, rw_type type)
{
    (void)context, (void)address, (void)type;
    return false;
}

static void change_the_test(void)
{
    rw_visitor visitor = minor_visitor();
    minor();
    visitor.is_young = none_is_young;
    ck_assert_uint_eq(scan_and_settle(visitor), DEPTH);
    ck_assert_uint_lt(scan_and_settle(visitor), FEW);
    visitor.young_context = NULL;
    ck_assert_uint_eq(scan_and_settle(visitor), DEPTH);
}

START_TEST(another_test_or_context_scans_every_frame)
{
    open_kind(STICKY_BY_TEST);
    run_descent(DEPTH, change_the_test);
}

/* The collector's test asserts that it is given only addresses in the heap. A young ambiguous root
 * makes settling walk the stack too. */
START_TEST(test_is_not_asked_about_objects_in_frames)
{
    rw_word in_frame = 0;
    open_kind(_i);
    rw_word local = (rw_word)&in_frame, ambiguous = new_object(true);
    rw_scope outer, inner;
    rw_stack *stack;
    assert_ok(rw_stack_create(fixture.runtime, &stack, &error));
    rw_stack_allow_objects(stack, &in_frame, sizeof in_frame);
    rw_scope_open(stack, &outer, &local, 1, RW_REF);
    rw_scope_open(stack, &inner, &ambiguous, 1, RW_AMBIGUOUS);
    rw_visitor visitor = minor_visitor();
    visitor.types = RW_ALL_ROOTS;
    visitor.visit = ignore_batch;
    assert_ok(rw_scan_stack(stack, &visitor, &error));
    rw_settle(fixture.runtime);
    assert_ok(rw_scope_close(stack, &inner, &error));
    assert_ok(rw_scope_close(stack, &outer, &error));
    rw_stack_destroy(stack);
}

static bool settles_before_failing;

/* The thread's own stack is scanned well before the other fails, and the collector gives up. */
static void fail_and_collect(void)
{
    rw_stack *other;
    rw_scope bad;
    rw_visitor visitor = minor_visitor();
    visitor.visit = ignore_batch;
    assert_ok(rw_stack_create(fixture.runtime, &other, &error));
    rw_scope_open(other, &bad, NULL, 0, RW_INT);
    assert_ok(rw_scan_stack(fixture.stack, &visitor, &error));
    if (settles_before_failing)
        rw_settle_stack(fixture.stack);
    assert_fails(rw_scan_stack(other, &visitor, &error), RW_ERR_STACK, "scope");
    rw_settle(fixture.runtime);
    rw_stack_destroy(other);
    ck_assert_uint_eq(minor(), DEPTH);
    ck_assert_uint_lt(minor(), FEW);
}

START_TEST(failed_scan_makes_the_promise_void)
{
    open_kind(_i);
    run_descent(DEPTH, fail_and_collect);
}

START_TEST(promise_is_void_even_for_a_stack_that_was_settled_before_the_failure)
{
    open_kind(_i);
    settles_before_failing = true;
    run_descent(DEPTH, fail_and_collect);
    settles_before_failing = false;
}

static void withdraw_the_promise(void)
{
    rw_visitor visitor = minor_visitor();
    visitor.visit = ignore_batch;
    assert_ok(rw_scan(fixture.runtime, &visitor, &error));
    visitor.promotes_all = false;
    scan_and_settle(visitor);
    ck_assert_uint_eq(minor(), DEPTH);
}

START_TEST(later_scan_can_withdraw_the_promise)
{
    open_kind(LARGE_BY_RANGE_TEST_AND_PROMISE);
    run_descent(DEPTH, withdraw_the_promise);
}

static void collect_without_a_gap(void)
{
    minor();
    ck_assert_uint_eq(scan_and_settle((rw_visitor){.promotes_all = true}), DEPTH);
}

START_TEST(promise_without_a_gap_skips_nothing)
{
    open_kind(STICKY_BY_PROMISE);
    run_descent(DEPTH, collect_without_a_gap);
}

/* Three in a row include a large object, if the collector has those. */
START_TEST(verifier_names_a_young_reference_below_the_watermark)
{
    static checked_reference frames[DEPTH];
    interpreter_run run;
    open_kind(_i);
    verify_generations();
    open_run(&run, frames, true);
    while (run.count < DEPTH)
        push_frame(&run);
    minor();
    assign_reference(&frames[3], false);
    assert_ok(rw_verify(generations.verifier, &error));
    for (int i = 0; i < 3; i++) {
        assign_reference(&frames[3], true);
        assert_fails(rw_verify(generations.verifier, &error), RW_ERR_STACK,
                     "refers to a young object", "rw_stack_touch");
    }
    rw_stack_touch(fixture.stack);
    ck_assert_uint_eq(minor(), DEPTH);
    close_run(&run);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("what is young");
    TCase *tests = add_mutator_case(suite, "young");
    tcase_add_loop_test(tests, second_minor_collection_skips_the_frames_that_have_not_run, 0,
                        COLLECTOR_KINDS);
    tcase_add_loop_test(tests, parked_fiber_is_skipped_until_it_runs, 0, COLLECTOR_KINDS);
    tcase_add_loop_test(tests, survivor_that_the_test_calls_young_holds_the_watermark_down, 0,
                        LARGE_BY_PROMISE);
    tcase_add_loop_test(tests, test_is_not_asked_about_objects_in_frames, LARGE_BY_RANGE_AND_TEST,
                        LARGE_BY_PROMISE);
    tcase_add_test(tests, another_test_or_context_scans_every_frame);
    tcase_add_loop_test(tests, failed_scan_makes_the_promise_void, LARGE_BY_PROMISE,
                        COLLECTOR_KINDS);
    tcase_add_loop_test(tests, promise_is_void_even_for_a_stack_that_was_settled_before_the_failure,
                        LARGE_BY_PROMISE, COLLECTOR_KINDS);
    tcase_add_test(tests, later_scan_can_withdraw_the_promise);
    tcase_add_test(tests, promise_without_a_gap_skips_nothing);
    tcase_add_loop_test(tests, verifier_names_a_young_reference_below_the_watermark, 0,
                        COLLECTOR_KINDS);
    return suite;
}
