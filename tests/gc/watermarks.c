/* What minor collections skip with watermarks, and what they must not. */
#include "tests/gc/support/recursion.h"

enum { DEPTH = 1000, FEW_FRAMES = 64 };

static heap_fixture f;
static bool has_peaked;

static uint64_t frames_scanned_by(rw_collection collection)
{
    uint64_t before = stats(&f).scan.frames_compiled;
    collect(&f, collection);
    return stats(&f).scan.frames_compiled - before;
}

/* Each frame holds a cell whose value is its place. On the way down, it gets a young one again. */
static bool fill_frames(frames *stack, size_t depth, void (*at_the_top)(const frames *stack))
{
    rw_word place = stack->count - 1, *slot = stack->slots[place];
    require(!has_peaked || ((cell *)*slot)->value == place);
    *slot = (rw_word)new_cell(&f, place);
    if (has_peaked) {
        collect(&f, RW_COLLECT_MINOR);
        require(!is_young(&f, (cell *)*slot) && ((cell *)*slot)->value == place);
    } else if (stack->count == depth) {
        has_peaked = true;
        at_the_top(stack);
    }
    return !has_peaked;
}

static void expect_few_frames(const frames *stack)
{
    for (int round = 0; round < 2; round++) {
        ck_assert_uint_eq(frames_scanned_by(RW_COLLECT_MINOR), stack->count);
        ck_assert_uint_le(frames_scanned_by(RW_COLLECT_MINOR), FEW_FRAMES);
        ck_assert_uint_le(frames_scanned_by(RW_COLLECT_MINOR), FEW_FRAMES);
        ck_assert_uint_eq(frames_scanned_by(RW_COLLECT_FULL), stack->count);
    }
}

static bool fill_for_few_frames(frames *stack)
{
    return fill_frames(stack, DEPTH, expect_few_frames);
}

START_TEST(minor_collection_skips_the_frames_that_have_not_run)
{
    open_heap(&f, (rw_heap_options){.uses_watermarks = true});
    run_recursion(&f, (rw_type)_i, fill_for_few_frames);
    ck_assert(has_peaked);
    close_heap(&f);
}
END_TEST

static void expect_every_frame(const frames *stack)
{
    for (int round = 0; round < 3; round++)
        ck_assert_uint_eq(frames_scanned_by(RW_COLLECT_MINOR), stack->count);
}

static bool fill_for_every_frame(frames *stack)
{
    return fill_frames(stack, DEPTH, expect_every_frame);
}

START_TEST(every_frame_is_scanned_by_default)
{
    open_heap(&f, (rw_heap_options){0});
    run_recursion(&f, RW_REF, fill_for_every_frame);
    ck_assert(has_peaked);
    close_heap(&f);
}
END_TEST

/* The cell stays young while it is pinned, and the frame must follow it once it is not. */
static void pin_and_unpin(const frames *stack)
{
    const rw_word *slot = stack->slots[DEPTH / 2];
    rw_word pinned = *slot;
    rw_handle pin = new_handle(&f, RW_HANDLE_PINNED, (cell *)pinned);
    for (int round = 0; round < 3; round++) {
        collect(&f, RW_COLLECT_MINOR);
        ck_assert(*slot == pinned && is_young(&f, (cell *)pinned));
    }
    free_handle(&f, pin);
    collect(&f, RW_COLLECT_MINOR);
    ck_assert(!is_young(&f, (cell *)*slot) && ((cell *)*slot)->value == DEPTH / 2);
    ck_assert_uint_le(frames_scanned_by(RW_COLLECT_MINOR), FEW_FRAMES);
}

static bool pin_in_a_deep_frame(frames *stack)
{
    return fill_frames(stack, DEPTH, pin_and_unpin);
}

START_TEST(frame_that_holds_a_pinned_survivor_is_scanned_until_that_moves)
{
    open_heap(&f, (rw_heap_options){.uses_watermarks = true});
    run_recursion(&f, RW_REF, pin_in_a_deep_frame);
    ck_assert(has_peaked);
    close_heap(&f);
}
END_TEST

static rw_word pinning_tag;

static bool recurse_above_a_pin(frames *stack)
{
    static cell *pinned;
    if (!pinned) {
        pinned = new_cell(&f, 7);
        *stack->slots[0] = (rw_word)pinned | pinning_tag;
    }
    if (stack->count == DEPTH) {
        has_peaked = true;
        for (int round = 0; round < 3; round++) {
            collect(&f, RW_COLLECT_MINOR);
            /* These would take its place. */
            build_list(&f, 0, 10);
            ck_assert_uint_eq(pinned->value, 7);
        }
    }
    return !has_peaked;
}

START_TEST(oldest_frame_goes_on_pinning_its_young_object)
{
    const rw_word box = UINT64_C(0xffff) << 48;
    pinning_tag = _i == 2 ? box : 0;
    open_heap_with_format(&f, (rw_heap_options){.uses_watermarks = true},
                          (rw_format){box, box, box, ~box, 0, 0});
    run_recursion(&f, _i ? RW_AMBIGUOUS : RW_PINNED, recurse_above_a_pin);
    ck_assert(has_peaked);
    close_heap(&f);
}
END_TEST

static void expect_a_narrow_gap(const frames *stack)
{
    uint64_t least = stack->count;
    for (int round = 0; round < 20; round++) {
        uint64_t scanned = frames_scanned_by(RW_COLLECT_MINOR);
        least = scanned < least ? scanned : least;
        new_cell(&f, 0);
    }
    ck_assert_uint_le(least, 5);
}

static bool fill_for_a_narrow_gap(frames *stack)
{
    return fill_frames(stack, 100, expect_a_narrow_gap);
}

START_TEST(stress_keeps_the_watermark_near_the_top)
{
    open_heap(&f, (rw_heap_options){.stress = RW_STRESS_MIXED, .uses_watermarks = true});
    run_recursion(&f, RW_REF, fill_for_a_narrow_gap);
    ck_assert(has_peaked);
    close_heap(&f);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("gc watermarks");
    TCase *tests = add_case(suite, "frames");
    tcase_add_loop_test(tests, minor_collection_skips_the_frames_that_have_not_run, RW_REF,
                        RW_TAGGED + 1);
    tcase_add_test(tests, every_frame_is_scanned_by_default);
    tcase_add_test(tests, frame_that_holds_a_pinned_survivor_is_scanned_until_that_moves);
    tcase_add_loop_test(tests, oldest_frame_goes_on_pinning_its_young_object, 0, 3);
    tcase_add_test(tests, stress_keeps_the_watermark_near_the_top);
    return suite;
}
