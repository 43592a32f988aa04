/* Settling works from what the scan logged, and walks the stack again only if that is not enough.
 */
#include "roots/scan/scan_log.h"
#include "roots/stack/state.h"
#include "tests/support/frames.h"
#include "tests/support/workers.h"

#include <sys/mman.h>

enum { YOUNG = 1, GAP = 4, FRAMES = 40, PAIRS_EACH = 50 };
enum { FIRST_SLOTS = RW_FIRST_CHUNKS * RW_CHUNK_SLOTS, FEW = FIRST_SLOTS / 2 / PAIRS_EACH };

static rw_record *hidden;

/* A walk would now find no frame. */
static void hide_frames(void)
{
    hidden = fixture.stack->top;
    fixture.stack->top = NULL;
}

static void collect_in_one_walk(void)
{
    fixture.before_settling = must_run(hide_frames);
    collect_or_fail();
    fixture.before_settling = NULL;
    fixture.stack->top = hidden;
}

static void add_derived_frames(uint32_t count, leave last, rw_type base_type)
{
    for (uint32_t i = 1; i <= count; i++) {
        test_frame *added = add_frame((style)(i % COMPILED_STYLES), i < count ? CALL : last);
        added->words = PAIRS_EACH;
        added->yields = i == count && last == CALL;
        const value *base = add_value(added, BY_SP, 0, base_type, i % 2 ? OBJECTS - i : i);
        for (uint32_t word = 0; word < PAIRS_EACH; word++)
            add_derived(added, FIXED, word, base, word);
    }
}

START_TEST(derived_pointers_are_repaired_without_a_second_walk)
{
    fixture.updating = (updating)_i;
    for (rw_type type = RW_REF; type <= RW_NARROW; type++)
        add_derived_frames(FEW / 4, EXIT, type);
    check_frames_with(collect_in_one_walk);
    ck_assert_uint_gt(fixture.updates, 0);
}
END_TEST

START_TEST(more_derived_pointers_than_the_log_holds_are_repaired_by_walking)
{
    fixture.updating = (updating)_i;
    add_derived_frames(FEW, EXIT, RW_REF);
    add_frame(INTERPRETED, EXIT);
    add_derived_frames(FEW, EXIT, RW_TAGGED);
    check_frames();
    ck_assert_uint_eq(fixture.stats.roots_derived, (size_t)2 * FEW * PAIRS_EACH);
}
END_TEST

static void collect_while_stopped(void)
{
    assert_ok(rw_world_stop(fixture.runtime, 0, &error));
    collect_or_fail();
    rw_world_resume(fixture.runtime);
}

static void collect_with_no_memory_to_spare(void)
{
    fixture.allocator.failing_call = fixture.allocator.calls + 1;
    collect_while_stopped();
    ck_assert_uint_eq(fixture.allocator.calls, fixture.allocator.failing_call);
}

/* The earlier code is sealed, and stays where it is registered. */
static void open_more_code(void)
{
    code_open(&fixture.code, 1 << 20);
}

START_TEST(the_log_grows_when_the_world_resumes_if_the_allocator_lets_it)
{
    void (*const ways[])(void) = {collect_with_no_memory_to_spare, collect_while_stopped,
                                  collect_in_one_walk};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        if (i)
            open_more_code();
        add_derived_frames(2 * FEW, EXIT, RW_REF);
        check_frames_with(ways[i]);
    }
}
END_TEST

START_TEST(a_stack_that_is_destroyed_unsettled_gives_its_log_back)
{
    add_derived_frames(FEW, CALL, RW_REF);
    rw_stack *fiber =
        make_fiber((rw_fiber_options){.start = compile_for_fiber(), .is_compiled = true});
    resume(fixture.stack, fiber, 0);
    rw_visitor visitor = {ignore_batch, .low = old_address(1), .high = old_address(OBJECTS),
                          .watermark_gap = GAP};
    assert_ok(rw_scan_stack(fiber, &visitor, &error));
    rw_stack_destroy(fiber);
    open_more_code();
    add_derived_frames(FEW, EXIT, RW_REF);
    check_frames_with(collect_in_one_walk);
}
END_TEST

static struct {
    uint32_t types;
    bool promotes;
    size_t roots;
} minor;

static void visit_young(void *context, const rw_batch *batch)
{
    (void)context;
    minor.roots += batch->count;
    for (size_t i = 0; minor.promotes && batch->type != RW_AMBIGUOUS && i < batch->count; i++)
        rw_batch_store(batch, i, new_address(YOUNG));
}

/* Returns how many frames it scanned. */
static uint64_t scan_young(uint32_t types)
{
    rw_scan_stats met = {0};
    rw_visitor visitor = {
        visit_young,    .low = old_address(YOUNG), .high = old_address(YOUNG + 1), .stats = &met,
        .types = types, .watermark_gap = GAP};
    minor.roots = 0;
    assert_ok(rw_scan_stack(fixture.stack, &visitor, &error));
    return met.frames_compiled;
}

/* The oldest frame has a young root of this type, and the others have so many each. */
static void add_young_frames(rw_type type, uint32_t roots_each)
{
    add_value(add_frame(CHAINED, CALL), FIXED, 0, type, YOUNG);
    for (uint32_t i = 1; i < FRAMES; i++) {
        test_frame *added = add_frame((style)(i % COMPILED_STYLES), i + 1 < FRAMES ? CALL : EXIT);
        added->words = roots_each;
        for (uint32_t word = 0; word < roots_each; word++)
            add_value(added, FIXED, word, RW_REF, YOUNG);
    }
}

static void promote_in_one_walk(void)
{
    minor.promotes = true;
    ck_assert_uint_eq(scan_young(RW_PINNING_ROOTS), FRAMES);
    ck_assert_uint_eq(scan_young(RW_ALL_ROOTS), FRAMES);
    ck_assert_uint_eq(minor.roots, FRAMES);
    hide_frames();
    rw_settle_stack(fixture.stack);
    fixture.stack->top = hidden;
    ck_assert_uint_eq(scan_young(RW_ALL_ROOTS), GAP);
    rw_settle_stack(fixture.stack);
}

START_TEST(a_watermark_rises_over_promoted_roots_without_a_second_walk)
{
    add_young_frames(_i == RW_PINNED ? RW_INTERIOR : (rw_type)_i, 1);
    check_frames_with(promote_in_one_walk);
}
END_TEST

static void expect_the_survivors_again(void)
{
    scan_young(minor.types);
    rw_settle_stack(fixture.stack);
    ck_assert_uint_eq(scan_young(RW_ALL_ROOTS), FRAMES);
    ck_assert_uint_eq(minor.roots, 1);
    rw_settle_stack(fixture.stack);
}

START_TEST(a_survivor_of_any_type_holds_the_watermark_down_even_if_it_was_not_asked_for)
{
    rw_type type = (rw_type)(_i / 2);
    minor.types = _i % 2 ? RW_ALL_ROOTS : RW_ALL_ROOTS & ~RW_TYPE_BIT(type);
    add_young_frames(type, 0);
    run_frames(expect_the_survivors_again);
}
END_TEST

/* The one root that it leaves young is the last to be found. */
static void promote_all_but_the_oldest(void)
{
    minor.promotes = true;
    minor.types = RW_TYPE_BIT(RW_REF);
    expect_the_survivors_again();
}

START_TEST(a_survivor_that_the_log_had_no_room_for_holds_the_watermark_down)
{
    add_young_frames(RW_TAGGED, FIRST_SLOTS / FRAMES + 10);
    run_frames(promote_all_but_the_oldest);
}
END_TEST

static void scan_precisely(void *context)
{
    *(uint64_t *)context = scan_young(RW_ALL_ROOTS);
}

static void collect_from_conservative_frames(void *frames)
{
    rw_call_precise(fixture.stack, must_run(scan_precisely), frames);
    rw_settle(fixture.runtime);
}

static void collect_twice_conservatively(void)
{
    uint64_t frames;
    minor.promotes = true;
    for (int i = 0; i < 2; i++)
        rw_call_conservative(fixture.stack, must_run(collect_from_conservative_frames), &frames);
    ck_assert_uint_le(frames, GAP);
}

START_TEST(settling_walks_past_conservative_frames_that_can_no_longer_be_read)
{
    for (uint32_t i = 1; i <= 2 * FEW; i++) {
        test_frame *added = add_frame(CHAINED, i < 2 * FEW ? CALL : EXIT);
        added->words = PAIRS_EACH;
        const value *base = add_value(added, BY_SP, 0, RW_REF, YOUNG);
        for (uint32_t word = 0; word < PAIRS_EACH; word++)
            add_derived(added, FIXED, word, base, word);
    }
    check_frames_with(collect_twice_conservatively);
}
END_TEST

/* The scope and its slot are in a page that is gone by the time of settling. */
static void scan_under_a_scope(void)
{
    struct held {
        rw_scope scope;
        rw_word slot;
    } *held = mmap(NULL, sizeof *held, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    held->slot = old_address(YOUNG);
    rw_scope_open(fixture.stack, &held->scope, &held->slot, 1, RW_REF);
    minor.promotes = true;
    scan_young(0);
    ck_assert_uint_eq(held->slot, new_address(YOUNG));
    assert_ok(rw_scope_close(fixture.stack, &held->scope, &error));
    munmap(held, sizeof *held);
    rw_settle(fixture.runtime);
}

START_TEST(the_collectors_own_scope_may_close_before_it_settles)
{
    if (_i)
        add_young_frames(RW_REF, 1);
    check_frames_with(scan_under_a_scope);
}
END_TEST

static rw_word park_with_a_young_root(rw_word unused)
{
    rw_word held = old_address(YOUNG);
    rw_scope scope;
    rw_scope_open(rw_running_stack, &scope, &held, 1, RW_REF);
    yield(rw_running_stack, unused);
    assert_ok(rw_scope_close(rw_running_stack, &scope, &error));
    return held;
}

START_TEST(a_survivor_in_a_scope_keeps_a_parked_fiber_awake)
{
    rw_stack *own = fixture.stack;
    fixture.stack = make_fiber((rw_fiber_options){.start = (const void *)park_with_a_young_root});
    resume(own, fixture.stack, 0);
    for (int round = 0; round < 2; round++) {
        minor.promotes = round;
        scan_young(0);
        rw_settle_stack(fixture.stack);
    }
    ck_assert_uint_eq(resume(own, fixture.stack, 0), new_address(YOUNG));
}
END_TEST

START_TEST(a_fiber_that_runs_between_its_scan_and_settling_is_surveyed_again)
{
    for (int i = 1; i <= FRAMES; i++)
        add_frame(CHAINED, CALL)->yields = i == 1 || i == FRAMES;
    rw_stack *own = fixture.stack;
    fixture.stack =
        make_fiber((rw_fiber_options){.start = compile_for_fiber(), .is_compiled = true});
    for (int i = 0; i < 2; i++)
        resume(own, fixture.stack, 0);
    ck_assert_uint_eq(scan_young(0), FRAMES);
    for (int i = 0; i < 2; i++)
        resume(own, fixture.stack, 0);
    rw_settle_stack(fixture.stack);
    ck_assert(!rw_has_barriers(&rw_state_of(fixture.stack)->barriers));
}
END_TEST

static int watches_left;

static void count_pop(rw_stack *stack, void *context, rw_result *result)
{
    (void)stack;
    (void)context;
    (void)result;
    watches_left--;
}

static void watch_every_frame_before_settling(void)
{
    minor.promotes = true;
    scan_young(0);
    rw_cursor cursor;
    rw_cursor_start(&cursor, fixture.stack);
    while (rw_cursor_next(&cursor, &error)) {
        if (cursor.frame.code) {
            assert_ok(rw_frame_watch(&cursor, RW_INT, NULL, &error));
            watches_left++;
        }
    }
    rw_settle_stack(fixture.stack);
    ck_assert_uint_eq(scan_young(0), FRAMES);
    rw_settle_stack(fixture.stack);
}

START_TEST(a_watermark_keeps_off_a_return_slot_that_was_patched_after_the_scan)
{
    fixture.frame_popped = count_pop;
    add_young_frames(RW_REF, 1);
    check_frames_with(watch_every_frame_before_settling);
    ck_assert_int_eq(watches_left, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("settling");
    TCase *tests = add_fixture_case(suite, "derived pointers");
    tcase_add_loop_test(tests, derived_pointers_are_repaired_without_a_second_walk, 0, UPDATINGS);
    tcase_add_loop_test(tests, more_derived_pointers_than_the_log_holds_are_repaired_by_walking, 0,
                        UPDATINGS);
    tcase_add_test(tests, the_log_grows_when_the_world_resumes_if_the_allocator_lets_it);
    tcase_add_test(tests, a_stack_that_is_destroyed_unsettled_gives_its_log_back);
    tests = add_fixture_case(suite, "watermarks");
    tcase_add_loop_test(tests, a_watermark_rises_over_promoted_roots_without_a_second_walk, RW_REF,
                        RW_PINNED + 1);
    tcase_add_loop_test(
        tests, a_survivor_of_any_type_holds_the_watermark_down_even_if_it_was_not_asked_for, 0,
        2 * RW_STACK_POINTER);
    tcase_add_test(tests, a_survivor_that_the_log_had_no_room_for_holds_the_watermark_down);
    tcase_add_test(tests, a_watermark_keeps_off_a_return_slot_that_was_patched_after_the_scan);
    tcase_add_test(tests, settling_walks_past_conservative_frames_that_can_no_longer_be_read);
    tcase_add_loop_test(tests, the_collectors_own_scope_may_close_before_it_settles, 0, 2);
    tcase_add_test(tests, a_survivor_in_a_scope_keeps_a_parked_fiber_awake);
    tcase_add_test(tests, a_fiber_that_runs_between_its_scan_and_settling_is_surveyed_again);
    return suite;
}
