/* What the cursor says of frames, and bodies of unusual shape. */
#include "tests/support/frames.h"

#include <pthread.h>
#include <setjmp.h>

static const test_frame *traced;

static void check_trace(void)
{
    static const struct {
        rw_frame_kind kind;
        const char *name;
    } expected[] = {
        {RW_FRAME_POLL, "poll"},          {RW_FRAME_COMPILED, "frame5"},
        {RW_FRAME_ENTRY, "entry"},        {RW_FRAME_RESOLVE, "resolve"},
        {RW_FRAME_COMPILED, "frame4"},    {RW_FRAME_ENTRY, "entry"},
        {RW_FRAME_INTERPRETER, "frame3"}, {RW_FRAME_EXIT, "exit"},
        {RW_FRAME_COMPILED, "frame2"},    {RW_FRAME_COMPILED, "frame1"},
        {RW_FRAME_ENTRY, "entry"},        {RW_FRAME_SCOPE, "scope"},
    };
    rw_cursor cursors[2];
    rw_cursor_start(&cursors[0], fixture.stack);
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
        /* Each step is taken by a copy. */
        rw_cursor *cursor = &cursors[(i + 1) % 2];
        *cursor = cursors[i % 2];
        cursors[i % 2] = (rw_cursor){0};
        ck_assert(rw_cursor_next(cursor, &error));
        ck_assert_int_eq(cursor->frame.kind, expected[i].kind);
        ck_assert_str_eq(cursor->frame.name, expected[i].name);
        if (cursor->frame.code == traced->code) {
            ck_assert_uint_eq(cursor->frame.pc, (uintptr_t)traced->returns_to);
            ck_assert_uint_eq(cursor->frame.position, traced->value_count);
        }
    }
    for (int again = 0; again < 2; again++)
        ck_assert(!rw_cursor_next(&cursors[0], &error) && cursors[0].status == RW_OK);
}

START_TEST(cursor_yields_every_frame_newest_first_and_can_be_copied)
{
    add_frame(SCOPE, EXIT);
    test_frame *with_position = add_frame(NO_FP, CALL);
    add_value(with_position, FIXED, 0, RW_REF, 1);
    traced = with_position;
    add_frame(DYNAMIC, EXIT);
    add_frame(INTERPRETED, EXIT);
    add_frame(CHAINED, RESOLVE);
    add_frame(CHAINED, POLL);
    run_frames(check_trace);
}
END_TEST

static jmp_buf landing;

static void collect_and_never_return(void)
{
    collect_or_fail();
    rw_cursor cursor;
    rw_cursor_start(&cursor, fixture.stack);
    ck_assert(rw_cursor_next(&cursor, &error) && rw_cursor_next(&cursor, &error));
    ck_assert_str_eq(cursor.frame.name, "ends_in_a_call");
    longjmp(landing, 1);
}

START_TEST(call_that_ends_a_body_has_that_bodys_map)
{
    code_buffer *code = &fixture.code;
    test_function made = open_function(code, (frame_description){"ends_in_a_call", .size = 32});
    emit_constant(code, machine.count, old_address(1));
    emit_store(code, machine.count, machine.sp, 8);
    emit_callback(&made, collect_and_never_return);
    rw_builder_root(made.builder, rw_in_slot(machine.sp, 8), RW_REF);
    register_body(&made);

    test_function next = begin_function(code, (frame_description){"next", .size = 64});
    emit_return(code);
    next.body.holds_no_references = true;
    register_body(&next);
    code_seal(code);
    if (!setjmp(landing))
        rw_enter(fixture.stack, code->start, NULL, NULL);
    rw_stack_drop(fixture.stack, (rw_checkpoint){0});
    ck_assert_uint_eq(fixture.updates, 1);
}
END_TEST

/* The first call ends exactly where the second rule begins. */
START_TEST(body_without_references_is_stepped_by_its_rules)
{
    code_buffer *code = &fixture.code;
    test_function made = open_function(code, (frame_description){"helper", .size = 32});
    for (int32_t size = 32; size <= 64; size += 16) {
        emit_exit(code, (const void *)must_run(collect_or_fail), 0);
        rw_step grown = plain_step(size + 16);
        rw_builder_rule(made.builder, offset_here(&made), &grown);
        emit_add(code, machine.sp, machine.sp, -16);
    }
    emit_add(code, machine.sp, machine.sp, 48);
    emit_epilogue(&made);
    made.body.holds_no_references = true;
    register_body(&made);
    code_seal(code);
    rw_enter(fixture.stack, code->start, NULL, NULL);
    ck_assert_uint_eq(fixture.stats.frames_compiled, 1);
}
END_TEST

static void read_values(void)
{
    collect_or_fail();
    rw_cursor cursor;
    rw_cursor_start(&cursor, fixture.stack);
    ck_assert(rw_cursor_next(&cursor, &error) && rw_cursor_next(&cursor, &error));
    const uint64_t expected[] = {UINT64_MAX - 1, new_address(1), 0x33445566, 77,
                                 cursor.frame.sp + 8};
    rw_frame_value read;
    for (uint32_t i = 0; i < 5; i++) {
        assert_ok(rw_frame_read_value(&cursor, i, &read, &error));
        ck_assert_uint_eq(read.bits, expected[i]);
        ck_assert_int_eq(read.storage != NULL, i >= 1 && i <= 3);
    }
    if (machine.saved_floats) {
        assert_ok(rw_frame_read_value(&cursor, 5, &read, &error));
        ck_assert_uint_eq(read.bits, 0x1133445566);
    } else {
        assert_fails(rw_frame_read_value(&cursor, 5, &read, &error), RW_ERR_STACK, "valued+0x",
                     "xmm8");
    }
    assert_fails(rw_frame_read_value(&cursor, 6, &read, &error), RW_ERR_USAGE, "6 values");
}

START_TEST(values_can_be_read_and_references_among_them_move_once)
{
    code_buffer *code = &fixture.code;
    test_function made = open_function(code, (frame_description){"valued", .size = 32});
    emit_constant(code, machine.count, old_address(1));
    emit_store(code, machine.count, machine.sp, 0);
    emit_constant(code, machine.count, 0x1133445566);
    emit_store(code, machine.count, machine.sp, 8);
    emit_load(code, machine.first_float + 8, machine.sp, 8);
    emit_constant(code, machine.context, 77);
    emit_callback(&made, read_values);
    const rw_value values[] = {
        {RW_VALUE_CONSTANT, RW_INT, 8, .constant = UINT64_MAX - 1},
        {RW_VALUE_STORED, RW_REF, 8, rw_in_slot(machine.sp, 0), .index = 1},
        {RW_VALUE_STORED, RW_INT, 4, rw_in_slot(machine.sp, 8), .index = 2},
        {RW_VALUE_STORED, RW_INT, 8, rw_in_register(machine.context), .index = 3},
        {RW_VALUE_ADDRESS, RW_INT, 8, rw_in_slot(machine.sp, 8), .index = 4},
        {RW_VALUE_STORED, RW_FLOAT, 8, rw_in_register(machine.first_float + 8), .index = 5},
    };
    for (size_t i = 0; i < 6; i++)
        rw_builder_value(made.builder, &values[i]);
    if (_i)
        rw_builder_root(made.builder, rw_in_slot(RW_FRAME_BASE, -32), RW_REF);
    emit_epilogue(&made);
    register_body(&made);
    code_seal(code);
    rw_enter(fixture.stack, code->start, NULL, NULL);
    ck_assert_uint_eq(fixture.updates, 1);
}
END_TEST

enum { DEPTH = 1000000 };
static size_t frames_left, frames_right;

/* The assembler has no branches, so a resolver ends the recursion. */
static const void *recurse_or_collect(rw_resolver *resolver, rw_exit_record *record)
{
    (void)resolver;
    if (--frames_left)
        return fixture.code.start;
    collect_or_fail();
    return rw_resolve_return(record, &(rw_result){0});
}

static void count_frame(uintptr_t base, uintptr_t derived)
{
    frames_right += base == new_address(1) && derived == base + 8;
}

static void *run_deep(void *unused)
{
    rw_enter(fixture.stack, fixture.code.start, NULL, NULL);
    return unused;
}

START_TEST(million_frames_are_scanned_and_settled)
{
    static rw_resolver resolver = {.resolve = recurse_or_collect};
    code_buffer *code = &fixture.code;
    test_function made = open_function(code, (frame_description){"deep", .size = 32});
    for (int32_t i = 0; i < 2; i++) {
        emit_constant(code, machine.count, old_address(1) + 8 * (uintptr_t)i);
        emit_store(code, machine.count, machine.sp, 8 * i);
    }
    emit_constant(code, machine.target, (uintptr_t)&resolver);
    emit_call(code, (const void *)rw_resolve_stub);
    add_safepoint(&made);
    rw_builder_root(made.builder, rw_in_slot(machine.sp, 0), RW_REF);
    rw_builder_derived(made.builder, rw_in_slot(machine.sp, 8), rw_in_slot(machine.sp, 0));
    for (int32_t i = 0; i < 2; i++)
        emit_load(code, machine.arguments[i], machine.sp, 8 * i);
    emit_call(code, (const void *)count_frame);
    emit_epilogue(&made);
    register_body(&made);
    code_seal(code);

    frames_left = DEPTH;
    frames_right = 0;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 40 << 20);
    ck_assert_int_eq(pthread_create(&thread, &attributes, run_deep, NULL), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    ck_assert_uint_eq(fixture.stats.frames_compiled, DEPTH);
    ck_assert_uint_eq(frames_right, DEPTH);
}
END_TEST

static void refuse_root(void *context, const rw_frame_root *root)
{
    (void)context;
    ck_abort_msg("slot %p was listed", (void *)root->slot.word);
}

static void list_after_failing(void)
{
    rw_cursor cursor;
    rw_cursor_start(&cursor, fixture.stack);
    while (rw_cursor_next(&cursor, &error))
        continue;
    ck_assert_int_eq(cursor.status, RW_ERR_NO_MAP);
    rw_frame_roots(&cursor, refuse_root, NULL);
}

START_TEST(a_cursor_that_has_failed_lists_no_roots)
{
    add_frame(CHAINED, EXIT)->lacks_safepoint = true;
    run_frames(list_after_failing);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cursor");
    TCase *tests = add_fixture_case(suite, "cursor");
    tcase_add_test(tests, cursor_yields_every_frame_newest_first_and_can_be_copied);
    tcase_add_test(tests, call_that_ends_a_body_has_that_bodys_map);
    tcase_add_test(tests, body_without_references_is_stepped_by_its_rules);
    tcase_add_loop_test(tests, values_can_be_read_and_references_among_them_move_once, 0, 2);
    tcase_add_test(tests, million_frames_are_scanned_and_settled);
    tcase_add_test(tests, a_cursor_that_has_failed_lists_no_roots);
    return suite;
}
