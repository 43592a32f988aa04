/* librootwalk-gc with tracked roots. */
#include "tests/gc/support/heap_fixture.h"

enum { COUNT = 100000, WRITTEN = 70 };

static heap_fixture f;
static cell *globals[COUNT];
static rw_root_card *cards;

/* Returns how many slots it read, besides the fixture's own roots. */
static uint64_t collect_minor(void)
{
    uint64_t before = stats(&f).scan.roots_slot;
    collect(&f, RW_COLLECT_MINOR);
    return stats(&f).scan.roots_slot - before - ROOT_COUNT;
}

static void open_with_globals(rw_heap_options options)
{
    open_heap(&f, options);
    assert_ok(
        rw_globals_add_tracked(f.runtime, (void *)globals, COUNT, RW_REF, NULL, &cards, &error));
    ck_assert_uint_eq(collect_minor(), COUNT);
}

START_TEST(minor_collection_reads_one_card_with_or_without_watermarks)
{
    open_with_globals((rw_heap_options){.uses_watermarks = _i});
    collect(&f, RW_COLLECT_FULL);
    globals[WRITTEN] = new_cell(&f, 7);
    rw_root_barrier(cards, WRITTEN);
    ck_assert_uint_eq(collect_minor(), RW_CARD_SLOTS);
    ck_assert(!is_young(&f, globals[WRITTEN]));
    ck_assert_uint_eq(globals[WRITTEN]->value, 7);
    ck_assert_uint_eq(collect_minor(), 0);
    close_heap(&f);
}

START_TEST(root_to_a_pinned_object_is_updated_once_the_pin_has_gone)
{
    open_with_globals((rw_heap_options){0});
    rw_handle pin;
    globals[WRITTEN] = new_cell(&f, 7);
    rw_root_barrier(cards, WRITTEN);
    assert_ok(rw_handle_create_tracked(f.runtime, RW_HANDLE_PINNED, (uintptr_t)globals[WRITTEN],
                                       &pin, &error));
    collect(&f, RW_COLLECT_MINOR);
    collect(&f, RW_COLLECT_FULL);
    collect(&f, RW_COLLECT_MINOR);
    ck_assert(is_young(&f, globals[WRITTEN]));
    free_handle(&f, pin);
    collect(&f, RW_COLLECT_MINOR);
    ck_assert(!is_young(&f, globals[WRITTEN]));
    ck_assert_uint_eq(globals[WRITTEN]->value, 7);
    close_heap(&f);
}

START_TEST(missing_barrier_fails_a_verified_collection_before_anything_moves)
{
    open_with_globals((rw_heap_options){.verify = true});
    globals[WRITTEN] = new_cell(&f, 7);
    assert_fails(rw_heap_collect(f.heap, RW_COLLECT_MINOR, &error), RW_ERR_USAGE, "slot 70 of");
    ck_assert_uint_eq(stats(&f).objects_moved, 0);
    close_heap(&f);
}

START_TEST(minor_collections_leave_the_log_of_a_full_one_for_the_next_to_free)
{
    open_with_globals((rw_heap_options){0});
    collect(&f, RW_COLLECT_FULL);
    size_t calls = f.allocator.calls;
    collect_minor();
    collect_minor();
    ck_assert_uint_eq(f.allocator.calls, calls);
    close_heap(&f);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("gc and tracked roots");
    TCase *tests = add_case(suite, "tracked");
    tcase_add_loop_test(tests, minor_collection_reads_one_card_with_or_without_watermarks, 0, 2);
    tcase_add_test(tests, root_to_a_pinned_object_is_updated_once_the_pin_has_gone);
    tcase_add_test(tests, missing_barrier_fails_a_verified_collection_before_anything_moves);
    tcase_add_test(tests, minor_collections_leave_the_log_of_a_full_one_for_the_next_to_free);
    return suite;
}
