/* Reading and writing locals, as a debugger does. */
#include "tests/roots/deopt/support/chain.h"

static rw_frame_value read_local(const rw_cursor *cursor, uint32_t local)
{
    rw_frame_value value;
    assert_ok(rw_frame_read_local(cursor, local, &value, &error));
    return value;
}

static void assert_locals(uint32_t number)
{
    static const held locals[LEVELS][5] = {
        [OUTER] = {OUTER_REFERENCE, HELD, OUTER_ADDRESS, HELD, HELD},
        [MIDDLE] = {HELD, MIDDLE_CONSTANT, HELD, HELD, HELD},
        [INNER] = {INNER_REFERENCE, INNER_INTEGER, HELD, INNER_NULL, HELD},
    };
    for (uint32_t level = 0; level < LEVELS; level++) {
        rw_cursor cursor = cursor_at(number, level);
        for (uint32_t local = 0; local < 5; local++) {
            held which = locals[level][local];
            rw_frame_value value = read_local(&cursor, local);
            ck_assert_int_eq(value.is_dead, which == HELD);
            if (which == HELD)
                assert_fails(rw_frame_write_local(&cursor, local, 0, &error), RW_ERR_USAGE,
                             cursor.frame.name, "is dead at position");
            else if (which != OUTER_ADDRESS)
                ck_assert_uint_eq(value.bits, expected_word(number, which));
        }
    }
}

static void read_all(void)
{
    trace_or_fail();
    for (uint32_t number = 0; number < chains.count; number++)
        assert_locals(number);
}

START_TEST(each_level_has_its_own_live_and_dead_locals)
{
    run_chain(fixture.stack, add_chain(CALL, EXIT, EXIT), read_all);
    assert_log("ran2<3 ran1<2 ran0<1 end<0");
}
END_TEST

static held written;

static void write_one(void)
{
    frame *in = &chains.frames[1];
    rw_value local = describe_held(in, written);
    rw_cursor cursor = cursor_at(1, local.owner);
    for (uint32_t round = 0; round < 2; round++) {
        bool is_reference = local.type == RW_REF;
        rw_word word = is_reference ? address_of(700 + round) : UINT64_MAX - round;
        assert_ok(rw_frame_write_local(&cursor, local.index, word, &error));
        in->expected[written].object = is_reference ? 700 + round : 0;
        in->expected[written].bits = local.size == 4 ? (uint32_t)word : word;
        read_all();
    }
    rw_frame_unmark(&cursor, UINT32_MAX);
    trace_or_fail();
}

/* The monitors share their locations with locals, and must keep their objects. */
START_TEST(written_local_is_a_root_and_reaches_the_interpreter)
{
    static const held locals[] = {OUTER_REFERENCE, MIDDLE_CONSTANT, INNER_REFERENCE, INNER_INTEGER,
                                  INNER_NULL};
    written = locals[_i];
    run_chain(fixture.stack, add_chain(CALL, CALL, EXIT), write_one);
    assert_log("ran2<3 deopt1<2 ran0<1 end<0");
    ck_assert_uint_eq(chains.frames[1].reasons, RW_REASON_WRITTEN);
}
END_TEST

static void write_short_of_memory(void)
{
    rw_cursor cursor = cursor_at(0, INNER);
    fixture.allocator.failing_call = fixture.allocator.calls + 3;
    assert_fails(rw_frame_write_local(&cursor, 1, 5, &error), RW_ERR_MEMORY, "out of memory");
    read_all();
}

START_TEST(write_that_runs_out_of_memory_changes_nothing)
{
    run_chain(fixture.stack, add_chain(EXIT), write_short_of_memory);
    assert_log("ran0<1 end<0");
}
END_TEST

static rw_cursor newest_frame(void)
{
    rw_cursor cursor;
    rw_cursor_start(&cursor, fixture.stack);
    ck_assert(rw_cursor_next(&cursor, &error));
    return cursor;
}

enum { SLOTS = 4 };

/* The instruction at each position reads the slot with that number, for the last time. */
static void describe_instruction(const void *context, uint32_t position, rw_instruction *described)
{
    (void)context;
    rw_instruction_use(described, position);
    if (position + 1 < SLOTS)
        rw_instruction_successor(described, position + 1);
}

static const rw_type slot_types[SLOTS] = {RW_INT, RW_REF, RW_NARROW, RW_INT};

static rw_liveness *compute_liveness(bool tracks_all_slots)
{
    rw_bytecode code = {.name = "f",
                        .length = SLOTS,
                        .slot_count = SLOTS,
                        .argument_count = SLOTS,
                        .arguments = slot_types,
                        .describe = describe_instruction,
                        .context = NULL,
                        .tracks_all_slots = tracks_all_slots};
    rw_liveness *liveness;
    assert_ok(rw_liveness_compute(NULL, &code, &liveness, &error));
    return liveness;
}

START_TEST(interpreters_local_is_dead_after_its_last_use)
{
    const uint32_t position = (uint32_t)_i;
    rw_liveness *liveness = compute_liveness(true);
    rw_word slots[SLOTS] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    interpreted run;
    push_interpreted(fixture.stack, &run, position, (rw_span){slots, .liveness = liveness});
    rw_cursor cursor = newest_frame();
    for (uint32_t local = 0; local < 70; local++) {
        rw_frame_value value = read_local(&cursor, local);
        ck_assert_int_eq(value.is_dead, local < position || local >= SLOTS);
        rw_status status = rw_frame_write_local(&cursor, local, 7, &error);
        ck_assert_int_eq(status, value.is_dead ? RW_ERR_USAGE : RW_OK);
        if (value.is_dead)
            continue;
        bool is_narrow = slot_types[local] == RW_NARROW;
        ck_assert_int_eq(value.type, slot_types[local]);
        ck_assert_uint_eq(value.bits, is_narrow ? UINT32_MAX : UINT64_MAX);
        ck_assert_uint_eq(slots[local], is_narrow ? UINT64_MAX << 32 | 7 : 7);
    }
    assert_ok(rw_interpreter_close(fixture.stack, &run.record, &error));
    rw_liveness_destroy(liveness);
}
END_TEST

START_TEST(every_slot_of_a_span_without_liveness_is_live)
{
    rw_word slots[] = {address_of(1), 5};
    interpreted run;
    push_interpreted(fixture.stack, &run, 0,
                     (rw_span){slots, .count = 2, .bitmap = &(uint64_t){1}});
    rw_cursor cursor = newest_frame();
    assert_ok(rw_frame_write_local(&cursor, 0, address_of(2), &error));
    trace_or_fail();
    rw_frame_value reference = read_local(&cursor, 0), integer = read_local(&cursor, 1);
    ck_assert(reference.type == RW_REF && reference.bits == new_address(2));
    ck_assert(integer.type == RW_INT && integer.bits == 5 && read_local(&cursor, 2).is_dead);
    assert_ok(rw_interpreter_close(fixture.stack, &run.record, &error));
}
END_TEST

START_TEST(locals_need_full_liveness_and_a_frame_that_has_some)
{
    rw_liveness *liveness = compute_liveness(false);
    rw_word slots[SLOTS] = {0};
    rw_frame_value value;
    rw_scope scope;
    interpreted run;
    rw_scope_open(fixture.stack, &scope, slots, 1, RW_REF);
    push_interpreted(fixture.stack, &run, 0, (rw_span){slots, .liveness = liveness});
    rw_cursor cursor = newest_frame();
    assert_fails(rw_frame_read_local(&cursor, 1, &value, &error), RW_ERR_USAGE, "tracks_all_slots");
    ck_assert(rw_cursor_next(&cursor, &error));
    assert_fails(rw_frame_write_local(&cursor, 0, 0, &error), RW_ERR_USAGE, "have locals");
    fixture.stack->top = NULL;
    rw_liveness_destroy(liveness);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("locals");
    TCase *tests = add_chain_case(suite, "locals");
    tcase_add_test(tests, each_level_has_its_own_live_and_dead_locals);
    tcase_add_loop_test(tests, written_local_is_a_root_and_reaches_the_interpreter, 0, 5);
    tcase_add_test(tests, write_that_runs_out_of_memory_changes_nothing);
    tcase_add_loop_test(tests, interpreters_local_is_dead_after_its_last_use, 0, SLOTS);
    tcase_add_test(tests, every_slot_of_a_span_without_liveness_is_live);
    tcase_add_test(tests, locals_need_full_liveness_and_a_frame_that_has_some);
    return suite;
}
