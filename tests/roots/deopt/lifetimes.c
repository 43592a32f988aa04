/* Prepared rewrites, when their frames, stacks or code go away. */
#include "tests/roots/deopt/support/chain.h"

#include <setjmp.h>
#include <sys/mman.h>

static rw_rewrite *rewrite;

/* Marks the odd frames, and moves the even ones. */
static rw_status decide(void *context, const rw_cursor *cursor, rw_decision *decision,
                        rw_error *failure)
{
    (void)context, (void)failure;
    uint32_t number = cursor->frame.method / LEVELS;
    *decision = number % 2 ? (rw_decision){.reasons = 1}
                           : (rw_decision){.pc = chains.frames[number].recompiled};
    return RW_OK;
}

static void prepare(void)
{
    assert_ok(rw_rewrite_prepare(fixture.runtime, decide, NULL, &rewrite, &error));
}

static void make_unreadable(const rw_stack *fiber, uint32_t oldest)
{
    uintptr_t high = cursor_at(oldest, OUTER).frame.base;
    high += -high % 4096;
    rw_stack_destroy((rw_stack *)fiber);
    ck_assert_int_eq(mprotect((void *)(high - FIBER_SIZE), FIBER_SIZE, PROT_NONE), 0);
}

START_TEST(a_rewrite_outlives_a_fiber)
{
    add_chain(CALL, YIELD);
    add_chain(CALL, YIELD);
    rw_stack *doomed = park_chain(0), *kept = park_chain(2);
    prepare();
    make_unreadable(doomed, 0);
    (_i ? rw_rewrite_commit : rw_rewrite_cancel)(rewrite);
    resume(fixture.stack, kept, 0);
    assert_log(_i ? "deopt3 moved2<3" : "ran3 ran2<3");
}
END_TEST

START_TEST(a_rewrite_follows_a_fiber_that_moves)
{
    chains.has_objects = true;
    rw_stack *fiber = park_chain(add_chain(CALL, CALL, YIELD));
    prepare();
    assert_ok(rw_fiber_move(fiber, fiber_memory(), FIBER_SIZE, &error));
    rw_rewrite_commit(rewrite);
    resume(fixture.stack, fiber, 0);
    assert_log("moved2 deopt1<2 moved0<1");
}
END_TEST

static void count_if_recompiled(void *count, const rw_code *code)
{
    *(int *)count += code == rw_code_find(fixture.runtime, chains.frames[0].recompiled);
}

START_TEST(code_that_a_frame_is_to_move_to_is_in_use_and_the_frame_stays_if_it_goes)
{
    int uses = 0;
    fixture.packing = (packing)_i;
    rw_stack *fiber = park_chain(add_chain(CALL, CALL, YIELD));
    prepare();
    assert_ok(rw_code_on_stacks(fixture.runtime, count_if_recompiled, &uses, &error));
    ck_assert_int_eq(uses, 1);
    rw_code_unregister(fixture.runtime, rw_code_find(fixture.runtime, chains.frames[0].recompiled));
    rw_rewrite_commit(rewrite);
    trace_or_fail();
    resume(fixture.stack, fiber, 0);
    assert_log("moved2 deopt1<2 ran0<1");
}
END_TEST

/* The pack has the recompiled bodies, and the frames run the others. */
START_TEST(frames_stay_if_the_pack_that_they_are_to_move_to_goes)
{
    fixture.packing = INTERLEAVED;
    rw_stack *fiber = park_chain(add_chain(CALL, CALL, YIELD));
    prepare();
    rw_pack_unregister(fixture.runtime, fixture.pack);
    rw_rewrite_commit(rewrite);
    trace_or_fail();
    resume(fixture.stack, fiber, 0);
    assert_log("ran2 deopt1<2 ran0<1");
}
END_TEST

static jmp_buf landing;

static void prepare_and_jump(void)
{
    prepare();
    longjmp(landing, 1);
}

static void prepare_and_throw(void)
{
    prepare();
    throw_to(0);
}

static uint32_t forced;

static void prepare_and_force_a_return(void)
{
    prepare();
    rw_cursor cursor = cursor_at(forced, OUTER);
    assert_ok(rw_frame_return(&cursor, NULL, &error));
}

static void commit(void)
{
    rw_rewrite_commit(rewrite);
}

/* Newer frames then lie where the ones that were to change did. */
START_TEST(a_rewrite_outlives_frames_that_are_dropped)
{
    add_chain(CALL, CALL, CALL, EXIT);
    rw_checkpoint checkpoint = rw_stack_checkpoint(fixture.stack);
    if (setjmp(landing))
        rw_stack_drop(fixture.stack, checkpoint);
    else
        run_chain(fixture.stack, 0, _i ? prepare_and_jump : prepare_and_throw);
    chains.log[0] = '\0';
    run_chain(fixture.stack, 0, commit);
    assert_log("ran3<4 ran2<3 ran1<2 ran0<1 end<0");
}
END_TEST

/* The caller was to be moved in one case, and marked in the other. */
START_TEST(a_rewrite_outlives_a_call_that_is_forced_to_return)
{
    add_chain(CALL, CALL, EXIT);
    add_chain(CALL, CALL, EXIT);
    forced = _i ? 4 : 1;
    run_chain(fixture.stack, forced - 1, prepare_and_force_a_return);
    chains.log[0] = '\0';
    run_chain(fixture.stack, forced - 1, commit);
    assert_log(_i ? "ran5<6 ran4<5 ran3<4 end<3" : "ran2<3 ran1<2 ran0<1 end<0");
}
END_TEST

START_TEST(a_runtime_frees_the_rewrites_that_are_left)
{
    rw_stack *fiber = park_chain(add_chain(CALL, YIELD));
    prepare();
    rw_stack_destroy(fiber);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lifetimes");
    TCase *tests = add_chain_case(suite, "rewrites");
    tcase_add_loop_test(tests, a_rewrite_outlives_a_fiber, 0, 2);
    tcase_add_test(tests, a_rewrite_follows_a_fiber_that_moves);
    tcase_add_loop_test(tests,
                        code_that_a_frame_is_to_move_to_is_in_use_and_the_frame_stays_if_it_goes, 0,
                        PACKINGS);
    tcase_add_test(tests, frames_stay_if_the_pack_that_they_are_to_move_to_goes);
    tcase_add_loop_test(tests, a_rewrite_outlives_frames_that_are_dropped, 0, 2);
    tcase_add_test(tests, a_runtime_frees_the_rewrites_that_are_left);
    tcase_add_loop_test(tests, a_rewrite_outlives_a_call_that_is_forced_to_return, 0, 2);
    return suite;
}
