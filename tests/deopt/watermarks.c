/* What a watermark skips, and what it must not. */
#include "tests/deopt/support/churn.h"

enum { DEEP = 3000, FIBERS = 20, ACT_SPACING = 7 };

static uint32_t deepest, sharing_depth;
static bool is_descending;

/* Down to `deepest`, and back, with an act there. */
static churn_move dive(uint32_t depth)
{
    if (!is_descending)
        return CHURN_RETURN;
    is_descending = depth < deepest;
    if (!is_descending)
        return CHURN_ACT;
    return depth + 1 == sharing_depth ? CHURN_CALL_SHARING : CHURN_CALL;
}

static void prepare_dive(uint32_t depth, void (*act)(void))
{
    churn.choose = dive;
    churn.act = act;
    deepest = depth;
    is_descending = true;
}

static void run_dive(uint32_t depth, void (*act)(void))
{
    prepare_dive(depth, act);
    churn_code();
    churn_enter();
}

static uint64_t minor(void)
{
    churn_collect(true);
    return churn.frames_scanned;
}

static void collect_in_every_way(void)
{
    ck_assert_uint_eq(minor(), DEEP);
    ck_assert_uint_eq(minor(), churn.gap);
    ck_assert_uint_eq(minor(), churn.gap);
    churn_collect(false);
    ck_assert_uint_eq(churn.frames_scanned, DEEP);
    ck_assert_uint_eq(minor(), DEEP);
    ck_assert_uint_eq(minor(), churn.gap);
    rw_stack_touch(world.stack);
    ck_assert_uint_eq(minor(), DEEP);
}

START_TEST(only_frames_above_the_watermark_are_scanned)
{
    churn.young_percent = 20;
    run_dive(DEEP, collect_in_every_way);
}

static uint32_t acted_at;

static churn_move act_on_the_way_back(uint32_t depth)
{
    if (is_descending || depth == acted_at)
        return dive(depth);
    acted_at = depth;
    return depth % ACT_SPACING ? CHURN_RETURN : CHURN_ACT;
}

static void collect_little(void)
{
    if (acted_at)
        ck_assert_uint_le(minor(), churn.gap + ACT_SPACING);
    else
        minor();
}

START_TEST(returns_lower_the_watermark)
{
    churn.young_percent = 20;
    acted_at = 0;
    prepare_dive(DEEP, collect_little);
    churn.choose = act_on_the_way_back;
    churn_enter();
    ck_assert_uint_eq(acted_at, 1);
}

static churn_move act_halfway_back(uint32_t depth)
{
    if (is_descending || depth != DEEP / 2 || acted_at)
        return dive(depth);
    acted_at = depth;
    return CHURN_ACT;
}

static void collect_after_a_long_way_back(void)
{
    ck_assert(acted_at ? minor() <= 256 : minor() == DEEP);
}

START_TEST(a_long_way_back_leaves_the_watermark_near)
{
    acted_at = 0;
    prepare_dive(DEEP, collect_after_a_long_way_back);
    churn.choose = act_halfway_back;
    churn_enter();
    ck_assert_uint_eq(acted_at, DEEP / 2);
}

static rw_cursor cursor_at_depth(uint32_t depth)
{
    rw_cursor cursor;
    rw_cursor_start(&cursor, world.stack);
    do
        assert_quietly(rw_cursor_next(&cursor, &error));
    while (!cursor.frame.code || ((const churn_frame *)cursor.frame.sp)->depth != depth);
    return cursor;
}

static void throw_far(void)
{
    minor();
    churn.act = collect_little;
    acted_at = DEEP;
    rw_cursor cursor = cursor_at_depth(700);
    assert_ok(rw_frame_drop(&cursor, NULL, NULL, &error));
}

START_TEST(an_exception_takes_the_watermark_below_its_handler)
{
    churn.young_percent = 20;
    acted_at = 0;
    prepare_dive(DEEP, throw_far);
    churn.choose = act_on_the_way_back;
    churn_enter();
}

static void write_into_the_sharing_frame(void)
{
    churn_frame *sharing = (churn_frame *)cursor_at_depth(sharing_depth).frame.sp;
    minor();
    uintptr_t distance = sharing->derived - sharing->slot.word;
    churn_assign(&sharing->slot, true);
    sharing->derived = sharing->slot.word + distance;
    ck_assert_uint_eq(minor(), 100 - sharing_depth + 1);
}

START_TEST(the_watermark_stays_below_a_frame_that_shares_its_slots)
{
    sharing_depth = 40;
    run_dive(100, write_into_the_sharing_frame);
    sharing_depth = 0;
}

static void keep_survivors_young(void)
{
    churn.survival_percent = 100;
    ck_assert_uint_eq(minor(), 100);
    ck_assert_uint_eq(minor(), 100);
    churn.survival_percent = 0;
    ck_assert_uint_eq(minor(), 100);
    ck_assert_uint_eq(minor(), churn.gap);
}

START_TEST(the_watermark_stays_below_survivors_that_are_still_young)
{
    churn.young_percent = 100;
    run_dive(100, keep_survivors_young);
}

START_TEST(an_interpreter_is_skipped_only_if_it_has_a_barrier)
{
    static churn_reference frames[DEEP];
    churn.young_percent = 20;
    churn_run run;
    churn_open_run(&run, frames, _i);
    while (run.count < DEEP)
        churn_push(&run);
    ck_assert_uint_eq(minor(), DEEP);
    for (; run.count > DEEP - 50; churn_pop(&run))
        ck_assert(_i ? minor() <= churn.gap : minor() == run.count);

    rw_cursor cursor;
    rw_cursor_start(&cursor, world.stack);
    while (rw_cursor_next(&cursor, &error) && cursor.frame.host_frame != frames)
        continue;
    churn_reference written;
    churn_assign(&written, true);
    frames[0].object = written.object;
    assert_ok(rw_frame_write_local(&cursor, 0, written.word, &error));
    minor();
    churn_close_run(&run);
}

static void park(void)
{
    yield(rw_running_stack, 0);
    is_descending = false;
    yield(rw_running_stack, 0);
}

START_TEST(a_parked_fiber_that_has_not_run_is_not_touched)
{
    churn.young_percent = 20;
    rw_stack *fibers[FIBERS];
    for (size_t i = 0; i < FIBERS; i++) {
        prepare_dive(50, park);
        fibers[i] = make_fiber(
            (rw_fiber_options){.start = churn_code(), .is_compiled = true, .is_owned = i % 2});
        resume(world.stack, fibers[i], 0);
    }
    ck_assert_uint_eq(minor(), (uint64_t)FIBERS * 50);
    ck_assert(minor() == 0 && churn.fibers_scanned == 0);
    resume(world.stack, fibers[3], 0);
    ck_assert(minor() == churn.gap && churn.fibers_scanned == 1);
    rw_stack_touch(fibers[4]);
    ck_assert(minor() == 50 && churn.fibers_scanned == 1);
    for (size_t i = 0; i < FIBERS; i++)
        while (rw_fiber_state_of(fibers[i]) == RW_FIBER_PARKED)
            resume(world.stack, fibers[i], 0);
}

static void count_batch(void *context, const rw_batch *batch)
{
    *(size_t *)context += batch->count;
}

static void scan_another_range(void)
{
    minor();
    size_t roots = 0;
    rw_visitor wider = {count_batch, &roots, .high = UINTPTR_MAX, .watermark_gap = churn.gap};
    assert_ok(rw_scan(world.runtime, &wider, &error));
    rw_settle(world.runtime);
    ck_assert_uint_eq(roots, (size_t)2 * (100 + 50));
}

START_TEST(a_watermark_holds_only_for_its_own_range)
{
    prepare_dive(50, park);
    resume(world.stack, make_fiber((rw_fiber_options){.start = churn_code(), .is_compiled = true}),
           0);
    run_dive(100, scan_another_range);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("watermarks");
    TCase *tests = add_churn_case(suite, "watermarks");
    tcase_add_test(tests, only_frames_above_the_watermark_are_scanned);
    tcase_add_test(tests, returns_lower_the_watermark);
    tcase_add_test(tests, a_long_way_back_leaves_the_watermark_near);
    tcase_add_test(tests, an_exception_takes_the_watermark_below_its_handler);
    tcase_add_test(tests, the_watermark_stays_below_a_frame_that_shares_its_slots);
    tcase_add_test(tests, the_watermark_stays_below_survivors_that_are_still_young);
    tcase_add_loop_test(tests, an_interpreter_is_skipped_only_if_it_has_a_barrier, 0, 2);
    tcase_add_test(tests, a_parked_fiber_that_has_not_run_is_not_touched);
    tcase_add_test(tests, a_watermark_holds_only_for_its_own_range);
    return suite;
}
