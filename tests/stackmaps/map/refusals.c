/* What the builder refuses, and the limits just below. */
#include "tests/machine/code.h"
#include "tests/support/support.h"

#include <stdlib.h>
#include <string.h>

static test_allocator allocator;
static rw_builder *builder;
static rw_save saves[3];
static rw_body body;

/* A chained frame of 64 bytes that saves one more register, with a safepoint begun at +0x10. */
static void begin(void)
{
    test_allocator_init(&allocator);
    saves[0] = (rw_save){machine.fp, -16};
    saves[1] = (rw_save){machine.context, -24};
    body =
        (rw_body){"list_sum", 64, {machine.fp, 16, 64, -8, 2, .saves = saves}, .argument_size = 16};
    builder = rw_builder_create(&allocator.hooks);
    rw_builder_safepoint(builder, 16, 0);
}

static void end(void)
{
    rw_builder_destroy(builder);
    ck_assert_uint_eq(allocator.live_bytes, 0);
}

/* What is accepted must also load, and say the same. */
static rw_status finish(void)
{
    rw_map *map = NULL, *loaded;
    rw_status status = rw_builder_finish(builder, &body, &map, &error);
    if (status != RW_OK) {
        ck_assert_ptr_null(map);
        return status;
    }
    size_t size = rw_map_encode(map, NULL, 0);
    uint8_t *bytes = malloc(size);
    rw_map_encode(map, bytes, size);
    assert_ok(rw_map_load(NULL, bytes, size, &loaded, &error));
    ck_assert_str_eq(rw_map_body(loaded)->name, body.name);
    ck_assert_uint_eq(rw_map_body(loaded)->size, body.size);
    ck_assert_uint_eq(rw_map_body(loaded)->argument_size, body.argument_size);
    ck_assert_int_eq(rw_map_body(loaded)->step.base_offset, body.step.base_offset);
    free(bytes);
    rw_map_destroy(loaded);
    rw_map_destroy(map);
    return status;
}

static rw_status finish_with_root(rw_location location, rw_type type)
{
    rw_builder_destroy(builder);
    builder = rw_builder_create(&allocator.hooks);
    rw_builder_safepoint(builder, 16, 0);
    rw_builder_root(builder, location, type);
    return finish();
}

static rw_location by_fp(int32_t offset)
{
    return rw_in_slot(machine.fp, offset);
}

START_TEST(slot_outside_its_frame_is_refused)
{
    assert_ok(finish_with_root(by_fp(-48), RW_REF));
    assert_ok(finish_with_root(by_fp(24), RW_REF));
    assert_ok(finish_with_root(by_fp(28), RW_NARROW));
    assert_fails(finish_with_root(by_fp(-56), RW_REF), RW_ERR_MAP, "list_sum+0x10: slot [", "-56]",
                 "outside its frame");
    const rw_location outside[] = {by_fp(32), rw_in_slot(machine.sp, -8), by_fp(INT32_MIN),
                                   by_fp(INT32_MAX - 7), rw_in_slot(machine.context, 1 << 24)};
    for (size_t i = 0; i < 5; i++)
        assert_fails(finish_with_root(outside[i], RW_REF), RW_ERR_MAP, "outside its frame");
}
END_TEST

START_TEST(slot_that_is_not_the_frames_to_name_is_refused)
{
    assert_fails(finish_with_root(by_fp(8), RW_REF), RW_ERR_MAP, "return address");
    assert_fails(finish_with_root(by_fp(-4), RW_NARROW), RW_ERR_MAP, "holds the caller's",
                 rw_register_name(machine.context));
    assert_fails(finish_with_root(by_fp(-20), RW_REF), RW_ERR_MAP, "not aligned to 8");
    assert_fails(finish_with_root(by_fp(-16), RW_INT), RW_ERR_MAP, "must be RW_REF");
}
END_TEST

START_TEST(unknown_register_is_refused)
{
    assert_fails(finish_with_root(rw_in_register(200), RW_REF), RW_ERR_MAP,
                 "list_sum+0x10: unknown register 200");
    assert_fails(finish_with_root(rw_in_register(machine.first_float), RW_REF), RW_ERR_MAP,
                 "unknown register");
    assert_fails(finish_with_root(rw_in_slot(200, 0), RW_REF), RW_ERR_MAP, "unknown register 200");
    saves[1].reg = 201;
    assert_fails(finish(), RW_ERR_MAP, "list_sum: unknown register 201");
    body.step.base_register = 202;
    assert_fails(finish(), RW_ERR_MAP, "list_sum: unknown register 202");
}
END_TEST

START_TEST(slot_that_is_given_as_a_register_is_refused)
{
    const rw_location half_slot = {.offset = 8, .reg = machine.context};
    if (_i == 0)
        rw_builder_root(builder, half_slot, RW_REF);
    else if (_i == 1)
        rw_builder_derived(builder, half_slot, by_fp(-16));
    else
        rw_builder_value(builder, &(rw_value){RW_VALUE_STORED, RW_INT, 8, .location = half_slot});
    rw_builder_root(builder, by_fp(-16), RW_REF);
    assert_fails(finish(), RW_ERR_MAP, "list_sum+0x10: ", "has an offset", "rw_in_slot");
}
END_TEST

START_TEST(object_in_a_register_is_refused)
{
    rw_builder_object(builder, rw_in_register(machine.context), (const rw_type[]){RW_REF}, 1);
    assert_fails(finish(), RW_ERR_USAGE, "list_sum: ", "rw_builder_object", "a register");
}
END_TEST

START_TEST(register_that_points_into_the_frame_is_no_root)
{
    assert_fails(finish_with_root(rw_in_register(machine.sp), RW_REF), RW_ERR_MAP, "cannot hold");
    assert_fails(finish_with_root(rw_in_register(machine.fp), RW_REF), RW_ERR_MAP, "cannot hold");
    assert_ok(finish_with_root(rw_in_slot(machine.context, 0), RW_REF));
    rw_builder_root(builder, rw_in_register(machine.context), RW_REF);
    assert_fails(finish(), RW_ERR_MAP, "cannot hold");
    assert_fails(finish_with_root(rw_in_slot(machine.base_pointer, 0), RW_REF), RW_ERR_MAP,
                 "add it to the saves");
}
END_TEST

START_TEST(roots_that_overlap_are_refused)
{
    rw_builder_root(builder, by_fp(-16), RW_REF);
    rw_builder_root(builder, _i ? by_fp(-12) : rw_in_slot(machine.sp, 32), RW_NARROW);
    assert_fails(finish(), RW_ERR_MAP, "overlaps another, or has two types");
}
END_TEST

START_TEST(derived_pointer_needs_exactly_one_base_that_is_a_root)
{
    rw_builder_derived(builder, by_fp(-16), by_fp(-24));
    assert_fails(finish(), RW_ERR_MAP, "list_sum+0x10: the derived pointer", "has no base", "-24]");
    rw_builder_root(builder, by_fp(-24), RW_REF);
    assert_ok(finish());
    if (_i == 0) {
        rw_builder_derived(builder, by_fp(-32), by_fp(-16));
        assert_fails(finish(), RW_ERR_MAP, "has no base");
    } else if (_i == 1) {
        rw_builder_root(builder, by_fp(-32), RW_REF);
        rw_builder_derived(builder, by_fp(-16), by_fp(-32));
        assert_fails(finish(), RW_ERR_MAP, "two bases");
    } else {
        rw_builder_root(builder, by_fp(_i == 2 ? -16 : -12), RW_NARROW);
        assert_fails(finish(), RW_ERR_MAP, "both a root and a derived pointer");
    }
}
END_TEST

START_TEST(impossible_step_is_refused)
{
    const rw_register fp = machine.fp, other = machine.context;
    const struct {
        rw_step step;
        const char *phrase;
    } cases[] = {
        {{machine.sp, 0, 0, -8, 0, .saves = NULL}, "must be equal"},
        {{machine.sp, 32, 48, -8, 0, .saves = NULL}, "must be equal"},
        {{machine.sp, 36, 0, -8, 0, .saves = NULL}, "multiples of 8"},
        {{machine.sp, 32, 0, 0, 0, .saves = NULL}, "return address cannot be"},
        {{fp, 16, 32, -8, 0, .saves = NULL}, "add it to the saves"},
        {{fp, 16, 32, -8, 1, .saves = (rw_save[]){{fp, -40}}}, "not an aligned word of the frame"},
        {{fp, 16, 32, -8, 1, .saves = (rw_save[]){{fp, -8}}},
         "over the return address or another save; the frame base is"},
        {{fp, 16, 32, -8, 2, .saves = (rw_save[]){{fp, -16}, {other, -16}}}, "another save"},
        {{fp, 16, 32, -8, 2, .saves = (rw_save[]){{fp, -16}, {fp, -24}}}, "saved twice"},
    };
    rw_builder_step(builder, &cases[_i].step);
    assert_fails(finish(), RW_ERR_MAP, "list_sum+0x10: ", cases[_i].phrase);
}
END_TEST

START_TEST(rule_with_an_impossible_step_is_refused)
{
    rw_builder_rule(builder, 4, &body.step);
    assert_ok(finish());
    rw_builder_rule(builder, 8,
                    &(rw_step){.base_register = machine.sp,
                               .base_offset = 32,
                               .frame_size = 48,
                               .return_offset = -8,
                               .save_count = 0,
                               .saves = NULL});
    assert_fails(finish(), RW_ERR_MAP, "list_sum+0x8: ", "must be equal");
}
END_TEST

START_TEST(only_a_rule_may_leave_the_return_address_in_a_link_register)
{
    const rw_step unbuilt = {.base_register = machine.sp,
                             .base_offset = 0,
                             .frame_size = 0,
                             .return_offset = RW_IN_LINK_REGISTER,
                             .save_count = 0,
                             .saves = NULL};
    rw_builder_rule(builder, 0, &unbuilt);
    ck_assert_int_eq(finish(), machine.call_pushes ? RW_ERR_MAP : RW_OK);
    rw_builder_step(builder, &unbuilt);
    assert_fails(finish(), RW_ERR_MAP, "list_sum+0x10: ", "count the return address");
}
END_TEST

START_TEST(object_in_a_frame_makes_its_body_share_slots)
{
    rw_builder_object(builder, rw_in_slot(machine.sp, 0), (const rw_type[]){RW_REF}, 1);
    rw_map *made = NULL;
    assert_ok(rw_builder_finish(builder, &body, &made, &error));
    ck_assert(rw_map_body(made)->shares_slots && !body.shares_slots);
    rw_map_destroy(made);
}
END_TEST

START_TEST(unknown_key_is_refused)
{
    body.signs_return_address = (rw_key)(RW_KEY_B + 1);
    assert_fails(finish(), RW_ERR_MAP, "key that signs");
}
END_TEST

START_TEST(impossible_value_is_refused)
{
    const struct {
        rw_value value;
        const char *phrase;
    } cases[] = {
        {{RW_VALUE_CONSTANT, RW_REF, 8, .constant = 1}, "do not agree"},
        {{RW_VALUE_STORED, RW_REF, 4, .location = by_fp(-16)}, "do not agree"},
        {{RW_VALUE_STORED, RW_INT, 16, .location = rw_in_register(0)}, "do not agree"},
        {{RW_VALUE_ADDRESS, RW_INT, 8, .location = rw_in_register(0)}, "do not agree"},
        {{RW_VALUE_ADDRESS, RW_INT, 4, .location = by_fp(-16)}, "do not agree"},
        {{RW_VALUE_CONSTANT, RW_INT, 4, .constant = UINT64_C(1) << 32}, "does not fit"},
        {{RW_VALUE_CONSTANT, RW_INT, 1, .constant = (uint64_t)-129}, "does not fit"},
        {{RW_VALUE_STORED, RW_INT, 8, .location = rw_in_register(200)}, "unknown register 200"},
        {{RW_VALUE_STORED, RW_INT, 32, .location = by_fp(16)}, "outside its frame"},
        {{RW_VALUE_REMOVED, RW_INT, 8, .constant = 0}, "do not agree"},
        {{RW_VALUE_REMOVED, RW_REF, 8, .constant = 1}, "local 0 of owner 0 names a removed object"},
        {{RW_VALUE_REMOVED, RW_REF, 8, .constant = UINT64_C(1) << 32}, "has no RW_ROLE_CLASS"},
        {{RW_VALUE_CONSTANT, RW_INT, 8, .role = RW_ROLE_FIELD, .owner = 1}, "has no RW_ROLE_CLASS"},
        {{RW_VALUE_CONSTANT, RW_INT, 8, .role = RW_ROLE_CLASS},
         "class 0 of owner 0 is given twice"},
        {{RW_VALUE_CONSTANT, RW_INT, 8, .role = RW_ROLE_CLASS, .index = 1},
         "constant with index 0"},
        {{RW_VALUE_STORED, RW_INT, 8, by_fp(-16), .role = RW_ROLE_CLASS, .owner = 1}, "a constant"},
        {{RW_VALUE_CONSTANT, RW_INT, 8, .owner = 2}, "local 0 of owner 2 belongs to an inline"},
        {{RW_VALUE_CONSTANT, RW_INT, 8, .role = RW_ROLE_MONITOR}, "monitor 0 of owner 0 is no ref"},
        {{RW_VALUE_CONSTANT, RW_INT, 8, .role = (rw_role)(RW_ROLE_FIELD + 1)}, "unknown role"},
    };
    rw_builder_inlined(builder, &(rw_inlined){0});
    rw_builder_value(builder, &(rw_value){RW_VALUE_CONSTANT, RW_INT, 8, .role = RW_ROLE_CLASS});
    rw_builder_value(builder, &(rw_value){RW_VALUE_REMOVED, RW_REF, 8, .owner = 1});
    rw_builder_value(builder,
                     &(rw_value){RW_VALUE_CONSTANT, RW_INT, 1, .index = 1, .constant = 255});
    rw_builder_value(
        builder, &(rw_value){RW_VALUE_CONSTANT, RW_INT, 1, .index = 2, .constant = (uint64_t)-128});
    assert_ok(finish());
    rw_builder_value(builder, &cases[_i].value);
    assert_fails(finish(), RW_ERR_MAP, "list_sum+0x10: ", cases[_i].phrase);
}
END_TEST

START_TEST(safepoint_must_end_a_call_in_the_code_and_be_alone_there)
{
    static const uint32_t offsets[] = {0, 65, 21, 32, 16};
    body.ranges = (const rw_code_range[]){{0, 20}, {32, 32}};
    body.range_count = 2;
    rw_builder_safepoint(builder, 20, 0);
    rw_builder_safepoint(builder, 33, 0);
    rw_builder_safepoint(builder, 64, 0);
    assert_ok(finish());
    rw_builder_safepoint(builder, offsets[_i], 0);
    assert_fails(finish(), RW_ERR_MAP, "list_sum+0x", _i == 4 ? "two safepoints" : "no call");
}
END_TEST

START_TEST(impossible_body_is_refused)
{
    body.holds_no_references = true;
    assert_fails(finish(), RW_ERR_MAP, "cannot have safepoints");
    body.holds_no_references = false;
    rw_builder_rule(builder, 64, &body.step);
    assert_fails(finish(), RW_ERR_MAP, "rules must ascend, and lie inside");
    body.ranges = (const rw_code_range[]){{0, 20}, {19, 4}};
    body.range_count = 2;
    assert_fails(finish(), RW_ERR_MAP, "range 1");
    body.size = 0;
    assert_fails(finish(), RW_ERR_MAP, "size is 0");
    body.name = NULL;
    assert_fails(finish(), RW_ERR_USAGE, "needs a name");
}
END_TEST

START_TEST(root_before_any_safepoint_is_refused)
{
    rw_builder_destroy(builder);
    builder = rw_builder_create(NULL);
    rw_builder_root(builder, by_fp(-16), RW_REF);
    assert_fails(finish(), RW_ERR_USAGE, "list_sum: ", "before any rw_builder_safepoint");
}
END_TEST

static void assert_limit(int beyond, const char *phrase)
{
    if (beyond > 0)
        assert_fails(finish(), RW_ERR_LIMIT, phrase, "limit of");
    else
        assert_ok(finish());
}

START_TEST(each_limit_is_exact)
{
    const rw_body normal = body;
    body.step.frame_size = (uint32_t)(RW_MAX_FRAME_SIZE + 8 * _i);
    rw_builder_root(builder, rw_in_slot(machine.sp, _i > 0 ? 8 : 0), RW_REF);
    assert_limit(_i, "list_sum: the frame");
    body = normal;
    body.argument_size = (uint32_t)(RW_MAX_FRAME_SIZE + _i);
    assert_limit(_i, "list_sum: the stack arguments");
    body = normal;
    body.size = (uint32_t)(RW_MAX_BODY_SIZE + _i);
    rw_builder_safepoint(builder, RW_MAX_BODY_SIZE - 1, UINT32_MAX);
    assert_limit(_i, "list_sum: the body");

    static char name[RW_MAX_NAME + 2];
    memset(name, 0, sizeof name);
    body.name = memset(name, 'n', (size_t)RW_MAX_NAME + (size_t)_i);
    body.size = RW_MAX_BODY_SIZE;
    assert_limit(_i, "nnn...: the name");
}
END_TEST

START_TEST(too_many_safepoints_are_refused)
{
    rw_builder_destroy(builder);
    builder = rw_builder_create(NULL);
    body.size = RW_MAX_BODY_SIZE;
    for (uint32_t i = 1; i <= (uint32_t)(RW_MAX_SAFEPOINTS + _i); i++)
        rw_builder_safepoint(builder, i, 0);
    assert_limit(_i, "list_sum: more safepoints");
}
END_TEST

START_TEST(long_name_is_cut_between_characters)
{
    char name[302] = "x";
    for (size_t i = 1; i < 301; i += 2)
        memcpy(name + i, "é", 3);
    body.name = name;
    body.size = 0;
    assert_fails(finish(), RW_ERR_MAP, "é...: the body's size is 0");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("builder refusals");
    TCase *tests = add_case(suite, "refusals");
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_test(tests, slot_outside_its_frame_is_refused);
    tcase_add_test(tests, slot_that_is_not_the_frames_to_name_is_refused);
    tcase_add_test(tests, unknown_register_is_refused);
    tcase_add_loop_test(tests, slot_that_is_given_as_a_register_is_refused, 0, 3);
    tcase_add_test(tests, object_in_a_register_is_refused);
    tcase_add_test(tests, register_that_points_into_the_frame_is_no_root);
    tcase_add_loop_test(tests, roots_that_overlap_are_refused, 0, 2);
    tcase_add_loop_test(tests, derived_pointer_needs_exactly_one_base_that_is_a_root, 0, 4);
    tcase_add_loop_test(tests, impossible_step_is_refused, 0, 9);
    tcase_add_test(tests, rule_with_an_impossible_step_is_refused);
    tcase_add_test(tests, only_a_rule_may_leave_the_return_address_in_a_link_register);
    tcase_add_test(tests, object_in_a_frame_makes_its_body_share_slots);
    tcase_add_test(tests, unknown_key_is_refused);
    tcase_add_loop_test(tests, impossible_value_is_refused, 0, 19);
    tcase_add_loop_test(tests, safepoint_must_end_a_call_in_the_code_and_be_alone_there, 0, 5);
    tcase_add_test(tests, impossible_body_is_refused);
    tcase_add_test(tests, root_before_any_safepoint_is_refused);
    tcase_add_loop_test(tests, each_limit_is_exact, -1, 2);
    if (sized(1, 0))
        tcase_add_loop_test(tests, too_many_safepoints_are_refused, -1, 2);
    tcase_add_test(tests, long_name_is_cut_between_characters);
    return suite;
}
