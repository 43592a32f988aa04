/* The verifier, on real frames and with a host's own collector. */
#include "tests/support/frames.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DECOY = 77 };

static rw_verifier *verifier;
static bool has_moved;
static const test_frame *culprit;
static const value *missed;

static rw_region locate(void *context, uintptr_t pointer, rw_extent *object)
{
    (void)context;
    uintptr_t old = old_address(1), new = new_address(OBJECTS);
    uintptr_t size = (uintptr_t)OBJECTS * OBJECT_SIZE, start = pointer - pointer % OBJECT_SIZE;
    *object = (rw_extent){start, start, start + OBJECT_SIZE};
    if (pointer - (has_moved ? new : old) < size)
        return RW_IN_OBJECT;
    return pointer - (has_moved ? old : new) < size ? RW_NO_OBJECT : RW_OUTSIDE_HEAP;
}

static void set_up(void)
{
    open_fixture(NAN_BOXED);
    assert_ok(rw_verifier_create(fixture.runtime, locate, NULL, &verifier, &error));
}

static void tear_down(void)
{
    rw_verifier_destroy(verifier);
    close_fixture();
}

static void verify_and_collect(void)
{
    assert_ok(rw_verify(verifier, &error));
    collect_or_fail();
    has_moved = true;
    assert_ok(rw_verify(verifier, &error));
}

static bool explain(uint32_t object, uintptr_t offset)
{
    return rw_verifier_explain(verifier, (const void *)(old_address(object) + offset), &error);
}

static void expect_no_suspect(void)
{
    verify_and_collect();
    ck_assert(!rw_verifier_explain(verifier, NULL, &error));
    ck_assert(!rw_verifier_explain(verifier, &has_moved, &error));
}

START_TEST(right_maps_pass_and_the_frames_are_unchanged)
{
    test_frame *frame = add_frame((style)(_i % COMPILED_STYLES), (leave)(_i / COMPILED_STYLES));
    const value *base = add_value(frame, FIXED, 0, RW_REF, 1);
    add_derived(frame, FIXED, 1, base, 1000);
    add_value(frame, FIXED, 2, RW_TAGGED, 2);
    add_value(frame, FIXED, 3, RW_TAGGED, 103)->is_immediate = true;
    add_value(frame, BY_SP, 0, RW_NARROW, 4)->is_high_half = true;
    add_value(frame, BY_SP, 1, RW_REF, 0);
    add_value(frame, ARGUMENT, 0, RW_REF, 6);
    add_value(frame, REGISTER, machine.context, RW_REF, 7);
    add_value(add_frame(INTERPRETED, EXIT), FIXED, 0, RW_REF, 8);
    check_frames_with(expect_no_suspect);
}

static rw_cursor cursor_at(const test_frame *wanted)
{
    rw_cursor cursor;
    rw_cursor_start(&cursor, fixture.stack);
    while (rw_cursor_next(&cursor, &error) && cursor.frame.code != wanted->code)
        continue;
    return cursor;
}

/* Returns its location. */
static const char *assert_culprit_is_first(void)
{
    char place[64];
    (void)snprintf(place, sizeof place, "\n  %s+0x%tx: ", culprit->name,
                   culprit->returns_to - culprit->start);
    const char *first = strchr(error.message, '\n');
    ck_assert_msg(first && strncmp(first, place, strlen(place)) == 0, "%s", error.message);
    return first + strlen(place);
}

static void expect_culprit(void)
{
    verify_and_collect();
    ck_assert(explain(DECOY, OBJECT_SIZE - 1));
    ck_assert_ptr_nonnull(strstr(error.message, "stale at collection 1,"));
    const char *location = assert_culprit_is_first();
    const char *name =
        missed->area == REGISTER ? rw_register_name((rw_register)missed->index) : "[base";
    ck_assert_msg(strncmp(location, name, strlen(name)) == 0, "%s", error.message);
    if (missed->area == REGISTER) {
        ck_assert_msg(!strstr(location + 1, name), "%s", error.message);
    } else {
        uintptr_t offset = (uintptr_t)strtol(location + strlen(name), NULL, 10);
        ck_assert_uint_eq(*(rw_word *)(cursor_at(culprit).frame.base + offset), old_address(DECOY));
    }
    ck_assert_msg(!explain(DECOY, OBJECT_SIZE), "%s", error.message);
}

/* The frames around it see its register too, and the older one holds its stack arguments. */
START_TEST(missing_root_is_named_in_the_frame_that_owns_it)
{
    area where = (area)(_i / COMPILED_STYLES);
    add_value(add_frame(CHAINED, CALL), REGISTER, machine.context, RW_REF, 1);
    test_frame *frame = add_frame((style)(_i % COMPILED_STYLES), CALL);
    missed = add_value(frame, where, where == REGISTER ? machine.context : 1, RW_INT, DECOY);
    culprit = frame;
    add_value(add_frame(NO_FP, CALL), FIXED, 0, RW_REF, 2);
    add_frame(CHAINED, EXIT);
    run_frames(expect_culprit);
}

START_TEST(missing_root_in_a_caller_saved_register_is_named)
{
    add_frame(CHAINED, CALL);
    test_frame *frame = add_frame(CHAINED, POLL);
    missed = add_value(frame, REGISTER, machine.arguments[2], RW_INT, DECOY);
    culprit = frame;
    run_frames(expect_culprit);
}

static void expect_disguised_culprit(void)
{
    rw_word *slot = (rw_word *)cursor_at(culprit).frame.sp;
    while (*slot != old_address(DECOY))
        slot++;
    *slot = missed->index ? encode(RW_NARROW, *slot, 0) << 32 : encode(RW_TAGGED, *slot, 0);
    verify_and_collect();
    ck_assert(explain(DECOY, 8));
    assert_culprit_is_first();
}

START_TEST(missing_tagged_or_narrow_root_is_named)
{
    test_frame *frame = add_frame(CHAINED, EXIT);
    missed = add_value(frame, FIXED, (uint32_t)_i, RW_INT, DECOY);
    culprit = frame;
    run_frames(expect_disguised_culprit);
}

static const char *complaint;

static void expect_complaint(void)
{
    assert_fails(rw_verify(verifier, &error), RW_ERR_MAP, "frame0+0x", ": [base-", complaint);
}

START_TEST(root_that_is_no_object_is_refused)
{
    const struct {
        intptr_t distance;
        const char *complaint;
    } cases[] = {
        {(intptr_t)old_address(1) + 8, "which is +8 from an object's start"},
        {42, "holds 0x2a, which is no object"},
        {(intptr_t)new_address(1), "which is no object"},
    };
    add_value(add_frame(CHAINED, EXIT), FIXED, 0, RW_REF, 0)->distance = cases[_i].distance;
    complaint = cases[_i].complaint;
    run_frames(expect_complaint);
}

static void expect_no_complaint(void)
{
    assert_ok(rw_verify(verifier, &error));
}

START_TEST(interior_and_ambiguous_roots_need_not_be_at_an_objects_start)
{
    test_frame *frame = add_frame(CHAINED, EXIT);
    add_value(frame, FIXED, 0, RW_INTERIOR, 1)->distance = 8;
    add_value(frame, FIXED, 1, RW_AMBIGUOUS, 0)->distance = 42;
    run_frames(expect_no_complaint);
}

static void put_in_scope(void *scope, const rw_frame_root *root)
{
    rw_scope_open(fixture.stack, scope, root->slot.word, 1, RW_REF);
}

static void expect_repeat(void)
{
    rw_cursor cursor = cursor_at(culprit);
    rw_scope scope;
    rw_frame_roots(&cursor, put_in_scope, &scope);
    expect_complaint();
    assert_ok(rw_scope_close(fixture.stack, &scope, &error));
}

START_TEST(slot_that_is_reported_twice_is_refused)
{
    test_frame *frame = add_frame(CHAINED, EXIT);
    add_value(frame, FIXED, 0, RW_REF, 1);
    culprit = frame;
    complaint = "is reported twice";
    run_frames(expect_repeat);
}

static void expect_no_map(void)
{
    assert_fails(rw_verify(verifier, &error), RW_ERR_NO_MAP, "frame0+0x", "no stack map");
}

START_TEST(missing_safepoint_fails_as_in_a_scan)
{
    add_frame(CHAINED, EXIT)->lacks_safepoint = true;
    run_frames(expect_no_map);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("verifier on frames");
    TCase *tests = add_case(suite, "frames");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, right_maps_pass_and_the_frames_are_unchanged, 0,
                        COMPILED_STYLES * (FAULT + 1));
    tcase_add_loop_test(tests, missing_root_is_named_in_the_frame_that_owns_it, 0,
                        COMPILED_STYLES * (REGISTER + 1));
    tcase_add_test(tests, missing_root_in_a_caller_saved_register_is_named);
    tcase_add_loop_test(tests, missing_tagged_or_narrow_root_is_named, 0, 2);
    tcase_add_loop_test(tests, root_that_is_no_object_is_refused, 0, 3);
    tcase_add_test(tests, interior_and_ambiguous_roots_need_not_be_at_an_objects_start);
    tcase_add_test(tests, slot_that_is_reported_twice_is_refused);
    tcase_add_test(tests, missing_safepoint_fails_as_in_a_scan);
    return suite;
}
