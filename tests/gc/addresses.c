/* Roots that are not plain references: ambiguous words, interior pointers and weak handles. */
#include "tests/gc/support/heap_fixture.h"
#include "tests/support/function.h"

#include <string.h>

static heap_fixture f;
static rw_word word;

static void open_with_word(rw_stress stress, rw_type type)
{
    open_heap(&f, (rw_heap_options){.stress = stress, .nursery_size = (size_t)64 * KIB});
    assert_ok(rw_globals_add(f.runtime, &word, 1, type, NULL, &error));
}

/* Each case of a loop test takes one age in one mode. */
enum { CASES = AGES * STRESS_MODES };

START_TEST(ambiguous_word_at_into_or_just_past_an_object_pins_it)
{
    open_with_word((rw_stress)(_i / AGES), RW_AMBIGUOUS);
    for (int place = 0; place < 5; place++) {
        cell **vector = make_vector(&f, (age)(_i % AGES));
        ptrdiff_t size = (ptrdiff_t)(rw_object_length(vector) * sizeof(rw_word));
        const ptrdiff_t offsets[] = {RW_HEADER_OFFSET, 0, 13, size - 1, size};
        rw_word written = word = (rw_word)((char *)vector + offsets[place]);
        rw_handle weak = new_handle(&f, RW_HANDLE_WEAK, vector);
        f.roots[0].vector = NULL;
        for (int round = 0; round < 4; round++) {
            collect(&f, (rw_collection)((place + round) % COLLECTION_KINDS));
            require(word == written && *weak.slot == (rw_word)vector && vector[0]->value == 7);
        }
        word = 0;
        collect(&f, RW_COLLECT_FULL);
        require(!*weak.slot && stats(&f).bytes_used == 0);
    }
    close_heap(&f);
}
END_TEST

START_TEST(ambiguous_word_at_nothing_keeps_nothing)
{
    open_with_word(RW_STRESS_OFF, RW_AMBIGUOUS);
    rw_mutator *mutators[2] = {f.mutator};
    assert_ok(rw_mutator_create(f.heap, &mutators[1], &error));
    for (int place = 0; place < 6; place++) {
        rw_word stale = (rw_word)make_vector(&f, OLD);
        f.roots[0].vector = NULL;
        collect(&f, RW_COLLECT_FULL);
        /* The first buffer ends in a gap, and the second in free space. */
        for (int i = 2; i--;)
            require(rw_allocate(mutators[i], &f.cell_class, 0, &error));
        const rw_word words[] = {mutators[1]->cursor + 8,
                                 mutators[1]->limit - 1,
                                 mutators[0]->cursor + 8,
                                 stale,
                                 1,
                                 UINTPTR_MAX};
        word = words[place];
        collect(&f, (rw_collection)_i);
        require(stats(&f).bytes_used == 0);
        word = 0;
    }
    close_heap(&f);
}
END_TEST

START_TEST(ambiguous_word_may_be_a_boxed_reference)
{
    const uint64_t tag = UINT64_C(0xffff) << 48;
    open_heap_with_format(&f, (rw_heap_options){0}, (rw_format){tag, tag, tag, ~tag, 0, 0});
    assert_ok(rw_globals_add(f.runtime, &word, 1, RW_AMBIGUOUS, NULL, &error));
    cell **vector = make_vector(&f, YOUNG);
    word = (rw_word)vector | tag;
    collect(&f, (rw_collection)_i);
    ck_assert_ptr_eq(f.roots[0].vector, vector);
    close_heap(&f);
}
END_TEST

START_TEST(interior_root_keeps_its_object_and_moves_with_it)
{
    open_with_word((rw_stress)(_i / AGES), RW_INTERIOR);
    bool stays = _i == LARGE;
    for (int place = 0; place < 6; place++) {
        cell **vector = make_vector(&f, (age)(_i % AGES));
        const size_t offsets[] = {0, 13, rw_object_length(vector) * sizeof(rw_word)};
        word = (rw_word)vector + offsets[place / 2];
        f.roots[0].vector = NULL;
        if (place % 2)
            collect(&f, RW_COLLECT_MINOR);
        collect(&f, RW_COLLECT_FULL);
        cell **moved = (cell **)(word - offsets[place / 2]);
        require((moved == vector) == stays && moved[0]->value == 7);
        require(stats(&f).bytes_used == offsets[2] + sizeof(rw_word) + CELL_SIZE);
        word = (rw_word)&word;
        collect(&f, RW_COLLECT_FULL);
        require(word == (rw_word)&word && stats(&f).bytes_used == 0);
    }
    close_heap(&f);
}
END_TEST

START_TEST(weak_handle_follows_its_object_and_is_cleared_when_that_dies)
{
    open_heap(&f, (rw_heap_options){.stress = (rw_stress)(_i / AGES)});
    rw_handle weak = new_handle(&f, RW_HANDLE_WEAK, make_vector(&f, (age)(_i % AGES)));
    rw_handle foreign = new_handle(&f, RW_HANDLE_WEAK, &word);
    for (rw_collection kind = RW_COLLECT_MINOR; kind <= RW_COLLECT_FULL; kind++) {
        rw_handle young = new_handle(&f, RW_HANDLE_WEAK, new_cell(&f, 0));
        collect(&f, kind);
        ck_assert(*weak.slot == f.roots[0].word && !*young.slot);
    }
    f.roots[0].vector = NULL;
    collect(&f, RW_COLLECT_FULL);
    ck_assert(!*weak.slot && *foreign.slot == (rw_word)&word);
    close_heap(&f);
}
END_TEST

/* C code that knows nothing of roots. It has one pointer to a tree while it builds the other. */
static cell *build_tree(int depth)
{
    if (!depth)
        return new_cell(&f, 1);
    cell *left = build_tree(depth - 1), *right = build_tree(depth - 1);
    cell *tree = new_cell(&f, 1);
    tree->next = left;
    tree->other = right;
    return tree;
}

static rw_word sum_tree(const cell *tree)
{
    return tree ? tree->value + sum_tree(tree->next) + sum_tree(tree->other) : 0;
}

/* Optimised, this keeps only a pointer into the bytes and one past their end. */
static __attribute__((noinline)) rw_word sum_while_allocating(uint32_t length, int depth)
{
    uint8_t *bytes = memset(new_object(&f, &f.bytes_class, length), 3, length);
    rw_word sum = 0;
    for (const uint8_t *at = bytes, *end = bytes + length; at < end; at++)
        sum += sum_tree(build_tree(depth)) * *at;
    return sum;
}

static void run_plain_c(void *depth)
{
    word = sum_while_allocating(16, *(int *)depth);
}

START_TEST(plain_c_code_keeps_its_objects_while_precise_roots_move)
{
    open_heap(&f, (rw_heap_options){.stress = (rw_stress)_i, .nursery_size = (size_t)64 * KIB});
    int depth = _i == RW_STRESS_OFF ? 13 : 4;
    build_list(&f, 0, 100);
    uint64_t moved = stats(&f).objects_moved;
    rw_call_conservative(f.stack, must_run(run_plain_c), &depth);
    ck_assert_uint_eq(word, (((rw_word)2 << depth) - 1) * 16 * 3);
    ck_assert_uint_gt(stats(&f).scan.roots_pinned, 0);
    ck_assert_uint_gt(stats(&f).objects_moved, moved + 100);
    check_list(f.roots[0].cell, 100);
    collect(&f, RW_COLLECT_FULL);
    ck_assert_uint_eq(stats(&f).bytes_used, (size_t)100 * CELL_SIZE);
    close_heap(&f);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("gc addresses");
    TCase *tests = add_case(suite, "ambiguous");
    tcase_add_loop_test(tests, ambiguous_word_at_into_or_just_past_an_object_pins_it, 0, CASES);
    tcase_add_loop_test(tests, ambiguous_word_at_nothing_keeps_nothing, 0, COLLECTION_KINDS);
    tcase_add_loop_test(tests, ambiguous_word_may_be_a_boxed_reference, 0, COLLECTION_KINDS);
    tcase_add_loop_test(tests, plain_c_code_keeps_its_objects_while_precise_roots_move, 0,
                        STRESS_MODES);

    tests = add_case(suite, "precise");
    tcase_add_loop_test(tests, interior_root_keeps_its_object_and_moves_with_it, 0, CASES);
    tcase_add_loop_test(tests, weak_handle_follows_its_object_and_is_cleared_when_that_dies, 0,
                        CASES);
    return suite;
}
