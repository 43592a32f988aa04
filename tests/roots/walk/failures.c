/* Stacks that cannot be walked: the walk says where and why, and what it did reach stays right. */
#include "tests/support/frames.h"

#include <stdio.h>

static test_frame *faulty;

static void expect_missing_safepoint(void)
{
    char place[32];
    (void)snprintf(place, sizeof place, "frame1+0x%tx: ", faulty->returns_to - faulty->start);
    assert_fails(collect(), RW_ERR_NO_MAP, place, "no stack map", "nearest: none");
}

START_TEST(missing_map_is_an_error_and_newer_frames_are_settled)
{
    fixture.updating = (updating)_i;
    test_frame *older = add_frame(CHAINED, CALL);
    add_derived(older, FIXED, 0, add_value(older, FIXED, 1, RW_REF, 1), 8);
    faulty = add_frame(CHAINED, CALL);
    faulty->lacks_safepoint = true;
    test_frame *newer = add_frame(CHAINED, EXIT);
    add_derived(newer, FIXED, 0, add_value(newer, FIXED, 1, RW_REF, 2), 8);
    run_frames(expect_missing_safepoint);
    assert_frame(older, false);
    assert_frame(newer, true);
}
END_TEST

START_TEST(empty_map_is_no_error)
{
    add_frame(CHAINED, CALL);
    add_frame(NO_FP, EXIT);
    check_frames();
    ck_assert_uint_eq(fixture.stats.frames_compiled, 2);
}
END_TEST

static void unregister_and_collect(void)
{
    rw_code_unregister(fixture.runtime, faulty->code);
    assert_fails(collect(), RW_ERR_NO_MAP, "no registered code contains the return address");
}

START_TEST(unregistered_code_is_an_error)
{
    faulty = add_frame(NO_FP, CALL);
    add_frame(CHAINED, EXIT);
    run_frames(unregister_and_collect);
}
END_TEST

static void expect_lost_register(void)
{
    assert_fails(collect(), RW_ERR_STACK, "frame0+0x", rw_register_name(machine.context),
                 "nothing newer on the stack has saved");
}

START_TEST(register_that_a_callee_took_without_saving_is_not_reported_twice)
{
    add_value(add_frame(CHAINED, CALL), REGISTER, machine.context, RW_REF, 1);
    test_frame *callee = add_frame(CHAINED, EXIT);
    callee->unsaved = 1U << machine.context;
    add_value(callee, REGISTER, machine.context, RW_REF, 2);
    run_frames(expect_lost_register);
    ck_assert_uint_eq(fixture.updates, 1);
}
END_TEST

static void expect_caller_saved(void)
{
    assert_fails(collect(), RW_ERR_STACK, "frame0+0x", rw_register_name(machine.arguments[0]),
                 "only rw_poll_stub");
}

START_TEST(caller_saved_root_needs_the_poll_stub)
{
    add_value(add_frame(CHAINED, (leave)_i), REGISTER, machine.arguments[0], RW_REF, 1);
    run_frames(expect_caller_saved);
}
END_TEST

static rw_status outcome;

static void try_to_collect(void)
{
    outcome = collect();
}

static test_function caller;

/* Emits `caller`, with a 32-byte frame and no safepoint yet. Returns the offset at which its call
 * of try_to_collect returns. */
static uint32_t emit_caller(bool through_stub)
{
    code_buffer *code = &fixture.code;
    caller = open_function(code, (frame_description){"caller", .size = 32});
    if (through_stub)
        emit_exit(code, (const void *)must_run(try_to_collect), 0);
    else
        emit_call(code, (const void *)must_run(try_to_collect));
    uint32_t offset = offset_here(&caller);
    emit_epilogue(&caller);
    code_seal(code);
    return offset;
}

static rw_status run_caller(rw_step step)
{
    caller.body.step = step;
    register_body(&caller);
    rw_enter(fixture.stack, caller.start, NULL, NULL);
    return outcome;
}

START_TEST(missed_safepoint_names_its_neighbours)
{
    uint32_t offset = emit_caller(true);
    rw_builder_safepoint(caller.builder, offset - 1, 0);
    rw_builder_safepoint(caller.builder, offset + 1, 0);
    char nearest[48];
    (void)snprintf(nearest, sizeof nearest, "(nearest: +0x%x, +0x%x)", offset - 1, offset + 1);
    assert_fails(run_caller(plain_step(32)), RW_ERR_NO_MAP, "caller+0x", nearest);
}
END_TEST

START_TEST(step_that_passes_the_entry_is_an_error)
{
    uint32_t offset = emit_caller(true);
    rw_builder_safepoint(caller.builder, offset, 0);
    assert_fails(run_caller(plain_step(40)), RW_ERR_STACK, "caller+0x", "does not fit");
}
END_TEST

/* The frame pointer is still the entry stub's. */
START_TEST(frame_pointer_that_was_never_set_is_an_error)
{
    uint32_t offset = emit_caller(true);
    rw_builder_safepoint(caller.builder, offset, 0);
    assert_fails(run_caller(rw_frame_pointer_step(32, NULL, 0)), RW_ERR_STACK, "caller+0x",
                 "does not fit");
}
END_TEST

/* The same with a frame pointer, and one root. Its map says that it has `frame_size` bytes. */
static rw_status run_chained_caller(uint32_t frame_size, rw_location root)
{
    code_buffer *code = &fixture.code;
    const rw_save save = {machine.fp, -16};
    caller = open_function(code, (frame_description){"caller", 32, &save, 1, .fp_offset = 16});
    emit_constant(code, machine.count, 0);
    emit_store(code, machine.count, machine.sp, 8);
    emit_callback(&caller, try_to_collect);
    rw_builder_root(caller.builder, root, RW_REF);
    emit_epilogue(&caller);
    code_seal(code);
    caller.body.argument_size = 16;
    return run_caller(rw_frame_pointer_step(frame_size, NULL, 0));
}

START_TEST(frame_with_a_frame_pointer_must_have_exactly_its_size)
{
    rw_status status = run_chained_caller((uint32_t)_i * 8, rw_in_slot(machine.fp, -8));
    if (_i * 8 == 32)
        assert_ok(status);
    else
        assert_fails(status, RW_ERR_STACK, "caller+0x", "does not fit");
}
END_TEST

START_TEST(slot_beyond_the_entrys_arguments_is_an_error)
{
    assert_fails(run_chained_caller(32, rw_in_slot(RW_FRAME_BASE, 0)), RW_ERR_STACK, "caller+0x",
                 "a slot lies outside");
}
END_TEST

START_TEST(slot_of_a_variable_frame_must_lie_in_its_run)
{
    const rw_location slots[] = {rw_in_slot(machine.sp, 8), rw_in_slot(machine.sp, 32),
                                 rw_in_slot(machine.sp, 1 << 23), rw_in_slot(machine.fp, -24)};
    rw_status status = run_chained_caller(0, slots[_i]);
    if (_i == 0)
        assert_ok(status);
    else
        assert_fails(status, RW_ERR_STACK, "caller+0x", _i < 3 ? "lies outside" : "does not fit");
}
END_TEST

START_TEST(calling_c_without_the_exit_stub_is_an_error)
{
    uint32_t offset = emit_caller(false);
    rw_builder_safepoint(caller.builder, offset, 0);
    assert_fails(run_caller(plain_step(32)), RW_ERR_STACK, "rw_exit_stub");
}
END_TEST

static void call_without_entry(void)
{
    ((void (*)(void))fixture.code.start)();
}

START_TEST(calling_compiled_code_without_an_entry_is_an_error)
{
    emit_caller(true);
    rw_builder_destroy(caller.builder);
    rw_running_stack = fixture.stack;
    call_without_entry();
    rw_running_stack = NULL;
    assert_fails(outcome, RW_ERR_STACK, "no entry record", "rw_enter");
}
END_TEST

/* To open a scope twice makes a loop, here of `length` scopes under `tail` others. */
START_TEST(chain_of_scopes_that_loops_is_an_error)
{
    rw_scope scopes[20];
    for (int length = 1; length <= 10; length++) {
        for (int i = 0; i <= length; i++)
            rw_scope_open(fixture.stack, &scopes[i % length], NULL, 0, RW_REF);
        for (int tail = 0; tail < 10; tail++) {
            assert_fails(collect(), RW_ERR_STACK, "damaged");
            rw_scope_open(fixture.stack, &scopes[length + tail], NULL, 0, RW_REF);
        }
        rw_stack_drop(fixture.stack, (rw_checkpoint){0});
    }
}
END_TEST

START_TEST(scopes_close_newest_first)
{
    rw_scope outer, inner;
    rw_scope_open(fixture.stack, &outer, NULL, 0, RW_REF);
    rw_scope_open(fixture.stack, &inner, NULL, 0, RW_INT);
    assert_fails(collect(), RW_ERR_STACK, "scope", "RW_REF");
    assert_fails(rw_scope_close(fixture.stack, &outer, &error), RW_ERR_USAGE, "newest first");
    assert_ok(rw_scope_close(fixture.stack, &inner, &error));
    assert_ok(rw_scope_close(fixture.stack, &outer, &error));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("walk failures");
    TCase *tests = add_fixture_case(suite, "failures");
    tcase_add_loop_test(tests, missing_map_is_an_error_and_newer_frames_are_settled, 0, UPDATINGS);
    tcase_add_test(tests, empty_map_is_no_error);
    tcase_add_test(tests, unregistered_code_is_an_error);
    tcase_add_test(tests, register_that_a_callee_took_without_saving_is_not_reported_twice);
    tcase_add_loop_test(tests, caller_saved_root_needs_the_poll_stub, EXIT, RESOLVE + 1);
    tcase_add_test(tests, missed_safepoint_names_its_neighbours);
    tcase_add_test(tests, step_that_passes_the_entry_is_an_error);
    tcase_add_test(tests, frame_pointer_that_was_never_set_is_an_error);
    tcase_add_loop_test(tests, frame_with_a_frame_pointer_must_have_exactly_its_size, 3, 6);
    tcase_add_test(tests, slot_beyond_the_entrys_arguments_is_an_error);
    tcase_add_loop_test(tests, slot_of_a_variable_frame_must_lie_in_its_run, 0, 4);
    tcase_add_test(tests, calling_c_without_the_exit_stub_is_an_error);
    tcase_add_test(tests, calling_compiled_code_without_an_entry_is_an_error);
    tcase_add_test(tests, chain_of_scopes_that_loops_is_an_error);
    tcase_add_test(tests, scopes_close_newest_first);
    return suite;
}
