/* The frames that a watermark must stay below. */
#include "tests/roots/scan/support/descent.h"

static void write_into_the_sharing_frame(void)
{
    mutator_frame *sharing = (mutator_frame *)cursor_at_depth(sharing_depth).frame.sp;
    minor();
    uintptr_t distance = sharing->derived - sharing->slot.word;
    assign_reference(&sharing->slot, true);
    sharing->derived = sharing->slot.word + distance;
    ck_assert_uint_eq(minor(), 100 - sharing_depth + 1);
}

START_TEST(the_watermark_stays_below_a_frame_that_shares_its_slots)
{
    sharing_depth = 40;
    run_descent(100, write_into_the_sharing_frame);
    sharing_depth = 0;
}

static void keep_survivors_young(void)
{
    mutator.survival_percent = 100;
    ck_assert_uint_eq(minor(), 100);
    ck_assert_uint_eq(minor(), 100);
    mutator.survival_percent = 0;
    ck_assert_uint_eq(minor(), 100);
    ck_assert_uint_eq(minor(), mutator.gap);
}

START_TEST(the_watermark_stays_below_survivors_that_are_still_young)
{
    mutator.young_percent = 100;
    run_descent(100, keep_survivors_young);
}

static const void *descend_and_return(rw_resolver *resolver, rw_exit_record *record)
{
    (void)resolver;
    run_descent(100, keep_survivors_young);
    return rw_resolve_return(record, &(rw_result){.integers = {*rw_resolve_argument(record, 0)}});
}

START_TEST(the_watermark_stays_below_a_young_argument_of_an_unresolved_call)
{
    rw_resolver resolver = {descend_and_return, {(const rw_type[]){RW_REF}, 1}};
    code_buffer code;
    code_open(&code, 64);
    emit_constant(&code, machine.target, (uintptr_t)&resolver);
    emit_jump(&code, (const void *)rw_resolve_stub);
    code_seal(&code);
    checked_reference argument;
    assign_reference(&argument, true);
    argument.word =
        rw_enter(fixture.stack, code.start, &resolver.signature, &argument.word).integers[0];
    check_reference(&argument);
    code_close(&code);
}

enum { YOUNG = 0x7a5c0000 }; /* an address that the mutator does not use */

static volatile rw_word *in_c_frame;

static void count_young(void *count, const rw_batch *batch)
{
    if (batch->type == RW_AMBIGUOUS)
        *(size_t *)count += batch->count;
}

static size_t ambiguous_young_roots(void)
{
    size_t count = 0;
    rw_visitor visitor = {count_young,           &count,
                          .low = YOUNG,          .high = YOUNG + 1,
                          .types = RW_ALL_ROOTS, .watermark_gap = mutator.gap};
    assert_ok(rw_scan(fixture.runtime, &visitor, &error));
    rw_settle(fixture.runtime);
    return count;
}

static void count_listings(void *count, const rw_frame_root *root)
{
    *(size_t *)count += root->type == RW_AMBIGUOUS && root->slot.word == in_c_frame;
}

static void write_into_the_c_frame(void)
{
    size_t before = ambiguous_young_roots();
    *in_c_frame = YOUNG;
    ck_assert_uint_eq(ambiguous_young_roots(), before + 1);

    size_t listings = 0;
    rw_cursor cursor;
    rw_cursor_start(&cursor, fixture.stack);
    while (rw_cursor_next(&cursor, &error))
        rw_frame_roots(&cursor, count_listings, &listings);
    ck_assert_uint_eq(listings, 1);
}

/* AddressSanitizer might keep the word off the stack. */
__attribute__((no_sanitize("address"))) static void lend_a_word(void *context)
{
    (void)context;
    volatile rw_word word = 0;
    in_c_frame = &word;
    run_descent(100, write_into_the_c_frame);
    in_c_frame = NULL;
}

START_TEST(the_watermark_stays_below_conservative_frames)
{
    rw_call_conservative(fixture.stack, must_run(lend_a_word), NULL);
}

static TCase *add_tests(Suite *suite, const char *name)
{
    TCase *tests = add_mutator_case(suite, name);
    tcase_add_test(tests, the_watermark_stays_below_a_frame_that_shares_its_slots);
    tcase_add_test(tests, the_watermark_stays_below_survivors_that_are_still_young);
    tcase_add_test(tests, the_watermark_stays_below_a_young_argument_of_an_unresolved_call);
    tcase_add_test(tests, the_watermark_stays_below_conservative_frames);
    return tests;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("held watermarks");
    add_for_each_signing(suite, "held watermarks", add_tests);
    return suite;
}
