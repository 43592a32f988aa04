/* Pinned objects stay where they are, and the rest of the heap goes on around them. */
#include "tests/gc/support/world.h"

#include <signal.h>

enum { NURSERY_SIZE = 256 * KIB, PIECE = 16 * KIB };

static world w;

START_TEST(pinned_object_lives_in_place_until_it_is_unpinned)
{
    rw_stress stress = (rw_stress)(_i / AGES);
    age of = (age)(_i % AGES);
    open_world(&w, (rw_heap_options){.stress = stress});
    cell **pinned = make_vector(&w, of);
    rw_handle handle = new_handle(&w, RW_HANDLE_PINNED, pinned);
    w.roots[0].vector = NULL;
    for (int round = 0; round < 20; round++) {
        cell *young = new_cell(&w, (rw_word)round);
        store(&w, pinned, &pinned[1], young);
        collect(&w, round % 3 == 2 ? RW_COLLECT_FULL : RW_COLLECT_MINOR);
        require(*handle.slot == (rw_word)pinned && pinned[0]->value == 7);
        require(pinned[1] != young && pinned[1]->value == (rw_word)round);
    }
    w.roots[0].vector = pinned;
    free_handle(&w, handle);
    pinned[0] = NULL;
    collect(&w, RW_COLLECT_FULL);
    ck_assert((w.roots[0].vector == pinned) == (of == LARGE && !stress));
    ck_assert_uint_eq(w.roots[0].vector[1]->value, 19);
    w.roots[0].vector = NULL;
    collect(&w, RW_COLLECT_FULL);
    ck_assert_uint_eq(stats(&w).bytes_used, 0);
    close_world(&w);
}
END_TEST

START_TEST(old_object_keeps_track_of_a_pinned_young_one)
{
    open_world(&w, (rw_heap_options){0});
    uint32_t length = _i % 2 ? LARGE_LENGTH : 3;
    w.roots[0].vector = new_object(&w, &w.vector_class, length);
    cell *pinned = w.roots[0].vector[length - 1] = new_cell(&w, 7);
    rw_handle handle = new_handle(&w, RW_HANDLE_PINNED, pinned);
    for (int round = 0; round < 10; round++)
        collect(&w, _i / 2 && round % 9 == 0 ? RW_COLLECT_FULL : RW_COLLECT_MINOR);
    ck_assert(w.roots[0].vector[length - 1] == pinned && is_young(&w, pinned));
    free_handle(&w, handle);
    collect(&w, RW_COLLECT_MINOR);
    ck_assert(!is_young(&w, w.roots[0].vector[length - 1]));
    ck_assert_uint_eq(w.roots[0].vector[length - 1]->value, 7);
    ck_assert_uint_eq(stats(&w).full_collections, _i / 2 ? 2 : 0);
    close_world(&w);
}
END_TEST

START_TEST(nursery_is_reused_around_pinned_objects)
{
    enum { COUNT = 64 };
    const cell *pinned[COUNT];
    open_world(&w, (rw_heap_options){.nursery_size = NURSERY_SIZE});
    for (rw_word i = 0; i < COUNT; i++) {
        new_object(&w, &w.bytes_class, NURSERY_SIZE / COUNT - CELL_SIZE - sizeof(rw_word));
        pinned[i] = new_cell(&w, i);
        new_handle(&w, RW_HANDLE_PINNED, pinned[i]);
    }
    for (int i = 0; i < 10 * (NURSERY_SIZE / CELL_SIZE - COUNT); i++)
        require(is_young(&w, new_cell(&w, 0)));
    ck_assert_uint_eq(collections(&w), 10);
    for (rw_word i = 0; i < COUNT; i++)
        require(pinned[i]->value == i);
    close_world(&w);
}
END_TEST

START_TEST(nursery_full_of_pinned_objects_still_allows_allocation)
{
    open_world(&w, (rw_heap_options){.nursery_size = NURSERY_SIZE});
    for (int i = 0; i < NURSERY_SIZE / PIECE; i++)
        new_handle(&w, RW_HANDLE_PINNED, new_object(&w, &w.bytes_class, PIECE - sizeof(rw_word)));
    build_list(&w, 0, 2 * NURSERY_SIZE / CELL_SIZE);
    check_list(w.roots[0].cell, 2 * NURSERY_SIZE / CELL_SIZE);
    ck_assert_uint_le(collections(&w), 5);
    close_world(&w);
}
END_TEST

START_TEST(object_too_wide_for_the_gaps_is_born_old_until_the_pins_go)
{
    enum { COUNT = 64, GAP = NURSERY_SIZE / COUNT - CELL_SIZE };
    rw_handle pins[COUNT];
    open_world(&w, (rw_heap_options){.nursery_size = NURSERY_SIZE});
    for (int i = 0; i < COUNT; i++) {
        new_object(&w, &w.bytes_class, GAP - sizeof(rw_word));
        assert_ok(rw_handle_create(w.runtime, RW_HANDLE_PINNED, (uintptr_t)new_cell(&w, 0),
                                   &pins[i], &error));
    }
    collect(&w, RW_COLLECT_MINOR);
    for (int i = 0; i < 2; i++)
        require(!is_young(&w, new_object(&w, &w.bytes_class, GAP)));
    require(is_young(&w, new_cell(&w, 0)));
    for (int i = 0; i < COUNT; i++)
        assert_ok(rw_handle_destroy(w.runtime, pins[i], &error));
    collect(&w, RW_COLLECT_MINOR);
    require(is_young(&w, new_object(&w, &w.bytes_class, GAP)));
    close_world(&w);
}
END_TEST

START_TEST(old_objects_slide_past_a_pinned_one)
{
    cell *before[4];
    open_world(&w, (rw_heap_options){0});
    for (int i = 0; i < 4; i++) {
        w.roots[i].cell = new_cell(&w, (rw_word)i);
        collect(&w, RW_COLLECT_MINOR);
        before[i] = w.roots[i].cell;
    }
    new_handle(&w, RW_HANDLE_PINNED, before[1]);
    w.roots[0].cell = NULL;
    collect(&w, RW_COLLECT_FULL);
    ck_assert(w.roots[1].cell == before[1]);
    ck_assert(w.roots[2].cell == before[0] && before[0]->value == 2);
    ck_assert(w.roots[3].cell == before[2] && before[2]->value == 3);
    collect(&w, RW_COLLECT_FULL);
    ck_assert_uint_eq(stats(&w).objects_moved, 4 + 2);
    close_world(&w);
}
END_TEST

/* Sixty times the limit is promoted, and the newest of it is always pinned. */
START_TEST(old_space_is_reused_below_a_pinned_object)
{
    open_world(&w, (rw_heap_options){.limit = MIB, .nursery_size = NURSERY_SIZE});
    rw_handle handle = new_handle(&w, RW_HANDLE_PINNED, NULL);
    for (rw_word i = 0; i < 60 * MIB / PIECE; i++) {
        w.roots[0].bytes = new_object(&w, &w.bytes_class, PIECE);
        w.roots[1].cell = new_cell(&w, i);
        collect(&w, RW_COLLECT_MINOR);
        require(!i || ((cell *)*handle.slot)->value == i - 1);
        *handle.slot = w.roots[1].word;
    }
    ck_assert_uint_lt(stats(&w).full_collections, 120);
    close_world(&w);
}
END_TEST

START_TEST(heap_that_shrinks_keeps_a_pinned_object_at_its_far_end)
{
    open_world(&w, (rw_heap_options){.nursery_size = NURSERY_SIZE});
    build_list(&w, 0, 16 * MIB / CELL_SIZE);
    w.roots[1].cell = new_cell(&w, 7);
    collect(&w, RW_COLLECT_FULL);
    const cell *pinned = w.roots[1].cell;
    new_handle(&w, RW_HANDLE_PINNED, pinned);
    w.roots[0].cell = NULL;
    collect(&w, RW_COLLECT_FULL);
    ck_assert_uint_eq(pinned->value, 7);
    close_world(&w);
}
END_TEST

START_TEST(gaps_too_small_for_the_survivors_are_an_error_until_unpinned)
{
    enum { COUNT = 48 };
    rw_handle handles[COUNT];
    open_world(&w, (rw_heap_options){.limit = MIB});
    w.roots[0].vector = new_object(&w, &w.vector_class, 2 * COUNT);
    for (int i = 0; i < 2 * COUNT; i++) {
        cell *made = i % 2 ? new_cell(&w, 0) : new_object(&w, &w.bytes_class, PIECE);
        store(&w, w.roots[0].vector, &w.roots[0].vector[i], made);
    }
    collect(&w, RW_COLLECT_FULL);
    for (size_t i = 0; i < COUNT; i++) {
        handles[i] = new_handle(&w, RW_HANDLE_PINNED, w.roots[0].vector[2 * i + 1]);
        w.roots[0].vector[2 * i] = NULL;
    }
    collect(&w, RW_COLLECT_FULL);
    for (int i = 0; i < 30; i++) {
        cell *wider = new_object(&w, &w.bytes_class, PIECE / 2 * 3);
        store(&w, w.roots[0].vector, &w.roots[0].vector[i], wider);
    }
    cell *young = w.roots[0].vector[0];
    assert_fails(rw_heap_collect(w.heap, RW_COLLECT_MINOR, &error), RW_ERR_HEAP_FULL, "unpin");
    ck_assert_ptr_eq(w.roots[0].vector[0], young);
    for (int i = 0; i < COUNT; i++)
        free_handle(&w, handles[i]);
    collect(&w, RW_COLLECT_MINOR);
    ck_assert(!is_young(&w, w.roots[0].vector[0]));
    ck_assert_uint_eq(rw_object_length(w.roots[0].vector[0]), (size_t)PIECE / 2 * 3);
    close_world(&w);
}
END_TEST

START_TEST(neighbour_of_a_pinned_object_faults_once_it_has_moved)
{
    open_world(&w, (rw_heap_options){.stress = (rw_stress)_i});
    w.roots[0].cell = new_cell(&w, 7);
    w.roots[1].bytes = new_object(&w, &w.bytes_class, MIB);
    collect(&w, RW_COLLECT_FULL);
    const uint8_t *stale = w.roots[1].bytes;
    new_handle(&w, RW_HANDLE_PINNED, w.roots[0].cell);
    collect(&w, RW_COLLECT_FULL);
    touch(&stale[MIB / 2]);
}
END_TEST

START_TEST(stale_pointer_faults_once_its_object_is_unpinned)
{
    open_world(&w, (rw_heap_options){.stress = RW_STRESS_MIXED});
    cell **stale = make_vector(&w, (age)_i);
    rw_handle handle = new_handle(&w, RW_HANDLE_PINNED, stale);
    build_list(&w, 1, 20);
    free_handle(&w, handle);
    collect(&w, RW_COLLECT_FULL);
    touch(stale);
}
END_TEST

/* Each space laps objects that stay pinned, while others are pinned for a few collections each. */
START_TEST(spaces_come_round_to_pinned_objects_without_gathering_mappings)
{
    enum { BRIEF = 4 };
    bool is_old = _i;
    open_world(&w, (rw_heap_options){.stress = is_old ? RW_STRESS_FULL : RW_STRESS_MIXED,
                                     .limit = (size_t)4 * MIB});
    cell **lasting[2];
    rw_handle brief[BRIEF];
    for (int i = 0; i < 2; i++) {
        lasting[i] = make_vector(&w, is_old ? OLD : YOUNG);
        new_handle(&w, RW_HANDLE_PINNED, lasting[i]);
    }
    for (int i = 0; i < BRIEF; i++)
        brief[i] = new_handle(&w, RW_HANDLE_PINNED, NULL);
    w.roots[1].bytes = new_object(&w, &w.bytes_class, is_old ? MIB : 0);
    int mappings = count_mappings(), laps = 0;
    uintptr_t before = 0;
    for (int i = 0; i < (is_old ? 300 : 9000); i++) {
        uint8_t *made = new_object(&w, &w.bytes_class, RW_MAX_SMALL_OBJECT - 8);
        uintptr_t now = is_old ? w.roots[1].word : (uintptr_t)made;
        laps += now < before;
        before = now;
        *brief[i % BRIEF].slot = is_old ? w.roots[2].word : (uintptr_t)made;
        w.roots[2].bytes = made;
        if (is_old)
            collect(&w, RW_COLLECT_FULL);
        require(lasting[0][0]->value == 7 && lasting[1][0]->value == 7);
    }
    ck_assert_int_ge(laps, 1);
    ck_assert_int_le(count_mappings(), mappings + 2 * BRIEF + 8);
    close_world(&w);
}
END_TEST

/* The old space comes back a page at a time, to a pinned object that begins within one. */
START_TEST(old_space_does_not_start_inside_a_pinned_object)
{
    open_world(&w, (rw_heap_options){.stress = RW_STRESS_FULL});
    w.roots[0].cell = new_cell(&w, 7);
    collect(&w, RW_COLLECT_FULL);
    cell **pinned = new_object(&w, &w.vector_class, 4 * LARGE_LENGTH);
    new_handle(&w, RW_HANDLE_PINNED, pinned);
    w.roots[1].bytes = new_object(&w, &w.bytes_class, MIB);
    while (w.roots[0].word - (rw_word)pinned < (size_t)254 * MIB)
        collect(&w, RW_COLLECT_FULL);
    w.roots[1].bytes = NULL;
    for (int i = 0; i < 600; i++)
        collect(&w, RW_COLLECT_FULL);
    ck_assert_uint_lt(w.roots[0].word - (rw_word)pinned, (size_t)128 * MIB);
    for (int i = 0; i < 4 * LARGE_LENGTH; i++)
        require(!pinned[i]);
    ck_assert_uint_eq(w.roots[0].cell->value, 7);
    close_world(&w);
}
END_TEST

START_TEST(marking_without_memory_finds_an_object_that_was_pinned)
{
    enum { LENGTH = 2000 };
    open_world(&w, (rw_heap_options){0});
    w.roots[0].vector = new_object(&w, &w.vector_class, LENGTH);
    fill_vector(&w, 0);
    build_list(&w, 1, 10);
    w.roots[0].vector[LENGTH - 1] = w.roots[1].cell;
    rw_handle handle = new_handle(&w, RW_HANDLE_PINNED, w.roots[1].cell);
    w.roots[1].cell = NULL;
    collect(&w, RW_COLLECT_MINOR);
    free_handle(&w, handle);
    size_t live = stats(&w).bytes_used;
    refuse_next(&w);
    collect(&w, RW_COLLECT_FULL);
    ck_assert(was_refused(&w));
    ck_assert_uint_eq(stats(&w).bytes_used, live);
    check_list(w.roots[0].vector[LENGTH - 1], 10);
    close_world(&w);
}
END_TEST

/* Enough of each to outgrow the collector's lists. */
static void collect_with_rare_roots(void)
{
    enum { COUNT = 600 };
    static cell *pinned[COUNT];
    static rw_word *interior[COUNT];
    rw_scope pins, interiors;
    rw_scope_open(w.stack, &pins, pinned, 0, RW_PINNED);
    rw_scope_open(w.stack, &interiors, interior, 0, RW_INTERIOR);
    for (rw_word i = 0; i < COUNT; i++) {
        interior[interiors.count++] = &new_cell(&w, i)->value;
        cell *old = new_cell(&w, i);
        old->next = pinned[pins.count++] = new_cell(&w, i);
        old->other = w.roots[0].cell;
        w.roots[0].cell = old;
    }
    for (int round = 0; round < 4; round++) {
        retry(rw_heap_collect(w.heap, round == 2 ? RW_COLLECT_FULL : RW_COLLECT_MINOR, &error));
        const cell *old = w.roots[0].cell;
        for (rw_word i = COUNT; i--; old = old->other) {
            require(*interior[i] == i && !is_young(&w, interior[i]) && old->next->value == i);
            require(i < pins.count ? old->next == pinned[i] : !is_young(&w, old->next));
        }
        pins.count /= 2;
    }
    assert_ok(rw_scope_close(w.stack, &interiors, &error));
    assert_ok(rw_scope_close(w.stack, &pins, &error));
}

START_TEST(allocator_may_refuse_any_call_for_pins)
{
    size_t call = 0;
    do {
        open_world(&w, (rw_heap_options){.limit = (size_t)16 * MIB});
        w.allocator.failing_call = w.allocator.calls + ++call;
        collect_with_rare_roots();
        close_world(&w);
    } while (was_refused(&w));
    ck_assert_uint_gt(call, 7);
}
END_TEST

START_TEST(refused_collection_leaves_nothing_pinned)
{
    enum { COUNT = 20 };
    cell *pinned[COUNT];
    open_world(&w, (rw_heap_options){0});
    rw_scope scope;
    rw_scope_open(w.stack, &scope, pinned, COUNT, RW_PINNED);
    for (rw_word i = 0; i < COUNT; i++)
        pinned[i] = new_cell(&w, i);
    w.allocator.failing_call = w.allocator.calls + 2;
    assert_fails(rw_heap_collect(w.heap, (rw_collection)_i, &error), RW_ERR_MEMORY, "pinned");
    scope.type = RW_REF;
    collect(&w, RW_COLLECT_MINOR);
    for (rw_word i = 0; i < COUNT; i++)
        require(!is_young(&w, pinned[i]) && pinned[i]->value == i);
    close_world(&w);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("gc pins");
    TCase *tests = add_case(suite, "pins");
    tcase_add_loop_test(tests, pinned_object_lives_in_place_until_it_is_unpinned, 0,
                        STRESS_MODES * AGES);
    tcase_add_loop_test(tests, old_object_keeps_track_of_a_pinned_young_one, 0, 4);
    tcase_add_loop_test(tests, refused_collection_leaves_nothing_pinned, 0, COLLECTION_KINDS);
    tcase_add_test(tests, marking_without_memory_finds_an_object_that_was_pinned);
    tcase_add_test(tests, allocator_may_refuse_any_call_for_pins);

    tests = add_case(suite, "room");
    tcase_add_test(tests, nursery_is_reused_around_pinned_objects);
    tcase_add_test(tests, nursery_full_of_pinned_objects_still_allows_allocation);
    tcase_add_test(tests, object_too_wide_for_the_gaps_is_born_old_until_the_pins_go);
    tcase_add_test(tests, old_objects_slide_past_a_pinned_one);
    tcase_add_test(tests, old_space_is_reused_below_a_pinned_object);
    tcase_add_test(tests, heap_that_shrinks_keeps_a_pinned_object_at_its_far_end);
    tcase_add_test(tests, gaps_too_small_for_the_survivors_are_an_error_until_unpinned);

    tests = add_case(suite, "stress");
    tcase_add_loop_test_raise_signal(tests, neighbour_of_a_pinned_object_faults_once_it_has_moved,
                                     SIGSEGV, RW_STRESS_MIXED, STRESS_MODES);
    tcase_add_loop_test_raise_signal(tests, stale_pointer_faults_once_its_object_is_unpinned,
                                     SIGSEGV, 0, AGES);
    tcase_add_loop_test(tests, spaces_come_round_to_pinned_objects_without_gathering_mappings, 0,
                        2);
    tcase_add_test(tests, old_space_does_not_start_inside_a_pinned_object);
    return suite;
}
