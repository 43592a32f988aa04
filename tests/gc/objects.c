/* What collections do to objects, and what the statistics say about it. */
#include "tests/gc/support/heap_fixture.h"

#include <string.h>

enum { NURSERY_SIZE = 64 * KIB };

static heap_fixture f;

static void set_up(void)
{
    open_heap(&f, (rw_heap_options){.nursery_size = NURSERY_SIZE});
}

static void tear_down(void)
{
    close_heap(&f);
}

START_TEST(survivors_move_and_garbage_goes)
{
    new_cell(&f, 0);
    build_list(&f, 0, 10);
    cell *before = f.roots[1].cell = f.roots[0].cell;
    ck_assert_uint_eq(stats(&f).bytes_used, (size_t)11 * CELL_SIZE);
    collect(&f, (rw_collection)_i);
    ck_assert_ptr_ne(f.roots[0].cell, before);
    ck_assert_ptr_eq(f.roots[1].cell, f.roots[0].cell);
    check_list(f.roots[0].cell, 10);
    ck_assert_uint_eq(stats(&f).objects_moved, 10);
    ck_assert_uint_eq(stats(&f).bytes_used, (size_t)10 * CELL_SIZE);
    ck_assert_uint_eq(stats(&f).bytes_allocated, (size_t)11 * CELL_SIZE);
    ck_assert_uint_eq(stats(&f).minor_collections, _i == RW_COLLECT_MINOR);
    ck_assert_uint_eq(stats(&f).full_collections, _i == RW_COLLECT_FULL);
}
END_TEST

START_TEST(old_objects_slide_over_dead_ones_in_a_full_collection_only)
{
    cell *before[3];
    for (int i = 0; i < 3; i++) {
        f.roots[i].cell = new_cell(&f, (rw_word)i);
        collect(&f, RW_COLLECT_MINOR);
        before[i] = f.roots[i].cell;
    }
    f.roots[0].cell->next = f.roots[2].cell;
    f.roots[1].cell = NULL;
    collect(&f, RW_COLLECT_MINOR);
    ck_assert_ptr_eq(f.roots[2].cell, before[2]);
    collect(&f, RW_COLLECT_FULL);
    ck_assert_ptr_eq(f.roots[0].cell, before[0]);
    ck_assert_ptr_eq(f.roots[2].cell, before[1]);
    ck_assert_ptr_eq(f.roots[0].cell->next, before[1]);
    ck_assert_uint_eq(f.roots[2].cell->value, 2);
    ck_assert_uint_eq(stats(&f).objects_moved, 3 + 1);
}
END_TEST

/* Layouts are traced in one way up to 64 fields, and in another beyond. */
START_TEST(last_field_of_a_wide_object_is_traced)
{
    uint32_t last = 62 + (uint32_t)_i / COLLECTION_KINDS;
    rw_type fields[last + 1];
    for (uint32_t i = 0; i <= last; i++)
        fields[i] = i == last ? RW_REF : RW_INT;
    rw_class wide;
    assert_ok(rw_heap_define(f.heap, &(rw_layout){.field_count = last + 1, .fields = fields}, &wide,
                             &error));
    f.roots[0].vector = new_object(&f, &wide, 0);
    cell *before = f.roots[0].vector[0] = f.roots[0].vector[last] = new_cell(&f, 7);
    collect(&f, (rw_collection)(_i % COLLECTION_KINDS));
    cell *const *moved = f.roots[0].vector;
    ck_assert(moved[0] == before && moved[last] != before && moved[last]->value == 7);
}
END_TEST

START_TEST(only_a_collection_that_moves_something_counts_as_moving)
{
    new_cell(&f, 0);
    collect(&f, (rw_collection)_i);
    ck_assert_uint_eq(stats(&f).moving_collections, 0);
    build_list(&f, 0, 10);
    collect(&f, (rw_collection)_i);
    collect(&f, (rw_collection)_i);
    ck_assert_uint_eq(stats(&f).moving_collections, 1);
}
END_TEST

START_TEST(reused_memory_is_zeroed)
{
    for (uint32_t length = 1; length < 3 * RW_MAX_SMALL_OBJECT; length += 997) {
        uint8_t *bytes = new_object(&f, &f.bytes_class, length);
        require(rw_object_length(bytes) == length && rw_object_class_id(bytes) == f.bytes_class.id);
        for (uint32_t i = 0; i < length; i++)
            require(bytes[i] == 0);
        memset(bytes, 0xff, length);
    }
    ck_assert_uint_gt(collections(&f), 0);
}
END_TEST

START_TEST(empty_objects_fill_a_space_to_its_last_word)
{
    enum { COUNT = NURSERY_SIZE / sizeof(rw_word) };
    f.roots[0].vector = new_object(&f, &f.vector_class, COUNT);
    collect(&f, RW_COLLECT_MINOR);
    cell **all = f.roots[0].vector;
    for (int i = 0; i < COUNT; i++)
        store(&f, all, &all[i], new_object(&f, &f.bytes_class, 0));
    ck_assert_uint_eq(collections(&f), 1);
    cell *last = f.roots[1].cell = all[COUNT - 1];
    collect(&f, (rw_collection)_i);
    ck_assert_ptr_ne(f.roots[1].cell, last);
    all[0] = NULL;
    collect(&f, RW_COLLECT_FULL);
    ck_assert_ptr_eq(f.roots[1].cell, all[COUNT - 1]);
    for (int i = 1; i < COUNT; i++)
        require(rw_object_class_id(all[i]) == f.bytes_class.id && all[i] != all[i - 1]);
    ck_assert_uint_eq(stats(&f).bytes_used, sizeof(rw_word) * 2 * COUNT);
}
END_TEST

START_TEST(pointers_out_of_the_heap_are_left_alone)
{
    static const cell constant = {0};
    cell local = {0};
    f.roots[0].vector = new_object(&f, &f.vector_class, LARGE_LENGTH);
    f.roots[0].vector[0] = f.roots[1].cell = (cell *)&constant;
    f.roots[2].cell = new_cell(&f, 0);
    f.roots[2].cell->next = &local;
    f.roots[2].cell->other = (cell *)8;
    collect(&f, (rw_collection)_i);
    ck_assert_ptr_eq(f.roots[0].vector[0], &constant);
    ck_assert_ptr_eq(f.roots[1].cell, &constant);
    ck_assert_ptr_eq(f.roots[2].cell->next, &local);
    ck_assert_ptr_eq(f.roots[2].cell->other, (cell *)8);
}
END_TEST

START_TEST(million_long_list_survives)
{
    build_list(&f, 0, 1000000);
    collect(&f, RW_COLLECT_FULL);
    check_list(f.roots[0].cell, 1000000);
}
END_TEST

START_TEST(large_object_stays_put_in_the_allocators_memory_until_it_dies)
{
    size_t before = f.allocator.live_bytes;
    new_object(&f, &f.bytes_class, RW_MAX_SMALL_OBJECT - sizeof(rw_word));
    ck_assert_uint_eq(f.allocator.live_bytes, before);
    uint8_t *large = f.roots[0].bytes = new_object(&f, &f.bytes_class, RW_MAX_SMALL_OBJECT);
    collect(&f, RW_COLLECT_FULL);
    ck_assert_ptr_eq(f.roots[0].bytes, large);
    ck_assert_uint_gt(f.allocator.live_bytes, before + RW_MAX_SMALL_OBJECT);
    f.roots[0].bytes = NULL;
    collect(&f, RW_COLLECT_FULL);
    ck_assert_uint_eq(f.allocator.live_bytes, before);
    ck_assert_uint_eq(stats(&f).bytes_used, 0);
}
END_TEST

START_TEST(large_objects_are_found_in_whatever_order_they_lie)
{
    enum { COUNT = 300 };
    cell **all = f.roots[0].vector = new_object(&f, &f.vector_class, LARGE_LENGTH);
    /* Each round leaves holes in the allocator's memory, which the next fills. */
    for (int step = 1; step <= 3; step++) {
        for (int i = 0; i < COUNT; i += step)
            all[i] = new_object(&f, &f.bytes_class, RW_MAX_SMALL_OBJECT);
        collect(&f, RW_COLLECT_FULL);
        require(stats(&f).bytes_used ==
                rw_object_size(&f.vector_class, LARGE_LENGTH) +
                    COUNT * rw_object_size(&f.bytes_class, RW_MAX_SMALL_OBJECT));
    }
}
END_TEST

START_TEST(mutators_share_a_heap)
{
    rw_mutator *mutators[2] = {f.mutator};
    assert_ok(rw_mutator_create(f.heap, &mutators[1], &error));
    for (rw_word i = 0; i < 10000; i++) {
        f.mutator = mutators[i % 3 == 0];
        cell *head = new_cell(&f, i);
        head->next = f.roots[0].cell;
        f.roots[0].cell = head;
    }
    check_list(f.roots[0].cell, 10000);
    ck_assert_uint_gt(collections(&f), 0);
    ck_assert_uint_eq(stats(&f).bytes_allocated, (size_t)10000 * CELL_SIZE);
}
END_TEST

START_TEST(safepoint_does_not_collect_without_stress)
{
    assert_ok(rw_heap_stress(f.heap, &error));
    ck_assert_uint_eq(collections(&f), 0);
}
END_TEST

/* The barrier. A vector of either length is old once it has been through a collection. */
static const uint32_t vector_lengths[] = {100, LARGE_LENGTH};

static cell **old_vector(uint32_t length)
{
    f.roots[0].vector = new_object(&f, &f.vector_class, length);
    collect(&f, RW_COLLECT_MINOR);
    return f.roots[0].vector;
}

static void check_promoted(cell *const *slot, const cell *young, rw_word value)
{
    collect(&f, RW_COLLECT_MINOR);
    require(*slot != young && (*slot)->value == value);
}

START_TEST(barrier_keeps_what_only_an_old_object_refers_to)
{
    cell **vector = old_vector(vector_lengths[_i]);
    for (uint32_t i = 0; i < vector_lengths[_i]; i++) {
        store(&f, vector, &vector[i], new_cell(&f, i));
        check_promoted(&vector[i], vector[i], i);
    }
    ck_assert_uint_eq(stats(&f).full_collections, 0);
}
END_TEST

START_TEST(barrier_works_again_after_a_full_collection)
{
    cell **vector = old_vector(vector_lengths[_i]);
    store(&f, vector, &vector[1], new_cell(&f, 1));
    collect(&f, RW_COLLECT_FULL);
    vector = f.roots[0].vector;
    store(&f, vector, &vector[2], new_cell(&f, 2));
    check_promoted(&vector[2], vector[2], 2);
}
END_TEST

START_TEST(repeated_stores_take_no_memory)
{
    cell **vector = old_vector(vector_lengths[_i]);
    cell *young = new_cell(&f, 7);
    size_t calls = f.allocator.calls;
    for (int i = 0; i < 100000; i++)
        store(&f, vector, &vector[i % 100], young);
    ck_assert_uint_eq(f.allocator.calls, calls);
    check_promoted(&vector[99], young, 7);
}
END_TEST

START_TEST(minor_collection_reads_only_the_written_part_of_a_large_object)
{
    cell **vector = old_vector(LARGE_LENGTH);
    store(&f, vector, &vector[0], new_cell(&f, 0));
    collect(&f, (rw_collection)_i);
    cell *unreported = vector[0] = new_cell(&f, 1);
    store(&f, vector, &vector[LARGE_LENGTH - 1], unreported);
    check_promoted(&vector[LARGE_LENGTH - 1], unreported, 1);
    ck_assert_ptr_eq(vector[0], unreported);
}
END_TEST

START_TEST(new_large_object_needs_no_barrier)
{
    cell **vector = f.roots[0].vector = new_object(&f, &f.vector_class, LARGE_LENGTH);
    cell *young = vector[0] = vector[LARGE_LENGTH - 1] = new_cell(&f, 7);
    check_promoted(&vector[LARGE_LENGTH - 1], young, 7);
    ck_assert_ptr_eq(vector[0], vector[LARGE_LENGTH - 1]);
    ck_assert_uint_eq(stats(&f).full_collections, 0);
}
END_TEST

START_TEST(barrier_takes_the_empty_object_that_ends_the_nursery_for_young)
{
    cell **vector = old_vector(1);
    cell *last = NULL;
    for (size_t i = 0; i < NURSERY_SIZE / sizeof(rw_word); i++)
        last = new_object(&f, &f.bytes_class, 0);
    ck_assert_uint_eq((uintptr_t)last, f.mutator->young_start + NURSERY_SIZE);
    store(&f, vector, &vector[0], last);
    collect(&f, RW_COLLECT_MINOR);
    ck_assert_ptr_ne(vector[0], last);
}
END_TEST

START_TEST(remembering_a_young_object_is_harmless)
{
    cell *young = f.roots[0].cell = new_cell(&f, 0);
    rw_remember(f.mutator, young, &young->next);
    collect(&f, RW_COLLECT_MINOR);
    cell *old = f.roots[0].cell;
    store(&f, old, &old->next, new_cell(&f, 1));
    check_promoted(&old->next, old->next, 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("gc objects");
    TCase *tests = add_case(suite, "moving");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, survivors_move_and_garbage_goes, 0, COLLECTION_KINDS);
    tcase_add_test(tests, old_objects_slide_over_dead_ones_in_a_full_collection_only);
    tcase_add_loop_test(tests, last_field_of_a_wide_object_is_traced, 0, 3 * COLLECTION_KINDS);
    tcase_add_loop_test(tests, only_a_collection_that_moves_something_counts_as_moving, 0,
                        COLLECTION_KINDS);
    tcase_add_test(tests, reused_memory_is_zeroed);
    tcase_add_loop_test(tests, empty_objects_fill_a_space_to_its_last_word, 0, COLLECTION_KINDS);
    tcase_add_loop_test(tests, pointers_out_of_the_heap_are_left_alone, 0, COLLECTION_KINDS);
    tcase_add_test(tests, million_long_list_survives);
    tcase_add_test(tests, large_object_stays_put_in_the_allocators_memory_until_it_dies);
    tcase_add_test(tests, large_objects_are_found_in_whatever_order_they_lie);
    tcase_add_test(tests, mutators_share_a_heap);
    tcase_add_test(tests, safepoint_does_not_collect_without_stress);

    tests = add_case(suite, "barrier");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, barrier_keeps_what_only_an_old_object_refers_to, 0, 2);
    tcase_add_loop_test(tests, barrier_works_again_after_a_full_collection, 0, 2);
    tcase_add_loop_test(tests, repeated_stores_take_no_memory, 0, 2);
    tcase_add_loop_test(tests, minor_collection_reads_only_the_written_part_of_a_large_object, 0,
                        COLLECTION_KINDS);
    tcase_add_test(tests, new_large_object_needs_no_barrier);
    tcase_add_test(tests, barrier_takes_the_empty_object_that_ends_the_nursery_for_young);
    tcase_add_test(tests, remembering_a_young_object_is_harmless);
    return suite;
}
