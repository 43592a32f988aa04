/* Pinned objects stay where they are, and the rest of the heap goes on around them. */
#include "tests/gc/support/heap_fixture.h"

#include <signal.h>

enum { NURSERY_SIZE = 256 * KIB, PIECE = 16 * KIB };

static heap_fixture f;

START_TEST(pinned_object_lives_in_place_until_it_is_unpinned)
{
    rw_stress stress = (rw_stress)(_i / AGES);
    age of = (age)(_i % AGES);
    open_heap(&f, (rw_heap_options){.stress = stress});
    cell **pinned = make_vector(&f, of);
    rw_handle handle = new_handle(&f, RW_HANDLE_PINNED, pinned);
    f.roots[0].vector = NULL;
    for (int round = 0; round < 20; round++) {
        cell *young = new_cell(&f, (rw_word)round);
        store(&f, pinned, &pinned[1], young);
        collect(&f, round % 3 == 2 ? RW_COLLECT_FULL : RW_COLLECT_MINOR);
        require(*handle.slot == (rw_word)pinned && pinned[0]->value == 7);
        require(pinned[1] != young && pinned[1]->value == (rw_word)round);
    }
    f.roots[0].vector = pinned;
    free_handle(&f, handle);
    pinned[0] = NULL;
    collect(&f, RW_COLLECT_FULL);
    ck_assert((f.roots[0].vector == pinned) == (of == LARGE && !stress));
    ck_assert_uint_eq(f.roots[0].vector[1]->value, 19);
    f.roots[0].vector = NULL;
    collect(&f, RW_COLLECT_FULL);
    ck_assert_uint_eq(stats(&f).bytes_used, 0);
    close_heap(&f);
}
END_TEST

START_TEST(old_object_keeps_track_of_a_pinned_young_one)
{
    open_heap(&f, (rw_heap_options){0});
    uint32_t length = _i % 2 ? LARGE_LENGTH : 3;
    f.roots[0].vector = new_object(&f, &f.vector_class, length);
    cell *pinned = f.roots[0].vector[length - 1] = new_cell(&f, 7);
    rw_handle handle = new_handle(&f, RW_HANDLE_PINNED, pinned);
    for (int round = 0; round < 10; round++)
        collect(&f, _i / 2 && round % 9 == 0 ? RW_COLLECT_FULL : RW_COLLECT_MINOR);
    ck_assert(f.roots[0].vector[length - 1] == pinned && is_young(&f, pinned));
    free_handle(&f, handle);
    collect(&f, RW_COLLECT_MINOR);
    ck_assert(!is_young(&f, f.roots[0].vector[length - 1]));
    ck_assert_uint_eq(f.roots[0].vector[length - 1]->value, 7);
    ck_assert_uint_eq(stats(&f).full_collections, _i / 2 ? 2 : 0);
    close_heap(&f);
}
END_TEST

START_TEST(nursery_is_reused_around_pinned_objects)
{
    enum { COUNT = 64 };
    const cell *pinned[COUNT];
    open_heap(&f, (rw_heap_options){.nursery_size = NURSERY_SIZE});
    for (rw_word i = 0; i < COUNT; i++) {
        new_object(&f, &f.bytes_class, NURSERY_SIZE / COUNT - CELL_SIZE - sizeof(rw_word));
        pinned[i] = new_cell(&f, i);
        new_handle(&f, RW_HANDLE_PINNED, pinned[i]);
    }
    for (int i = 0; i < 10 * (NURSERY_SIZE / CELL_SIZE - COUNT); i++)
        require(is_young(&f, new_cell(&f, 0)));
    ck_assert_uint_eq(collections(&f), 10);
    for (rw_word i = 0; i < COUNT; i++)
        require(pinned[i]->value == i);
    close_heap(&f);
}
END_TEST

START_TEST(nursery_full_of_pinned_objects_still_allows_allocation)
{
    open_heap(&f, (rw_heap_options){.nursery_size = NURSERY_SIZE});
    for (int i = 0; i < NURSERY_SIZE / PIECE; i++)
        new_handle(&f, RW_HANDLE_PINNED, new_object(&f, &f.bytes_class, PIECE - sizeof(rw_word)));
    build_list(&f, 0, 2 * NURSERY_SIZE / CELL_SIZE);
    check_list(f.roots[0].cell, 2 * NURSERY_SIZE / CELL_SIZE);
    ck_assert_uint_le(collections(&f), 5);
    close_heap(&f);
}
END_TEST

START_TEST(object_too_wide_for_the_gaps_is_born_old_until_the_pins_go)
{
    enum { COUNT = 64, GAP = NURSERY_SIZE / COUNT - CELL_SIZE };
    rw_handle pins[COUNT];
    open_heap(&f, (rw_heap_options){.nursery_size = NURSERY_SIZE});
    for (int i = 0; i < COUNT; i++) {
        new_object(&f, &f.bytes_class, GAP - sizeof(rw_word));
        assert_ok(rw_handle_create(f.runtime, RW_HANDLE_PINNED, (uintptr_t)new_cell(&f, 0),
                                   &pins[i], &error));
    }
    collect(&f, RW_COLLECT_MINOR);
    for (int i = 0; i < 2; i++)
        require(!is_young(&f, new_object(&f, &f.bytes_class, GAP)));
    require(is_young(&f, new_cell(&f, 0)));
    for (int i = 0; i < COUNT; i++)
        assert_ok(rw_handle_destroy(f.runtime, pins[i], &error));
    collect(&f, RW_COLLECT_MINOR);
    require(is_young(&f, new_object(&f, &f.bytes_class, GAP)));
    close_heap(&f);
}
END_TEST

START_TEST(old_objects_slide_past_a_pinned_one)
{
    cell *before[4];
    open_heap(&f, (rw_heap_options){0});
    for (int i = 0; i < 4; i++) {
        f.roots[i].cell = new_cell(&f, (rw_word)i);
        collect(&f, RW_COLLECT_MINOR);
        before[i] = f.roots[i].cell;
    }
    new_handle(&f, RW_HANDLE_PINNED, before[1]);
    f.roots[0].cell = NULL;
    collect(&f, RW_COLLECT_FULL);
    ck_assert(f.roots[1].cell == before[1]);
    ck_assert(f.roots[2].cell == before[0] && before[0]->value == 2);
    ck_assert(f.roots[3].cell == before[2] && before[2]->value == 3);
    collect(&f, RW_COLLECT_FULL);
    ck_assert_uint_eq(stats(&f).objects_moved, 4 + 2);
    close_heap(&f);
}
END_TEST

/* Sixty times the limit is promoted, and the newest of it is always pinned. */
START_TEST(old_space_is_reused_below_a_pinned_object)
{
    open_heap(&f, (rw_heap_options){.limit = MIB, .nursery_size = NURSERY_SIZE});
    rw_handle handle = new_handle(&f, RW_HANDLE_PINNED, NULL);
    for (rw_word i = 0; i < 60 * MIB / PIECE; i++) {
        f.roots[0].bytes = new_object(&f, &f.bytes_class, PIECE);
        f.roots[1].cell = new_cell(&f, i);
        collect(&f, RW_COLLECT_MINOR);
        require(!i || ((cell *)*handle.slot)->value == i - 1);
        *handle.slot = f.roots[1].word;
    }
    ck_assert_uint_lt(stats(&f).full_collections, 120);
    close_heap(&f);
}
END_TEST

START_TEST(heap_that_shrinks_keeps_a_pinned_object_at_its_far_end)
{
    open_heap(&f, (rw_heap_options){.nursery_size = NURSERY_SIZE});
    build_list(&f, 0, 16 * MIB / CELL_SIZE);
    f.roots[1].cell = new_cell(&f, 7);
    collect(&f, RW_COLLECT_FULL);
    const cell *pinned = f.roots[1].cell;
    new_handle(&f, RW_HANDLE_PINNED, pinned);
    f.roots[0].cell = NULL;
    collect(&f, RW_COLLECT_FULL);
    ck_assert_uint_eq(pinned->value, 7);
    close_heap(&f);
}
END_TEST

START_TEST(gaps_too_small_for_the_survivors_are_an_error_until_unpinned)
{
    enum { COUNT = 48 };
    rw_handle handles[COUNT];
    open_heap(&f, (rw_heap_options){.limit = MIB});
    f.roots[0].vector = new_object(&f, &f.vector_class, 2 * COUNT);
    for (int i = 0; i < 2 * COUNT; i++) {
        cell *made = i % 2 ? new_cell(&f, 0) : new_object(&f, &f.bytes_class, PIECE);
        store(&f, f.roots[0].vector, &f.roots[0].vector[i], made);
    }
    collect(&f, RW_COLLECT_FULL);
    for (size_t i = 0; i < COUNT; i++) {
        handles[i] = new_handle(&f, RW_HANDLE_PINNED, f.roots[0].vector[2 * i + 1]);
        f.roots[0].vector[2 * i] = NULL;
    }
    collect(&f, RW_COLLECT_FULL);
    for (int i = 0; i < 30; i++) {
        cell *wider = new_object(&f, &f.bytes_class, PIECE / 2 * 3);
        store(&f, f.roots[0].vector, &f.roots[0].vector[i], wider);
    }
    cell *young = f.roots[0].vector[0];
    assert_fails(rw_heap_collect(f.heap, RW_COLLECT_MINOR, &error), RW_ERR_HEAP_FULL, "unpin");
    ck_assert_ptr_eq(f.roots[0].vector[0], young);
    for (int i = 0; i < COUNT; i++)
        free_handle(&f, handles[i]);
    collect(&f, RW_COLLECT_MINOR);
    ck_assert(!is_young(&f, f.roots[0].vector[0]));
    ck_assert_uint_eq(rw_object_length(f.roots[0].vector[0]), (size_t)PIECE / 2 * 3);
    close_heap(&f);
}
END_TEST

START_TEST(neighbour_of_a_pinned_object_faults_once_it_has_moved)
{
    open_heap(&f, (rw_heap_options){.stress = (rw_stress)_i});
    f.roots[0].cell = new_cell(&f, 7);
    f.roots[1].bytes = new_object(&f, &f.bytes_class, MIB);
    collect(&f, RW_COLLECT_FULL);
    const uint8_t *stale = f.roots[1].bytes;
    new_handle(&f, RW_HANDLE_PINNED, f.roots[0].cell);
    collect(&f, RW_COLLECT_FULL);
    touch(&stale[MIB / 2]);
}
END_TEST

START_TEST(stale_pointer_faults_once_its_object_is_unpinned)
{
    open_heap(&f, (rw_heap_options){.stress = RW_STRESS_MIXED});
    cell **stale = make_vector(&f, (age)_i);
    rw_handle handle = new_handle(&f, RW_HANDLE_PINNED, stale);
    build_list(&f, 1, 20);
    free_handle(&f, handle);
    collect(&f, RW_COLLECT_FULL);
    touch(stale);
}
END_TEST

/* Each space laps objects that stay pinned, while others are pinned for a few collections each. */
START_TEST(spaces_come_round_to_pinned_objects_without_gathering_mappings)
{
    enum { BRIEF = 4 };
    bool is_old = _i;
    open_heap(&f, (rw_heap_options){.stress = is_old ? RW_STRESS_FULL : RW_STRESS_MIXED,
                                    .limit = (size_t)4 * MIB});
    cell **lasting[2];
    rw_handle brief[BRIEF];
    for (int i = 0; i < 2; i++) {
        lasting[i] = make_vector(&f, is_old ? OLD : YOUNG);
        new_handle(&f, RW_HANDLE_PINNED, lasting[i]);
    }
    for (int i = 0; i < BRIEF; i++)
        brief[i] = new_handle(&f, RW_HANDLE_PINNED, NULL);
    f.roots[1].bytes = new_object(&f, &f.bytes_class, is_old ? MIB : 0);
    int mappings = count_mappings(), laps = 0;
    uintptr_t before = 0;
    for (int i = 0; i < (is_old ? 300 : 9000); i++) {
        uint8_t *made = new_object(&f, &f.bytes_class, RW_MAX_SMALL_OBJECT - 8);
        uintptr_t now = is_old ? f.roots[1].word : (uintptr_t)made;
        laps += now < before;
        before = now;
        *brief[i % BRIEF].slot = is_old ? f.roots[2].word : (uintptr_t)made;
        f.roots[2].bytes = made;
        if (is_old)
            collect(&f, RW_COLLECT_FULL);
        require(lasting[0][0]->value == 7 && lasting[1][0]->value == 7);
    }
    ck_assert_int_ge(laps, 1);
    ck_assert_int_le(count_mappings(), mappings + 2 * BRIEF + 8);
    close_heap(&f);
}
END_TEST

/* The old space comes back a page at a time, to a pinned object that begins within one. */
START_TEST(old_space_does_not_start_inside_a_pinned_object)
{
    open_heap(&f, (rw_heap_options){.stress = RW_STRESS_FULL});
    f.roots[0].cell = new_cell(&f, 7);
    collect(&f, RW_COLLECT_FULL);
    cell **pinned = new_object(&f, &f.vector_class, 4 * LARGE_LENGTH);
    new_handle(&f, RW_HANDLE_PINNED, pinned);
    f.roots[1].bytes = new_object(&f, &f.bytes_class, MIB);
    while (f.roots[0].word - (rw_word)pinned < (size_t)254 * MIB)
        collect(&f, RW_COLLECT_FULL);
    f.roots[1].bytes = NULL;
    for (int i = 0; i < 600; i++)
        collect(&f, RW_COLLECT_FULL);
    ck_assert_uint_lt(f.roots[0].word - (rw_word)pinned, (size_t)128 * MIB);
    for (int i = 0; i < 4 * LARGE_LENGTH; i++)
        require(!pinned[i]);
    ck_assert_uint_eq(f.roots[0].cell->value, 7);
    close_heap(&f);
}
END_TEST

START_TEST(marking_without_memory_finds_an_object_that_was_pinned)
{
    enum { LENGTH = 2000 };
    open_heap(&f, (rw_heap_options){0});
    f.roots[0].vector = new_object(&f, &f.vector_class, LENGTH);
    fill_vector(&f, 0);
    build_list(&f, 1, 10);
    f.roots[0].vector[LENGTH - 1] = f.roots[1].cell;
    rw_handle handle = new_handle(&f, RW_HANDLE_PINNED, f.roots[1].cell);
    f.roots[1].cell = NULL;
    collect(&f, RW_COLLECT_MINOR);
    free_handle(&f, handle);
    size_t live = stats(&f).bytes_used;
    refuse_next(&f);
    collect(&f, RW_COLLECT_FULL);
    ck_assert(was_refused(&f));
    ck_assert_uint_eq(stats(&f).bytes_used, live);
    check_list(f.roots[0].vector[LENGTH - 1], 10);
    close_heap(&f);
}
END_TEST

/* Enough of each to outgrow the collector's lists. */
static void collect_with_rare_roots(void)
{
    enum { COUNT = 600 };
    static cell *pinned[COUNT];
    static rw_word *interior[COUNT];
    rw_scope pins, interiors;
    rw_scope_open(f.stack, &pins, pinned, 0, RW_PINNED);
    rw_scope_open(f.stack, &interiors, interior, 0, RW_INTERIOR);
    for (rw_word i = 0; i < COUNT; i++) {
        interior[interiors.count++] = &new_cell(&f, i)->value;
        cell *old = new_cell(&f, i);
        old->next = pinned[pins.count++] = new_cell(&f, i);
        old->other = f.roots[0].cell;
        f.roots[0].cell = old;
    }
    for (int round = 0; round < 4; round++) {
        retry(rw_heap_collect(f.heap, round == 2 ? RW_COLLECT_FULL : RW_COLLECT_MINOR, &error));
        const cell *old = f.roots[0].cell;
        for (rw_word i = COUNT; i--; old = old->other) {
            require(*interior[i] == i && !is_young(&f, interior[i]) && old->next->value == i);
            require(i < pins.count ? old->next == pinned[i] : !is_young(&f, old->next));
        }
        pins.count /= 2;
    }
    assert_ok(rw_scope_close(f.stack, &interiors, &error));
    assert_ok(rw_scope_close(f.stack, &pins, &error));
}

START_TEST(allocator_may_refuse_any_call_for_pins)
{
    size_t call = 0;
    do {
        open_heap(&f, (rw_heap_options){.limit = (size_t)16 * MIB});
        f.allocator.failing_call = f.allocator.calls + ++call;
        collect_with_rare_roots();
        close_heap(&f);
    } while (was_refused(&f));
    ck_assert_uint_gt(call, 7);
}
END_TEST

START_TEST(refused_collection_leaves_nothing_pinned)
{
    enum { COUNT = 20 };
    cell *pinned[COUNT];
    open_heap(&f, (rw_heap_options){0});
    rw_scope scope;
    rw_scope_open(f.stack, &scope, pinned, COUNT, RW_PINNED);
    for (rw_word i = 0; i < COUNT; i++)
        pinned[i] = new_cell(&f, i);
    f.allocator.failing_call = f.allocator.calls + 2;
    assert_fails(rw_heap_collect(f.heap, (rw_collection)_i, &error), RW_ERR_MEMORY, "pinned");
    scope.type = RW_REF;
    collect(&f, RW_COLLECT_MINOR);
    for (rw_word i = 0; i < COUNT; i++)
        require(!is_young(&f, pinned[i]) && pinned[i]->value == i);
    close_heap(&f);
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
