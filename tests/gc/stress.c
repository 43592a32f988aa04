/* The stress modes. */
#include "tests/gc/support/heap_fixture.h"

#include <signal.h>
#include <unistd.h>

static heap_fixture f;

START_TEST(every_allocation_and_safepoint_collects)
{
    open_heap(&f, (rw_heap_options){.stress = (rw_stress)_i});
    for (uint64_t i = 0; i < 100; i++) {
        new_object(&f, &f.vector_class, i % 10 == 9 ? LARGE_LENGTH : (uint32_t)i % 2);
        require(collections(&f) == 2 * i + 1 && f.mutator->cursor == f.mutator->limit);
        assert_ok(rw_heap_stress(f.heap, &error));
        require(collections(&f) == 2 * i + 2);
    }
    close_heap(&f);
}
END_TEST

/* A bit for each of 64 collections, set if it was full. */
static uint64_t choices(uint64_t seed)
{
    open_heap(&f, (rw_heap_options){.stress = RW_STRESS_MIXED, .seed = seed});
    uint64_t bits = 0;
    for (int i = 0; i < 64; i++) {
        uint64_t before = stats(&f).full_collections;
        new_cell(&f, 0);
        bits = bits << 1 | (stats(&f).full_collections - before);
    }
    close_heap(&f);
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
    open_heap(&f, (rw_heap_options){.stress = RW_STRESS_FULL});
    f.roots[0].cell = new_cell(&f, 7);
    f.roots[1].bytes = new_object(&f, &f.bytes_class, 0);
    f.roots[2].vector = new_object(&f, &f.vector_class, LARGE_LENGTH);
    f.roots[2].vector[LARGE_LENGTH - 1] = f.roots[0].cell;
    for (int round = 0; round < 50; round++) {
        rw_word before[3] = {f.roots[0].word, f.roots[1].word, f.roots[2].word};
        uint64_t moved = stats(&f).objects_moved;
        collect(&f, RW_COLLECT_MINOR);
        for (int i = 0; i < 3; i++)
            require(f.roots[i].word != before[i]);
        require(stats(&f).objects_moved == moved + 3);
        require(f.roots[2].vector[LARGE_LENGTH - 1]->value == 7);
    }
    ck_assert_uint_eq(stats(&f).minor_collections, 0);
    close_heap(&f);
}
END_TEST

START_TEST(stale_young_pointer_faults)
{
    open_heap(&f, (rw_heap_options){.stress = (rw_stress)_i});
    cell *stale = f.roots[0].cell = new_cell(&f, 0);
    new_cell(&f, 0);
    touch(stale);
}
END_TEST

START_TEST(stale_old_pointer_faults)
{
    open_heap(&f, (rw_heap_options){.stress = (rw_stress)_i});
    f.roots[0].cell = new_cell(&f, 0);
    collect(&f, RW_COLLECT_FULL);
    cell *stale = f.roots[0].cell;
    collect(&f, RW_COLLECT_FULL);
    touch(stale);
}
END_TEST

START_TEST(stale_large_pointer_faults)
{
    open_heap(&f, (rw_heap_options){.stress = (rw_stress)_i});
    uint8_t *stale = f.roots[0].bytes = new_object(&f, &f.bytes_class, MIB);
    collect(&f, RW_COLLECT_FULL);
    touch(&stale[MIB - 1]);
}
END_TEST

START_TEST(stale_pointer_still_faults_a_thousand_collections_later)
{
    open_heap(&f, (rw_heap_options){.stress = (rw_stress)_i});
    uintptr_t stale = (uintptr_t)new_cell(&f, 0);
    for (int i = 0; i < 1000; i++)
        require((uintptr_t)new_cell(&f, 0) != stale);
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
    open_heap(&f, (rw_heap_options){.stress = RW_STRESS_FULL});
    f.roots[0].cell = new_cell(&f, 0);
    for (int i = 0; i < 200; i++) {
        const cell *young = new_cell(&f, 0), *old = f.roots[0].cell;
        require(is_readable(ends[1], young) && is_readable(ends[1], old));
        collect(&f, RW_COLLECT_FULL);
        require(!is_readable(ends[1], young) && !is_readable(ends[1], old));
    }
    close_heap(&f);
}
END_TEST

START_TEST(old_space_comes_round_again_without_gathering_mappings)
{
    open_heap(&f, (rw_heap_options){.stress = RW_STRESS_FULL, .limit = (size_t)2 * MIB});
    build_list(&f, 0, 10);
    f.roots[1].bytes = new_object(&f, &f.bytes_class, MIB);
    int mappings = count_mappings();
    int laps = 0;
    for (int i = 0; i < 300; i++) {
        rw_word before = f.roots[0].word;
        new_cell(&f, 0);
        laps += f.roots[0].word < before;
    }
    ck_assert_int_eq(laps, 1);
    ck_assert_int_le(count_mappings(), mappings + 4);
    ck_assert_uint_lt(stats(&f).bytes_committed, (size_t)2 * MIB);
    check_list(f.roots[0].cell, 10);
    close_heap(&f);
}
END_TEST

START_TEST(nursery_comes_round_again_without_gathering_mappings)
{
    open_heap(&f, (rw_heap_options){.stress = RW_STRESS_MIXED, .nursery_size = 1});
    int mappings = count_mappings();
    int laps = 0;
    uintptr_t before = 0;
    for (int i = 0; i < 9000; i++) {
        uintptr_t made = (uintptr_t)new_object(&f, &f.bytes_class, RW_MAX_SMALL_OBJECT - 8);
        laps += made < before;
        before = made;
    }
    ck_assert_int_ge(laps, 1);
    ck_assert_int_le(count_mappings(), mappings + 8);
    close_heap(&f);
}
END_TEST

START_TEST(two_heaps_leave_each_other_alone)
{
    static heap_fixture other;
    open_heap(&f, (rw_heap_options){.stress = (rw_stress)_i});
    open_heap(&other, (rw_heap_options){.stress = (rw_stress)_i});
    build_list(&other, 0, 20);
    cell *foreign = f.roots[1].cell = other.roots[0].cell;
    build_list(&f, 0, 30);
    collect(&f, RW_COLLECT_FULL);
    ck_assert_ptr_eq(f.roots[1].cell, foreign);
    check_list(foreign, 20);
    collect(&other, RW_COLLECT_FULL);
    close_heap(&other);
    check_list(f.roots[0].cell, 30);
    close_heap(&f);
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
