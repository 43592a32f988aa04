/* Bytecode liveness on small programs: which slots are roots, and what is refused. */
#include "tests/stackmaps/liveness/support/bytecode.h"

START_TEST(arguments_are_roots_of_their_own_type_until_their_last_use)
{
    fall_through_to(2);
    for (uint32_t slot = 0; slot < 6; slot++)
        add(1, USE, slot, 0);
    assert_ok(compute());
    for (uint32_t position = 0; position < 2; position++) {
        assert_roots(position, RW_REF, 0x1);
        assert_roots(position, RW_TAGGED, 0x2);
        assert_roots(position, RW_NARROW, 0x4);
    }
    ck_assert_uint_eq(live_at(2).word_count, 0);
    ck_assert_ptr_null(live_at(2).bitmaps[RW_REF]);
}
END_TEST

START_TEST(consumed_slot_is_a_root_only_if_needed_again)
{
    fall_through_to(2);
    add(0, CONSUME, 0, 0);
    add(2, CONSUME, 0, 0);
    assert_ok(compute());
    assert_roots(0, RW_REF, 0x1);
    assert_roots(1, RW_REF, 0x1);
    assert_roots(2, RW_REF, 0);
}
END_TEST

START_TEST(result_is_not_a_root_of_the_call_that_writes_it)
{
    fall_through_to(1);
    add(0, CONSUME, 0, 0);
    add(0, DEFINE, 0, RW_REF);
    add(1, USE, 0, 0);
    assert_ok(compute());
    assert_roots(0, RW_REF, 0);
    assert_roots(1, RW_REF, 0x1);
}
END_TEST

START_TEST(handler_sees_slots_as_they_were_before_the_writes)
{
    add(0, DEFINE, 0, RW_TAGGED);
    add(0, GO, 1, 0);
    add(0, HANDLE, 2, 0);
    add(1, USE, 0, 0);
    add(2, USE, 0, 0);
    assert_ok(compute());
    assert_roots(0, RW_REF, 0x1);
    assert_roots(0, RW_TAGGED, 0);
    assert_roots(1, RW_TAGGED, 0x1);
    assert_roots(2, RW_REF, 0x1);
}
END_TEST

START_TEST(copies_in_one_instruction_are_parallel)
{
    fall_through_to(1);
    add(0, COPY, 0, 1);
    add(0, COPY, 1, 0);
    add(1, USE, 0, 0);
    add(1, USE, 1, 0);
    assert_ok(compute());
    assert_roots(0, RW_REF, 0x1);
    assert_roots(1, RW_REF, 0x2);
    assert_roots(1, RW_TAGGED, 0x1);
}
END_TEST

START_TEST(later_write_to_one_slot_counts)
{
    fall_through_to(1);
    add(0, DEFINE, 7, RW_INT);
    add(0, DEFINE, 7, RW_REF);
    add(1, USE, 7, 0);
    assert_ok(compute());
    assert_roots(1, RW_REF, 0x80);
}
END_TEST

START_TEST(unreachable_position_is_never_described_and_has_no_roots)
{
    rw_live_slots live;
    add(0, GO, 2, 0);
    add(2, GO, 0, 0);
    assert_ok(compute());
    ck_assert_int_eq(times_described[1], 0);
    ck_assert(!rw_liveness_at(liveness, 1, &live));
    ck_assert(!rw_liveness_at(liveness, code.length, &live));
    ck_assert(!rw_liveness_at(liveness, UINT32_MAX, &live));
}
END_TEST

START_TEST(equal_bitmaps_are_stored_once_across_types_and_widths)
{
    fall_through_to(2);
    add(0, USE, 0, 0);
    add(0, DEFINE, 0, RW_TAGGED);
    add(0, DEFINE, 199, RW_REF);
    add(1, USE, 199, 0);
    add(2, USE, 0, 0);
    assert_ok(compute());
    ck_assert_uint_eq(live_at(0).word_count, 1);
    ck_assert_uint_eq(live_at(1).word_count, 4);
    ck_assert_ptr_eq(live_at(0).bitmaps[RW_REF], live_at(1).bitmaps[RW_TAGGED]);
    ck_assert_ptr_eq(live_at(0).bitmaps[RW_REF], live_at(2).bitmaps[RW_TAGGED]);
}
END_TEST

/* Positions 1 and 2 are the arms, which meet at 3 and go on to 4. */
static void add_diamond(void)
{
    fall_through_to(1);
    add(0, GO, 2, 0);
    add(1, GO, 3, 0);
    add(2, GO, 3, 0);
    add(3, GO, 4, 0);
}

START_TEST(conflict_is_an_error_only_if_the_slot_is_read)
{
    add_diamond();
    add(1, DEFINE, 70, RW_REF);
    add(2, DEFINE, 70, RW_INT);
    add(1, DEFINE, 71, RW_REF);
    add(2, DEFINE, 71, RW_REF);
    add(3, USE, 71, 0);
    assert_ok(compute());
    ck_assert_uint_eq(roots_in_word(3, RW_REF, 1), 0x80);
    add(4, CONSUME, 70, 0);
    assert_fails(compute(), RW_ERR_BYTECODE, "sample: position 4: slot 70",
                 "a reference on one path and no reference on another (from position 2)",
                 "use two slots");
}
END_TEST

START_TEST(reference_written_on_one_path_only_is_refused)
{
    add_diamond();
    add(1, DEFINE, 9, RW_NARROW);
    add(4, USE, 9, 0);
    assert_fails(compute(), RW_ERR_BYTECODE, "position 4: slot 9", "a narrow reference",
                 "nothing on another (from the start)");
}
END_TEST

START_TEST(root_types_conflict_with_one_another)
{
    add_diamond();
    add(1, DEFINE, 0, RW_TAGGED);
    add(3, USE, 0, 0);
    assert_fails(compute(), RW_ERR_BYTECODE, "slot 0", "a tagged value on one path",
                 "a reference on another (from the start)");
}
END_TEST

START_TEST(integers_floats_and_unwritten_slots_mix)
{
    add_diamond();
    add(1, DEFINE, 3, RW_FLOAT);
    add(1, DEFINE, 9, RW_INT);
    add(3, COPY, 10, 3);
    add(3, USE, 9, 0);
    add(4, DEFINE, 3, RW_REF);
    add(4, DEFINE, 9, RW_REF);
    assert_ok(compute());
    ck_assert_uint_eq(live_at(3).word_count, 0);
}
END_TEST

static const struct {
    effect last_valid, invalid;
    const char *phrase;
} operand_bounds[] = {
    {{1, USE, 199, 0}, {1, USE, 200, 0}, "slot 200"},
    {{1, CONSUME, 199, 0}, {1, CONSUME, 200, 0}, "slot 200"},
    {{1, DEFINE, 199, RW_REF}, {1, DEFINE, 200, RW_REF}, "slot 200"},
    {{1, DEFINE, 0, RW_FLOAT}, {1, DEFINE, 0, RW_PINNED}, "type 3"},
    {{1, COPY, 199, 0}, {1, COPY, 200, 0}, "slot 200"},
    {{1, COPY, 0, 199}, {1, COPY, 0, UINT32_MAX}, "slot 4294967295"},
    {{1, GO, MAX_POSITIONS - 1, 0}, {1, GO, MAX_POSITIONS, 0}, "successor 48"},
    {{1, HANDLE, MAX_POSITIONS - 1, 0}, {1, HANDLE, MAX_POSITIONS, 0}, "handler 48"},
};

START_TEST(first_operand_out_of_range_is_named)
{
    fall_through_to(1);
    effects[effect_count++] = operand_bounds[_i].last_valid;
    assert_ok(compute());
    effects[effect_count++] = operand_bounds[_i].invalid;
    add(1, USE, 999, 0);
    assert_fails(compute(), RW_ERR_BYTECODE, "sample: position 1", operand_bounds[_i].phrase);
}
END_TEST

START_TEST(incomplete_description_is_refused)
{
    code.slot_count = 5;
    assert_ok(compute());
    code.slot_count = 4;
    assert_fails(compute(), RW_ERR_BYTECODE, "sample", "argument_count 5", "slot_count 4");
    code.argument_count = 2;
    code.arguments = (const rw_type[]){RW_REF, RW_INTERIOR};
    assert_fails(compute(), RW_ERR_BYTECODE, "sample", "argument 1 has type 4");
    code.arguments = NULL;
    assert_fails(compute(), RW_ERR_USAGE, "sample", "`arguments` is NULL");
    code.length = 0;
    assert_fails(compute(), RW_ERR_BYTECODE, "sample", "length is 0");
    code.describe = NULL;
    code.name = NULL;
    assert_fails(compute(), RW_ERR_USAGE, "(unnamed)", "`describe`");
}
END_TEST

START_TEST(long_name_is_cut_between_characters)
{
    char name[302] = "x";
    for (size_t i = 1; i < 301; i += 2)
        memcpy(name + i, "é", 3);
    code.name = name;
    add(0, USE, 999, 0);
    assert_fails(compute(), RW_ERR_BYTECODE, "é...: position 0");
}
END_TEST

START_TEST(needs_no_allocator_error_name_or_slots)
{
    code = (rw_bytecode){.length = 1, .describe = describe_effects, .context = effects};
    ck_assert_int_eq(rw_liveness_compute(NULL, &code, &liveness, NULL), RW_OK);
    ck_assert_uint_eq(live_at(0).word_count, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("liveness");
    TCase *tests = add_fresh_case(suite, "roots");
    tcase_add_test(tests, arguments_are_roots_of_their_own_type_until_their_last_use);
    tcase_add_test(tests, consumed_slot_is_a_root_only_if_needed_again);
    tcase_add_test(tests, result_is_not_a_root_of_the_call_that_writes_it);
    tcase_add_test(tests, handler_sees_slots_as_they_were_before_the_writes);
    tcase_add_test(tests, copies_in_one_instruction_are_parallel);
    tcase_add_test(tests, later_write_to_one_slot_counts);
    tcase_add_test(tests, unreachable_position_is_never_described_and_has_no_roots);
    tcase_add_test(tests, equal_bitmaps_are_stored_once_across_types_and_widths);
    tcase_add_test(tests, integers_floats_and_unwritten_slots_mix);
    tcase_add_test(tests, needs_no_allocator_error_name_or_slots);

    tests = add_fresh_case(suite, "errors");
    tcase_add_test(tests, conflict_is_an_error_only_if_the_slot_is_read);
    tcase_add_test(tests, reference_written_on_one_path_only_is_refused);
    tcase_add_test(tests, root_types_conflict_with_one_another);
    tcase_add_loop_test(tests, first_operand_out_of_range_is_named, 0,
                        sizeof operand_bounds / sizeof *operand_bounds);
    tcase_add_test(tests, incomplete_description_is_refused);
    tcase_add_test(tests, long_name_is_cut_between_characters);
    return suite;
}
