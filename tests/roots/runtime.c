/* The root sets of a runtime: globals, references held by code, and all its stacks. */
#include "roots/stack/state.h"
#include "tests/support/fixture.h"

/* Adds up the narrow or plain values that it is shown, which the tests make powers of two. */
static void add_up(void *context, const rw_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        *(rw_word *)context +=
            batch->type == RW_NARROW ? *batch->slots[i].narrow : *batch->slots[i].word;
}

static rw_word sum_of(rw_status (*scan)(rw_runtime *, const rw_visitor *, rw_error *))
{
    rw_word sum = 0;
    assert_ok(scan(fixture.runtime, &(rw_visitor){.visit = add_up, .context = &sum}, &error));
    rw_settle(fixture.runtime);
    return sum;
}

START_TEST(each_root_set_is_listed_once_until_it_is_removed)
{
    rw_word plain[] = {1, 2}, constants[] = {16, 32}, handles[] = {64, 128};
    uint32_t narrow[] = {4, 8};
    rw_globals *globals;
    assert_ok(rw_globals_add(fixture.runtime, plain, 2, RW_REF, &globals, &error));
    assert_ok(rw_globals_add(fixture.runtime, narrow, 2, RW_NARROW, NULL, &error));
    test_function holder = begin_function(&fixture.code, (frame_description){"holder", .size = 16});
    emit_return(&fixture.code);
    rw_code *code = register_body(&holder);
    assert_ok(rw_code_set_roots(fixture.runtime, code, constants, 2, RW_REF, &error));
    assert_fails(rw_code_set_roots(fixture.runtime, code, plain, 1, RW_REF, &error), RW_ERR_USAGE,
                 "holder: ", "already");
    rw_stack *second;
    assert_ok(rw_stack_create(fixture.runtime, &second, &error));
    rw_scope scopes[2];
    rw_scope_open(fixture.stack, &scopes[0], &handles[0], 1, RW_REF);
    rw_scope_open(second, &scopes[1], &handles[1], 1, RW_REF);

    ck_assert_uint_eq(sum_of(rw_scan_globals), 15);
    ck_assert_uint_eq(sum_of(rw_scan_code), 48);
    ck_assert_uint_eq(sum_of(rw_scan), 255);
    rw_globals_remove(fixture.runtime, globals);
    rw_code_unregister(fixture.runtime, code);
    rw_stack_destroy(second);
    ck_assert_uint_eq(sum_of(rw_scan), 12 + 64);
}
END_TEST

START_TEST(one_bad_stack_fails_the_scan_whichever_comes_first)
{
    rw_stack *stacks[] = {fixture.stack, NULL};
    assert_ok(rw_stack_create(fixture.runtime, &stacks[1], &error));
    rw_scope bad;
    rw_scope_open(stacks[_i], &bad, NULL, 0, RW_INT);
    assert_fails(rw_scan(fixture.runtime, &(rw_visitor){.visit = ignore_batch}, &error),
                 RW_ERR_STACK, "scope");
}
END_TEST

START_TEST(range_includes_its_low_end_and_excludes_its_high_end)
{
    rw_word slots[] = {0, 8, 16, 32, 64}, sum = 0;
    assert_ok(rw_globals_add(fixture.runtime, slots, 5, RW_REF, NULL, &error));
    rw_scan_globals(fixture.runtime, &(rw_visitor){add_up, &sum, .low = 16, .high = 64}, NULL);
    ck_assert_uint_eq(sum, 48);
    rw_scan_globals(fixture.runtime, &(rw_visitor){add_up, &sum, .low = 16, .high = 16}, NULL);
    rw_scan_globals(fixture.runtime, &(rw_visitor){add_up, &sum, .low = 64, .high = 16}, NULL);
    ck_assert_uint_eq(sum, 48);
}
END_TEST

static void count_and_clear(void *context, const rw_batch *batch)
{
    *(size_t *)context += batch->count;
    for (size_t i = 0; i < batch->count; i++)
        *batch->slots[i].word = 0;
}

/* Its words are young, old, null, immediates, and ones whose low half alone looks young. */
START_TEST(an_array_of_any_length_gives_just_the_slots_that_refer_to_the_range)
{
    enum { LONGEST = 700 };
    static rw_word slots[LONGEST + 1], expected[LONGEST + 1];
    seed_random(_i);
    open_fixture((tagging)random_below(TAGGINGS));
    fixture.runtime->uses_simd &= random_below(2);
    rw_type type = random_below(2) ? RW_REF : RW_TAGGED;
    size_t length = 1 + random_below(random_below(2) ? LONGEST : 40), young = 0, found = 0;
    for (size_t i = 0; i <= length; i++) {
        uint32_t object = 1 + random_below(8), pick = random_below(6);
        slots[i] = pick == 0                        ? 0
                   : pick == 1 && type == RW_TAGGED ? immediate(object)
                                                    : encode(type, old_address(object), pick);
        slots[i] ^= pick == 2 ? UINT64_C(1) << 32 : 0;
        bool is_young = pick > 2 || (pick == 1 && type == RW_REF);
        is_young &= i < length && object >= 3 && object <= 5;
        expected[i] = is_young ? 0 : slots[i];
        young += is_young;
    }
    assert_ok(rw_globals_add(fixture.runtime, slots, length, type, NULL, &error));
    rw_scan_stats met = {0};
    rw_visitor visitor = {count_and_clear, &found, old_address(3), old_address(5) + 1,
                          .stats = &met};
    assert_ok(rw_scan_globals(fixture.runtime, &visitor, &error));
    ck_assert_mem_eq(slots, expected, (length + 1) * sizeof *slots);
    ck_assert_uint_eq(found, young);
    ck_assert_uint_eq(met.roots_slot, length);
    close_fixture();
}
END_TEST

START_TEST(globals_that_cannot_be_scanned_are_refused)
{
    rw_word slots[2];
    assert_fails(rw_globals_add(fixture.runtime, slots, 1, RW_INT, NULL, &error), RW_ERR_USAGE,
                 "RW_REF");
    assert_fails(rw_globals_add(fixture.runtime, (char *)slots + 4, 1, RW_REF, NULL, &error),
                 RW_ERR_USAGE, "aligned");
    fixture.allocator.failing_call = fixture.allocator.calls + 1;
    assert_fails(rw_globals_add(fixture.runtime, slots, 1, RW_REF, NULL, &error), RW_ERR_MEMORY,
                 "memory");
    ck_assert_uint_eq(sum_of(rw_scan), 0);
}
END_TEST

START_TEST(format_that_contradicts_itself_is_refused)
{
    static const struct {
        rw_format format;
        const char *phrase;
    } cases[] = {
        {{7, 3, 1, ~UINT64_C(7), 0, 0}, "ascend"},
        {{3, 1, 4, ~UINT64_C(7), 0, 0}, "within tag_mask"},
        {{1, 0, 0, 0, 0, 0}, "no address_mask"},
        {{7, 1, 1, UINT64_MAX, 0, 0}, "includes bits"},
        {{.narrow_shift = 17}, "narrow_shift"},
    };
    rw_runtime *runtime;
    assert_fails(
        rw_runtime_create(&(rw_runtime_options){.format = cases[_i].format}, &runtime, &error),
        RW_ERR_USAGE, cases[_i].phrase);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("root sets");
    TCase *tests = add_fixture_case(suite, "sets");
    tcase_add_test(tests, each_root_set_is_listed_once_until_it_is_removed);
    tcase_add_loop_test(tests, one_bad_stack_fails_the_scan_whichever_comes_first, 0, 2);
    tcase_add_test(tests, range_includes_its_low_end_and_excludes_its_high_end);
    tcase_add_test(tests, globals_that_cannot_be_scanned_are_refused);
    tcase_add_loop_test(tests, format_that_contradicts_itself_is_refused, 0, 5);
    add_property(add_case(suite, "arrays"),
                 an_array_of_any_length_gives_just_the_slots_that_refer_to_the_range, 100);
    return suite;
}
