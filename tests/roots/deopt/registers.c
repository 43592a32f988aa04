/* A frame that is resumed keeps its roots, in whichever registers they are. */
#include "tests/support/frames.h"

static rw_cursor cursor_at(const test_frame *wanted)
{
    rw_cursor cursor;
    rw_cursor_start(&cursor, fixture.stack);
    do
        assert_quietly(rw_cursor_next(&cursor, &error));
    while (cursor.frame.code != wanted->code);
    return cursor;
}

static test_frame *resumed, *callee;

static void add_roots_in(test_frame *to, uint32_t registers)
{
    for (uint32_t reg = 0; reg < 32; reg++)
        if (registers >> reg & 1)
            add_value(to, REGISTER, reg, RW_REF, 1 + reg);
}

static void collect_and_drop(void)
{
    collect_or_fail();
    rw_cursor cursor = cursor_at(resumed);
    assert_ok(rw_frame_drop(&cursor, NULL, NULL, &error));
}

START_TEST(a_drop_to_a_frame_at_a_poll_restores_every_register)
{
    resumed = add_frame(NO_FP, POLL);
    add_roots_in(resumed, free_registers(resumed));
    add_frame(CHAINED, EXIT);
    check_frames_with(collect_and_drop);
    ck_assert_uint_ge(fixture.updates, 14);
}
END_TEST

static rw_word pattern_for(uint32_t reg)
{
    return reg == machine.context ? (rw_word)rw_poll_stub : 1000 + reg;
}

static uint32_t polls;

/* The first poll changes every general register, as a collector might, and the second checks. */
static void change_or_check(rw_stack *stack, rw_exit_record *record)
{
    polls++;
    for (uint32_t reg = 0; reg < RW_RECORD_FIRST_FLOAT; reg++) {
        if (record->saved >> reg & 1 && polls == 1)
            record->registers[reg] = pattern_for(reg);
        if (record->saved >> reg & 1 && record->registers[reg] != pattern_for(reg))
            ck_abort_msg("%s was lost", rw_register_name((rw_register)reg));
    }
    rw_cursor cursor;
    rw_cursor_start(&cursor, stack);
    while (polls == 1 && rw_cursor_next(&cursor, &error))
        if (cursor.frame.code)
            assert_ok(rw_frame_drop(&cursor, NULL, NULL, &error));
}

/* The assembler needs some registers for itself, so no described frame has roots in those. */
START_TEST(a_drop_restores_even_the_registers_that_a_linker_may_use)
{
    code_buffer *code = &fixture.code;
    test_function made = open_function(code, (frame_description){"polls", .size = 16});
    emit_call(code, (const void *)rw_poll_stub);
    add_safepoint(&made);
    emit_call_register(code, machine.context);
    emit_epilogue(&made);
    register_body(&made);
    code_seal(code);
    fixture.stack->poll = must_run(change_or_check);
    rw_enter(fixture.stack, code->start, NULL, NULL);
    ck_assert_uint_eq(polls, 2);
}
END_TEST

static const rw_result no_roots = {{1, 2}, {0}};

static void give_integers(rw_stack *stack, rw_deopt *deopt, rw_result *result)
{
    (void)stack;
    rw_deopt_consume(deopt);
    *result = no_roots;
}

static void collect_at_pop(rw_stack *stack, void *context, rw_result *result)
{
    (void)stack, (void)context, (void)result;
    collect_or_fail();
}

static enum way_back { FORCED, DEOPTIMISED, WATCHED, RETURNS } how;

static void end_the_callee(void)
{
    if (how != WATCHED)
        collect_or_fail();
    rw_cursor cursor = cursor_at(callee);
    assert_ok(how == FORCED        ? rw_frame_return(&cursor, &no_roots, &error)
              : how == DEOPTIMISED ? rw_frame_mark(&cursor, 1, &error)
                                   : rw_frame_watch(&cursor, RW_INT, NULL, &error));
}

/* The callee has no result, and so preserves the result registers too; as may a frame between. */
START_TEST(a_return_leaves_a_root_in_a_result_register_alone)
{
    how = (enum way_back)(_i % RETURNS);
    fixture.deoptimize = give_integers;
    fixture.frame_popped = collect_at_pop;
    add_roots_in(add_frame(CHAINED, CALL), 1U << machine.results[0] | 1U << machine.results[1]);
    if (_i >= RETURNS)
        add_frame(CHAINED, CALL)->preserves_registers = true;
    callee = add_frame(CHAINED, POLL);
    callee->preserves_registers = true;
    check_frames_with(end_the_callee);
    ck_assert_uint_eq(fixture.updates, 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("resumed registers");
    TCase *tests = add_fixture_case(suite, "registers");
    tcase_add_test(tests, a_drop_to_a_frame_at_a_poll_restores_every_register);
    tcase_add_test(tests, a_drop_restores_even_the_registers_that_a_linker_may_use);
    tcase_add_loop_test(tests, a_return_leaves_a_root_in_a_result_register_alone, 0, 2 * RETURNS);
    return suite;
}
