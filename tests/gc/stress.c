/* The stress modes. */
#include "tests/gc/support/world.h"

#include <signal.h>
#include <unistd.h>

static world w;

START_TEST(every_allocation_and_safepoint_collects)
{
    open_world(&w, (rw_heap_options){.stress = (rw_stress)_i});
    for (uint64_t i = 0; i < 100; i++) {
        new_object(&w, &w.vector_class, i % 10 == 9 ? LARGE_LENGTH : (uint32_t)i % 2);
        require(collections(&w) == 2 * i + 1 && w.mutator->cursor == w.mutator->limit);
        assert_ok(rw_heap_stress(w.heap, &error));
        require(collections(&w) == 2 * i + 2);
    }
    close_world(&w);
}
END_TEST

/* A bit for each of 64 collections, set if it was full. */
static uint64_t choices(uint64_t seed)
{
    open_world(&w, (rw_heap_options){.stress = RW_STRESS_MIXED, .seed = seed});
    uint64_t bits = 0;
    for (int i = 0; i < 64; i++) {
        uint64_t before = stats(&w).full_collections;
        new_cell(&w, 0);
        bits = bits << 1 | (stats(&w).full_collections - before);
    }
    close_world(&w);
    return bits;
}

START_TEST(mixed_mode_picks_minor_or_full_by_the_seed)
{
    ck_assert_uint_eq(choices(1), choices(1));
    ck_assert_uint_ne(choices(1), choices(2));
    int full = __builtin_popcountll(choices(0));
    ck_assert(full >= 8 && full <= 32);
}
END_TEST

START_TEST(full_mode_moves_every_object_every_time)
{
    open_world(&w, (rw_heap_options){.stress = RW_STRESS_FULL});
    w.roots[0].cell = new_cell(&w, 7);
    w.roots[1].bytes = new_object(&w, &w.bytes_class, 0);
    w.roots[2].vector = new_object(&w, &w.vector_class, LARGE_LENGTH);
    w.roots[2].vector[LARGE_LENGTH - 1] = w.roots[0].cell;
    for (int round = 0; round < 50; round++) {
        rw_word before[3] = {w.roots[0].word, w.roots[1].word, w.roots[2].word};
        uint64_t moved = stats(&w).objects_moved;
        collect(&w, RW_COLLECT_MINOR);
        for (int i = 0; i < 3; i++)
            require(w.roots[i].word != before[i]);
        require(stats(&w).objects_moved == moved + 3);
        require(w.roots[2].vector[LARGE_LENGTH - 1]->value == 7);
    }
    ck_assert_uint_eq(stats(&w).minor_collections, 0);
    close_world(&w);
}
END_TEST

START_TEST(stale_young_pointer_faults)
{
    open_world(&w, (rw_heap_options){.stress = (rw_stress)_i});
    cell *stale = w.roots[0].cell = new_cell(&w, 0);
    new_cell(&w, 0);
    touch(stale);
}
END_TEST

START_TEST(stale_old_pointer_faults)
{
    open_world(&w, (rw_heap_options){.stress = (rw_stress)_i});
    w.roots[0].cell = new_cell(&w, 0);
    collect(&w, RW_COLLECT_FULL);
    cell *stale = w.roots[0].cell;
    collect(&w, RW_COLLECT_FULL);
    touch(stale);
}
END_TEST

START_TEST(stale_large_pointer_faults)
{
    open_world(&w, (rw_heap_options){.stress = (rw_stress)_i});
    uint8_t *stale = w.roots[0].bytes = new_object(&w, &w.bytes_class, MIB);
    collect(&w, RW_COLLECT_FULL);
    touch(&stale[MIB - 1]);
}
END_TEST

START_TEST(stale_pointer_still_faults_a_thousand_collections_later)
{
    open_world(&w, (rw_heap_options){.stress = (rw_stress)_i});
    uintptr_t stale = (uintptr_t)new_cell(&w, 0);
    for (int i = 0; i < 1000; i++)
        require((uintptr_t)new_cell(&w, 0) != stale);
    touch((void *)stale);
}
END_TEST

/* The kernel reports a bad address without a signal. */
static bool is_readable(int pipe_end, const void *address)
{
    return write(pipe_end, address, 1) == 1;
}

/* Pages are left in two ways, by where they lie in a stride. */
START_TEST(every_page_that_is_left_becomes_unreadable)
{
    int ends[2];
    ck_assert(!pipe(ends));
    open_world(&w, (rw_heap_options){.stress = RW_STRESS_FULL});
    w.roots[0].cell = new_cell(&w, 0);
    for (int i = 0; i < 200; i++) {
        const cell *young = new_cell(&w, 0), *old = w.roots[0].cell;
        require(is_readable(ends[1], young) && is_readable(ends[1], old));
        collect(&w, RW_COLLECT_FULL);
        require(!is_readable(ends[1], young) && !is_readable(ends[1], old));
    }
    close_world(&w);
}
END_TEST

START_TEST(old_space_comes_round_again_without_gathering_mappings)
{
    open_world(&w, (rw_heap_options){.stress = RW_STRESS_FULL, .limit = (size_t)2 * MIB});
    build_list(&w, 0, 10);
    w.roots[1].bytes = new_object(&w, &w.bytes_class, MIB);
    int mappings = count_mappings();
    int laps = 0;
    for (int i = 0; i < 300; i++) {
        rw_word before = w.roots[0].word;
        new_cell(&w, 0);
        laps += w.roots[0].word < before;
    }
    ck_assert_int_eq(laps, 1);
    ck_assert_int_le(count_mappings(), mappings + 4);
    ck_assert_uint_lt(stats(&w).bytes_committed, (size_t)2 * MIB);
    check_list(w.roots[0].cell, 10);
    close_world(&w);
}
END_TEST

START_TEST(nursery_comes_round_again_without_gathering_mappings)
{
    open_world(&w, (rw_heap_options){.stress = RW_STRESS_MIXED, .nursery_size = 1});
    int mappings = count_mappings();
    int laps = 0;
    uintptr_t before = 0;
    for (int i = 0; i < 9000; i++) {
        uintptr_t made = (uintptr_t)new_object(&w, &w.bytes_class, RW_MAX_SMALL_OBJECT - 8);
        laps += made < before;
        before = made;
    }
    ck_assert_int_ge(laps, 1);
    ck_assert_int_le(count_mappings(), mappings + 8);
    close_world(&w);
}
END_TEST

START_TEST(two_heaps_leave_each_other_alone)
{
    static world other;
    open_world(&w, (rw_heap_options){.stress = (rw_stress)_i});
    open_world(&other, (rw_heap_options){.stress = (rw_stress)_i});
    build_list(&other, 0, 20);
    cell *foreign = w.roots[1].cell = other.roots[0].cell;
    build_list(&w, 0, 30);
    collect(&w, RW_COLLECT_FULL);
    ck_assert_ptr_eq(w.roots[1].cell, foreign);
    check_list(foreign, 20);
    collect(&other, RW_COLLECT_FULL);
    close_world(&other);
    check_list(w.roots[0].cell, 30);
    close_world(&w);
}
END_TEST

Suite *test_suite(void)
{
    enum { FIRST = RW_STRESS_MIXED, END = STRESS_MODES };
    Suite *suite = suite_create("gc stress");
    TCase *tests = add_case(suite, "stress");
    tcase_add_loop_test(tests, every_allocation_and_safepoint_collects, FIRST, END);
    tcase_add_test(tests, mixed_mode_picks_minor_or_full_by_the_seed);
    tcase_add_test(tests, full_mode_moves_every_object_every_time);
    tcase_add_test(tests, every_page_that_is_left_becomes_unreadable);
    tcase_add_test(tests, old_space_comes_round_again_without_gathering_mappings);
    tcase_add_test(tests, nursery_comes_round_again_without_gathering_mappings);
    tcase_add_loop_test(tests, two_heaps_leave_each_other_alone, 0, END);

    tests = add_case(suite, "faults");
    tcase_add_loop_test_raise_signal(tests, stale_young_pointer_faults, SIGSEGV, FIRST, END);
    tcase_add_loop_test_raise_signal(tests, stale_old_pointer_faults, SIGSEGV, FIRST, END);
    tcase_add_loop_test_raise_signal(tests, stale_large_pointer_faults, SIGSEGV, FIRST, END);
    tcase_add_loop_test_raise_signal(tests, stale_pointer_still_faults_a_thousand_collections_later,
                                     SIGSEGV, FIRST, END);
    return suite;
}
