/* Moving and marking frames on every stack, all or nothing. */
#include "tests/roots/deopt/support/chain.h"

#include <sched.h>

enum { HOT_SWAP = 4, FRAMES = 8 };

static const char unchanged[] =
    "ran7<8 pop7<7 ran6<7 ran5<6 ran4<5 end<4 ran3 ran2<3 ran1<2 ran0<1";
static const char changed[] =
    "deopt7<8 pop7<7 moved6<7 moved5<6 deopt4<5 end<4 moved3 moved2<3 deopt1<2 moved0<1";

static size_t decisions, failing_decision;

static uint32_t number_at(const rw_cursor *cursor)
{
    return cursor->frame.method / LEVELS;
}

static rw_status decide(void *context, const rw_cursor *cursor, rw_decision *decision,
                        rw_error *failure)
{
    ck_assert(context == &chains && cursor->frame.level == OUTER);
    if (++decisions == failing_decision)
        return rw_fail(failure, RW_ERR_LIMIT, "the compiler gave up");
    if (number_at(cursor) % 3 == 1)
        decision->reasons = HOT_SWAP;
    else
        decision->pc = chains.frames[number_at(cursor)].recompiled;
    return RW_OK;
}

static rw_status prepare(rw_rewrite **rewrite)
{
    decisions = 0;
    return rw_rewrite_prepare(fixture.runtime, decide, &chains, rewrite, &error);
}

static void add_chains(void)
{
    add_chain(CALL, CALL, CALL, YIELD);
    add_chain(CALL, RESOLVE, CALL, EXIT);
}

/* One chain is parked on a fiber while the other calls `at_top`. */
static void run_both(void (*at_top)(void))
{
    rw_stack *fiber = park_chain(0);
    run_chain(fixture.stack, 4, at_top);
    resume(fixture.stack, fiber, 0);
}

static void (*finish)(rw_rewrite *rewrite);

static void prepare_and_finish(void)
{
    rw_rewrite *rewrite;
    watch(7); /* so that frame 6 returns through a patch */
    assert_ok(prepare(&rewrite));
    ck_assert_uint_eq(decisions, FRAMES);
    for (uint32_t number = 0; number < FRAMES; number++) {
        rw_cursor cursor = cursor_at(number, OUTER);
        ck_assert(cursor.frame.code == chains.frames[number].code && !rw_frame_reasons(&cursor));
    }
    trace_or_fail();
    size_t calls = fixture.allocator.calls;
    finish(rewrite);
    ck_assert_uint_eq(fixture.allocator.calls, calls);
    trace_or_fail();
}

START_TEST(frames_of_every_stack_change_at_the_commit_or_not_at_all)
{
    const bool commits = _i % 2;
    fixture.packing = (packing)(_i / 2);
    finish = commits ? rw_rewrite_commit : rw_rewrite_cancel;
    add_chains();
    run_both(prepare_and_finish);
    assert_log(commits ? changed : unchanged);
    ck_assert_uint_eq(chains.frames[1].reasons, commits ? HOT_SWAP : 0);
}
END_TEST

static size_t failing_allocation;
static rw_status outcome;

static void try_to_rewrite(void)
{
    rw_rewrite *rewrite = NULL;
    watch(7);
    size_t before = fixture.allocator.live_bytes;
    if (failing_allocation)
        fixture.allocator.failing_call = fixture.allocator.calls + failing_allocation;
    outcome = prepare(&rewrite);
    if (outcome == RW_OK) {
        rw_rewrite_commit(rewrite);
    } else {
        ck_assert(!rewrite && fixture.allocator.live_bytes == before);
        assert_fails(outcome, failing_allocation ? RW_ERR_MEMORY : RW_ERR_LIMIT,
                     failing_allocation ? "out of memory" : "gave up");
    }
    fixture.allocator.failing_call = 0;
    trace_or_fail();
}

START_TEST(failure_at_each_call_in_turn_leaves_every_stack_as_it_was)
{
    size_t *failing = _i ? &failing_allocation : &failing_decision;
    add_chains();
    do {
        ++*failing;
        chains.log[0] = '\0';
        run_both(try_to_rewrite);
        assert_log(outcome == RW_OK ? changed : unchanged);
    } while (outcome != RW_OK);
    ck_assert_uint_gt(*failing, FRAMES);
    *failing = 0;
}
END_TEST

static atomic_bool is_at_top;

static void poll_at_top(void)
{
    for (is_at_top = true; !workers_should_end; sched_yield())
        rw_thread_poll(rw_stack_thread(rw_running_stack));
}

static void run_on_worker(worker *self)
{
    run_chain(self->thread.stack, 4, poll_at_top);
}

START_TEST(frames_of_other_threads_are_rewritten_once_they_are_stopped)
{
    rw_rewrite *rewrite;
    add_chains();
    rw_stack *fiber = park_chain(0);
    start_worker(run_on_worker);
    await_flag(&is_at_top);
    assert_fails(prepare(&rewrite), RW_ERR_USAGE, "worker1 may be running");
    assert_ok(rw_world_stop(fixture.runtime, RW_NO_TIMEOUT, &error));
    finish = rw_rewrite_commit;
    prepare_and_finish();
    rw_world_resume(fixture.runtime);
    finish_workers();
    resume(fixture.stack, fiber, 0);
    assert_log(changed);
}
END_TEST

static rw_status move_oldest(void *pc, const rw_cursor *cursor, rw_decision *decision,
                             rw_error *failure)
{
    (void)failure;
    *decision = number_at(cursor) ? (rw_decision){.reasons = HOT_SWAP} : (rw_decision){.pc = pc};
    return RW_OK;
}

static rw_status prepare_move(const void *pc, rw_rewrite **rewrite)
{
    return rw_rewrite_prepare(fixture.runtime, move_oldest, (void *)pc, rewrite, &error);
}

static void move_wrongly(void)
{
    rw_rewrite *rewrite;
    assert_fails(prepare_move(chains.frames[1].recompiled, &rewrite), RW_ERR_MAP, "outer+0x",
                 "another step or other roots");
    assert_fails(prepare_move(chains.frames[0].catches_at, &rewrite), RW_ERR_MAP, "no safepoint");
    assert_fails(prepare_move(&chains, &rewrite), RW_ERR_MAP, "no safepoint");
    mark(0, 1);
    assert_fails(prepare_move(chains.frames[0].recompiled, &rewrite), RW_ERR_USAGE, "marked");
}

START_TEST(frame_moves_only_unmarked_and_to_a_safepoint_that_it_fits)
{
    fixture.packing = (packing)_i;
    run_chain(fixture.stack, add_chain(CALL, EXIT), move_wrongly);
    assert_log("ran1<2 deopt0<1 end<0");
}
END_TEST

static void move_caller(uint32_t number)
{
    rw_rewrite *rewrite;
    assert_ok(prepare_move(chains.frames[number - 1].recompiled, &rewrite));
    rw_rewrite_commit(rewrite);
}

START_TEST(caller_of_a_deoptimised_frame_can_be_moved)
{
    chains.after_rebuild = must_run(move_caller);
    run_chain(fixture.stack, add_chain(CALL, GUARD), NULL);
    assert_log("guard1 moved0<1 end<0");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rewrites");
    TCase *tests = add_chain_case(suite, "rewrite");
    tcase_add_loop_test(tests, frames_of_every_stack_change_at_the_commit_or_not_at_all, 0,
                        2 * PACKINGS);
    tcase_add_loop_test(tests, failure_at_each_call_in_turn_leaves_every_stack_as_it_was, 0, 2);
    tcase_add_test(tests, frames_of_other_threads_are_rewritten_once_they_are_stopped);
    tcase_add_loop_test(tests, frame_moves_only_unmarked_and_to_a_safepoint_that_it_fits, 0,
                        PACKINGS);
    tcase_add_test(tests, caller_of_a_deoptimised_frame_can_be_moved);
    return suite;
}
