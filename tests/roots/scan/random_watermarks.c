/* Watermarks among all else that happens to frames, in random order. */
#include "tests/roots/scan/support/generations.h"
#include "tests/roots/scan/support/mutator.h"
#include "tests/roots/scan/support/outer_roots.h"

#include <setjmp.h>

enum { TURNS = 4000, DEEPEST = 60, FIBERS = 3, RUN_FRAMES = 12, MOST_NESTED = 8 };

static struct {
    uint32_t turns, nested;
    rw_stack *fibers[FIBERS];
    uint64_t skips, events;
    /* On the thread's own stack, and only while they are there: */
    checked_reference *lent;
    jmp_buf *handler;
} walk;

static bool is_on_fiber(void)
{
    return rw_running_stack != fixture.stack;
}

static mutator_move choose(uint32_t depth)
{
    if (++walk.turns > TURNS)
        return MOVE_RETURN;
    uint32_t roll = random_below(100);
    if (roll < 30)
        return MOVE_ACT;
    if (depth > 1 && roll < (depth < DEEPEST ? 58U : 75U))
        return MOVE_RETURN;
    return roll == 99 && random_below(8) == 0 ? MOVE_CALL_SHARING : MOVE_CALL;
}

static uint64_t count_frames(const rw_stack *stack)
{
    uint64_t frames = 0;
    rw_cursor cursor;
    rw_cursor_start(&cursor, stack);
    while (rw_cursor_next(&cursor, &error))
        frames += cursor.frame.code || cursor.frame.kind == RW_FRAME_INTERPRETER;
    assert_quietly(cursor.status == RW_OK);
    return frames;
}

static void collect_at_random(void)
{
    if (generations.runtime)
        change_outer_roots();
    collect_generations(random_below(16));
    if (generations.runtime)
        check_outer_roots();
    walk.skips += mutator.frames_scanned < count_frames(fixture.stack);
}

static void hold_in_scope(void)
{
    checked_reference held, *outer = walk.lent;
    assign_reference(&held, true);
    rw_scope scope;
    rw_scope_open(fixture.stack, &scope, &held, 1, RW_REF);
    walk.lent = &held;
    enter_mutator();
    walk.lent = outer;
    check_reference(&held);
    assert_quietly(rw_scope_close(fixture.stack, &scope, &error) == RW_OK);
}

static void interpret(void)
{
    checked_reference frames[RUN_FRAMES], *outer = walk.lent;
    interpreter_run run;
    open_run(&run, frames, random_below(3));
    for (push_frame(&run); run.count && walk.turns++ < TURNS && random_below(30);) {
        uint32_t roll = random_below(10);
        if (roll < 4 && run.count < RUN_FRAMES)
            push_frame(&run);
        else if (roll < 7)
            pop_frame(&run);
        else if (roll < 9)
            collect_at_random();
        else {
            walk.lent = run.record.has_barrier ? outer : frames;
            enter_mutator();
            walk.lent = outer;
        }
    }
    close_run(&run);
}

static void catch_longjmp(void)
{
    jmp_buf handler, *outer = walk.handler;
    rw_checkpoint before = rw_stack_checkpoint(fixture.stack);
    walk.handler = &handler;
    if (setjmp(handler))
        rw_stack_drop(fixture.stack, before);
    else
        enter_mutator();
    walk.handler = outer;
}

/* The C frames that are abandoned never tidy up. */
static void forget_c_frames(void)
{
    walk.lent = NULL;
    walk.handler = NULL;
    walk.nested = 0;
}

static void jump_out(void)
{
    jmp_buf *handler = walk.handler;
    forget_c_frames();
    if (random_below(2))
        assert_quietly(rw_stack_lift_patches(fixture.stack, &error) == RW_OK);
    longjmp(*handler, 1);
}

static bool pick_frame(rw_cursor *cursor, const rw_stack *stack)
{
    rw_cursor_start(cursor, stack);
    while (rw_cursor_next(cursor, &error))
        if (cursor->frame.code && random_below(4) == 0)
            return true;
    return false;
}

static void change_frame(void)
{
    rw_cursor cursor;
    if (!pick_frame(&cursor, rw_running_stack))
        return;
    uint32_t roll = random_below(8);
    if (roll < 2 && !is_on_fiber()) {
        forget_c_frames();
        assert_ok(roll ? rw_frame_drop(&cursor, NULL, NULL, &error)
                       : rw_frame_return(&cursor, NULL, &error));
    }
    assert_quietly((roll < 5 ? rw_frame_watch(&cursor, RW_INT, NULL, &error)
                             : rw_frame_mark(&cursor, 1, &error)) == RW_OK);
    if (roll == 5) {
        collect_at_random();
        rw_frame_unmark(&cursor, 1);
    }
}

static void nest(void (*function)(void))
{
    uint32_t nested = walk.nested++;
    if (nested < MOST_NESTED)
        function();
    walk.nested = walk.nested ? nested : 0;
}

static void act(void)
{
    uint32_t roll = random_below(40);
    rw_stack *fiber = walk.fibers[random_below(FIBERS)];
    if (roll < 4)
        change_frame();
    else if (roll >= 14)
        collect_at_random();
    else if (is_on_fiber())
        yield(rw_running_stack, 0);
    else if (roll < 6 && rw_fiber_state_of(fiber) == RW_FIBER_PARKED)
        resume(fixture.stack, fiber, 0);
    else if (roll < 10 && walk.lent)
        assign_reference(walk.lent, true);
    else if (roll == 10 && walk.handler)
        jump_out();
    else
        nest(roll < 11 ? catch_longjmp : roll < 12 ? hold_in_scope : interpret);
}

/* The frame's caller goes on, with the barrier of a watermark still in its way if there is one. */
static void on_deopt(rw_stack *stack, rw_deopt *deopt, rw_result *result)
{
    (void)stack;
    (void)result;
    assert_quietly(!deopt->failure);
    walk.events++;
    collect_at_random();
    rw_deopt_consume(deopt);
    collect_at_random();
}

static void on_pop(rw_stack *stack, void *context, rw_result *result)
{
    (void)stack;
    (void)context;
    (void)result;
    walk.events++;
    collect_at_random();
}

static void run_at_random(void)
{
    fixture.deoptimize = on_deopt;
    fixture.frame_popped = on_pop;
    mutator =
        (mutator_state){choose, act, 1 + random_below(4), .young_percent = 5 + random_below(40),
                        .survival_percent = random_below(2) * 30};
    walk.turns = 0;
    walk.skips = walk.events = 0;
    for (size_t i = 0; i < FIBERS; i++)
        walk.fibers[i] =
            make_fiber((rw_fiber_options){.start = mutator_code(), .is_compiled = true});
    while (walk.turns < TURNS)
        enter_mutator();
    for (size_t i = 0; i < FIBERS; i++)
        while (rw_fiber_state_of(walk.fibers[i]) == RW_FIBER_PARKED)
            resume(fixture.stack, walk.fibers[i], 0);
    ck_assert(walk.skips > 0 && walk.events > 0);
}

START_TEST(no_young_root_is_missed)
{
    seed_random(_i);
    run_at_random();
}

START_TEST(no_kind_of_collector_loses_an_object_of_a_frame_or_of_a_tracked_root)
{
    seed_random(_i);
    open_generations(fixture.runtime, (collector_kind)(_i % COLLECTOR_KINDS));
    generations.gap = 1 + random_below(4);
    generations.survival_percent = random_below(2) * 30;
    generations.scans_pins_first = random_below(2);
    generations.scans_weak_last = random_below(2);
    generations.parts = random_below(4);
    if (_i % 7 == 0)
        verify_generations();
    open_outer_roots();
    run_at_random();
    ck_assert(generations.moved > 0 && generations.freed > 0);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("watermarks at random");
    TCase *tests = add_mutator_case(suite, "random");
    add_property(tests, no_young_root_is_missed, 30);
    add_property(tests, no_kind_of_collector_loses_an_object_of_a_frame_or_of_a_tracked_root, 36);
    return suite;
}
