/* Frames and records at the edges of what a step assumes. */
#include "tests/support/frames.h"

/* With 16, the frame pointer points at another save. 24 is `push rbx; push rbp; mov rbp, rsp`. */
START_TEST(frame_pointer_saved_away_from_the_return_address_is_no_chain)
{
    add_value(add_frame(CHAINED, CALL), FIXED, 0, RW_REF, 1);
    test_frame *frame = add_frame(CHAINED, CALL);
    frame->saves_fp_last = true;
    frame->base_offset = 16 + 8 * _i;
    add_value(frame, REGISTER, machine.context, RW_REF, 2);
    add_value(add_frame(CHAINED, EXIT), FIXED, 0, RW_REF, 3);
    check_frames();
    ck_assert_uint_eq(fixture.updates, 3);
}
END_TEST

/* Gives the root the very value that the older frame's step needs, so that only the maps tell. */
static void expect_lost_frame_pointer(void)
{
    rw_exit_record *top = (rw_exit_record *)fixture.stack->top;
    top->registers[machine.fp] = ((const rw_entry_record *)top->record.older)->sp - 16;
    fixture.updating = YOUNG_ONLY;
    assert_fails(collect(), RW_ERR_STACK, "frame0+0x", rw_register_name(machine.fp),
                 "nothing newer on the stack has saved", "DWARF number");
}

START_TEST(root_in_an_unsaved_frame_pointer_is_not_taken_for_the_callers_chain)
{
    add_value(add_frame(CHAINED, CALL), FIXED, 0, RW_REF, 1);
    test_frame *frame = add_frame(NO_FP, EXIT);
    frame->unsaved = 1U << machine.fp;
    add_value(frame, REGISTER, machine.fp, RW_REF, 2);
    run_frames(expect_lost_frame_pointer);
    ck_assert_uint_eq(fixture.updates, 0);
}
END_TEST

START_TEST(batch_that_is_one_short_takes_every_register_and_a_full_window)
{
    test_frame *frame = add_frame(CHAINED, POLL);
    frame->words = 16;
    for (uint32_t i = 0; i < 32; i++) {
        if (free_registers(frame) >> i & 1)
            add_value(frame, REGISTER, i, RW_REF, 1 + i);
        if (i < 16)
            add_value(frame, FIXED, i, RW_REF, 40 + i);
    }
    test_frame *pending = add_frame(INTERPRETED, EXIT);
    for (uint32_t i = 0; i < 255 + 20; i++)
        add_value(pending, FIXED, i, i < 255 ? RW_REF : RW_TAGGED, 100 + i);
    check_frames();
    ck_assert_uint_eq(fixture.updates, frame->value_count + pending->value_count);
}
END_TEST

static void expect_lost_argument_register(void)
{
    assert_fails(collect(), RW_ERR_STACK, "frame0+0x", rw_register_name(machine.arguments[2]));
}

START_TEST(caller_saved_root_under_a_poll_needs_every_frame_between_to_preserve_it)
{
    style chosen = (style)(_i / 3);
    add_value(add_frame(CHAINED, CALL), REGISTER, machine.arguments[2], RW_REF, 1);
    add_frame(chosen, CALL)->preserves_registers = _i % 3 != 1;
    add_frame(chosen, POLL)->preserves_registers = _i % 3 != 2;
    if (_i % 3)
        run_frames(expect_lost_argument_register);
    else
        check_frames();
    ck_assert_uint_eq(fixture.updates, _i % 3 == 0);
}
END_TEST

static rw_status outcome;

static void collect_with_misaligned_frame_pointer(void)
{
    rw_word *saved = &((rw_exit_record *)fixture.stack->top)->registers[machine.fp];
    *saved -= 4;
    outcome = collect();
    *saved += 4;
}

START_TEST(misaligned_frame_pointer_is_an_error)
{
    add_value(add_frame(_i ? UNSIZED : DYNAMIC, EXIT), FIXED, 0, RW_REF, 1);
    run_frames(collect_with_misaligned_frame_pointer);
    assert_fails(outcome, RW_ERR_STACK, "frame0+0x", "does not fit");
    ck_assert_uint_eq(fixture.updates, 0);
}
END_TEST

static void collect_under_hosts_record(void)
{
    rw_exit_record *stubs = (rw_exit_record *)fixture.stack->top;
    rw_exit_record hosts = {stubs->record, stubs->sp, stubs->return_slot, NULL, 0, {0}};
    fixture.stack->top = &hosts.record;
    outcome = collect();
    fixture.stack->top = &stubs->record;
}

START_TEST(hosts_exit_record_needs_the_frame_pointer_only_if_a_frame_does)
{
    add_value(add_frame(_i ? CHAINED : NO_FP, CALL), FIXED, 0, RW_REF, 1);
    add_value(add_frame(NO_FP, EXIT), FIXED, 0, RW_REF, 2);
    run_frames(collect_under_hosts_record);
    if (_i)
        assert_fails(outcome, RW_ERR_STACK, "frame0+0x", rw_register_name(machine.fp));
    else
        assert_ok(outcome);
    ck_assert_uint_eq(fixture.updates, _i ? 1 : 2);
}
END_TEST

/* As a longjmp leaves it: the entry is deeper than the code that runs now. */
static void collect_over_stale_entry(void)
{
    const rw_exit_record *top = (const rw_exit_record *)fixture.stack->top;
    rw_entry_record *entry = (rw_entry_record *)top->record.older;
    entry->sp = top->sp - 16;
    outcome = collect();
}

START_TEST(stale_entry_record_is_an_error)
{
    add_frame(CHAINED, EXIT);
    run_frames(collect_over_stale_entry);
    assert_fails(outcome, RW_ERR_STACK, "no entry record");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("unusual frames");
    TCase *tests = add_fixture_case(suite, "frames");
    tcase_add_loop_test(tests, frame_pointer_saved_away_from_the_return_address_is_no_chain, 0, 2);
    tcase_add_test(tests, root_in_an_unsaved_frame_pointer_is_not_taken_for_the_callers_chain);
    tcase_add_test(tests, batch_that_is_one_short_takes_every_register_and_a_full_window);
    tcase_add_loop_test(tests,
                        caller_saved_root_under_a_poll_needs_every_frame_between_to_preserve_it, 0,
                        3 * COMPILED_STYLES);
    tcase_add_loop_test(tests, misaligned_frame_pointer_is_an_error, 0, 2);
    tcase_add_loop_test(tests, hosts_exit_record_needs_the_frame_pointer_only_if_a_frame_does, 0,
                        2);
    tcase_add_test(tests, stale_entry_record_is_an_error);
    return suite;
}
