/* The collector of tiny_host.c, in a host that has copied it and has more types of root. */
int example_main(void);
#define main example_main
#include "examples/tiny_host.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

#define error shared_error
#include "tests/support/support.h"
#undef error

enum { REFERENCE_TAG = 1, IMMEDIATE = 42, VALUE = 7 };

/* Returns a cell, in a runtime that has tagged and narrow references. */
static cell *start_with_a_cell(void)
{
    rw_format format = {.tag_mask = REFERENCE_TAG,
                        .tag_min = REFERENCE_TAG,
                        .tag_max = REFERENCE_TAG,
                        .address_mask = ~(rw_word)REFERENCE_TAG,
                        .narrow_base = (uintptr_t)spaces - sizeof(cell)};
    check(rw_runtime_create(&(rw_runtime_options){.format = format}, &runtime, &error));
    check(rw_stack_create(runtime, &stack, &error));
    cell *made = cons(NULL);
    made->value = VALUE;
    return made;
}

static void collect_with(void *slots, size_t count, rw_type type)
{
    rw_scope scope;
    rw_scope_open(stack, &scope, slots, count, type);
    collect();
    check(rw_scope_close(stack, &scope, &error));
    rw_runtime_destroy(runtime);
    ck_assert_uint_eq(moves, 1);
    ck_assert_int_eq(space[0].value, VALUE);
}

START_TEST(tagged_root_keeps_its_tag_and_an_immediate_is_left_alone)
{
    rw_word slots[] = {(rw_word)start_with_a_cell() + REFERENCE_TAG, IMMEDIATE};
    collect_with(slots, 2, RW_TAGGED);
    ck_assert_uint_eq(slots[0], (rw_word)space + REFERENCE_TAG);
    ck_assert_uint_eq(slots[1], IMMEDIATE);
}
END_TEST

static uint32_t narrow(const cell *wide)
{
    return (uint32_t)((uintptr_t)wide - (uintptr_t)spaces + sizeof(cell));
}

START_TEST(narrow_root_moves_and_its_neighbour_is_left_alone)
{
    uint32_t slots[] = {narrow(start_with_a_cell()), IMMEDIATE};
    collect_with(slots, 1, RW_NARROW);
    ck_assert_uint_eq(slots[0], narrow(space));
    ck_assert_uint_eq(slots[1], IMMEDIATE);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tiny_host.c");
    TCase *tests = add_case(suite, "tiny_host");
    tcase_add_test(tests, tagged_root_keeps_its_tag_and_an_immediate_is_left_alone);
    tcase_add_test(tests, narrow_root_moves_and_its_neighbour_is_left_alone);
    return suite;
}
