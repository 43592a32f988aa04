/* The verifier with librootwalk-gc, on a stack that has a watermark. */
#include <rootwalk/gc.h>

#include "tests/support/support.h"

enum { DEPTH = 100 };

static rw_runtime *runtime;
static rw_stack *stack;
static rw_heap *heap;
static rw_mutator *mutator;
static rw_class cell;

/* Each frame is one slot, the oldest first. */
static rw_word frames[DEPTH], *newest;
static rw_interpreter_record run;

static void *describe(const rw_interpreter_record *record, void *newer, rw_interpreter_frame *frame)
{
    (void)record;
    if (newer == frames)
        return NULL;
    rw_word *slot = newer ? (rw_word *)newer - 1 : newest;
    *frame =
        (rw_interpreter_frame){.name = "f", .position = (uint32_t)(slot - frames), .span_count = 1};
    frame->spans[0] = (rw_span){slot, .count = 1};
    return slot;
}

/* Returns how many frames it scanned. */
static uint64_t collect_minor(void)
{
    uint64_t before = rw_heap_stats_of(heap).scan.frames_interpreted;
    assert_ok(rw_heap_collect(heap, RW_COLLECT_MINOR, &error));
    return rw_heap_stats_of(heap).scan.frames_interpreted - before;
}

static void set_up(void)
{
    newest = &frames[DEPTH - 1];
    assert_ok(rw_runtime_create(NULL, &runtime, &error));
    assert_ok(rw_stack_create(runtime, &stack, &error));
    rw_heap_options options = {.limit = 1 << 24, .uses_watermarks = true, .verify = true};
    assert_ok(rw_heap_create(runtime, &options, &heap, &error));
    assert_ok(rw_mutator_create(heap, &mutator, &error));
    assert_ok(rw_heap_define(heap, &(rw_layout){0}, &cell, &error));
    rw_interpreter_open(stack, &run, describe, true);
    ck_assert_uint_eq(collect_minor(), DEPTH);
}

static void tear_down(void)
{
    rw_heap_destroy(heap);
    rw_runtime_destroy(runtime);
}

START_TEST(verifying_leaves_the_watermark_in_place)
{
    rw_word young = frames[DEPTH - 1] = (rw_word)rw_allocate(mutator, &cell, 0, &error);
    ck_assert_uint_lt(collect_minor(), DEPTH / 2);
    ck_assert_uint_ne(frames[DEPTH - 1], young);
}

START_TEST(write_below_the_watermark_is_named_before_anything_moves)
{
    rw_word young = frames[3] = (rw_word)rw_allocate(mutator, &cell, 0, &error);
    assert_fails(rw_heap_collect(heap, RW_COLLECT_MINOR, &error), RW_ERR_STACK,
                 "f at position 3: slot 0 refers to a young object", "rw_stack_touch");
    ck_assert_uint_eq(rw_heap_stats_of(heap).objects_moved, 0);
    rw_stack_touch(stack);
    ck_assert_uint_eq(collect_minor(), DEPTH);
    ck_assert_uint_ne(frames[3], young);
}

START_TEST(return_past_the_watermark_needs_the_barrier)
{
    while (newest > &frames[DEPTH / 2]) {
        newest--;
        if (_i)
            rw_interpreter_resume(stack, &run, newest);
    }
    if (_i)
        ck_assert_uint_lt(collect_minor(), DEPTH / 2);
    else
        assert_fails(rw_heap_collect(heap, RW_COLLECT_MINOR, &error), RW_ERR_USAGE,
                     "rw_interpreter_resume");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("verifier and watermarks");
    TCase *tests = add_case(suite, "watermarks");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, verifying_leaves_the_watermark_in_place);
    tcase_add_test(tests, write_below_the_watermark_is_named_before_anything_moves);
    tcase_add_loop_test(tests, return_past_the_watermark_needs_the_barrier, 0, 2);
    return suite;
}
