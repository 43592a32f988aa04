/* LLVM's frames as a cursor and a scan see them, beside other kinds of frame. */
#include "tests/stackmaps/llvm/support/tools.h"
#include "tests/support/function.h"

#include <rootwalk/thunk.h>
#include <string.h>

static const char *const allocations[] = {
    "",
    "-O0",
    "-max-registers-for-gc-values=16 -fixup-allow-gcptr-in-csr -use-registers-for-deopt-values",
};
enum { IN_REGISTERS = 2, ALLOCATIONS };

static void advance(rw_cursor *cursor, const char *name)
{
    ck_assert_msg(rw_cursor_next(cursor, &error), "no %s: %s", name, error.message);
    ck_assert_str_eq(cursor->frame.name, name);
}

static rw_frame_value value_at(const rw_cursor *cursor, uint32_t index, uint32_t size)
{
    rw_frame_value value;
    assert_ok(rw_frame_read_value(cursor, index, &value, &error));
    ck_assert_uint_eq(value.size, size);
    return value;
}

static bool is_in_frame(const rw_cursor *cursor, rw_frame_value value)
{
    return (uintptr_t)value.storage - cursor->frame.sp < cursor->frame.base - cursor->frame.sp;
}

static void count_root(void *count, const rw_frame_root *root)
{
    (void)root;
    ++*(int *)count;
}

static int allocation, inspections;
static rw_type reference_type;

static void check_values_of_run(const rw_cursor *cursor)
{
    ck_assert_uint_eq(cursor->frame.position, 1042);
    ck_assert_uint_eq(cursor->frame.value_count, 8);
    ck_assert_uint_eq(value_at(cursor, 0, 8).bits, UINT64_MAX);
    ck_assert_uint_eq(value_at(cursor, 1, 8).bits, 0x0123456789abcdef);
    rw_frame_value integer = value_at(cursor, 2, 4), real = value_at(cursor, 3, 8);
    ck_assert(integer.type == RW_INT && integer.bits == (uint32_t)-5);
    ck_assert_uint_eq(real.bits, 0x4004000000000000);
    ck_assert_uint_eq(*(const uint64_t *)value_at(cursor, 4, 8).bits, 99);
    rw_frame_value box = value_at(cursor, 5, 8);
    ck_assert(box.type == reference_type && *(const uint64_t *)box.bits == 70);
    ck_assert_uint_eq(value_at(cursor, 6, 8).bits, 0);
    const rw_word *lanes = value_at(cursor, 7, 16).storage;
    ck_assert(lanes[0] == 11 && lanes[1] == 12);

    ck_assert_int_eq(is_in_frame(cursor, integer), allocation != IN_REGISTERS);
    bool is_in_d8 = allocation == IN_REGISTERS && machine.saved_floats;
    ck_assert_int_eq(is_in_frame(cursor, real), !is_in_d8);
    ck_assert_int_eq(real.type, is_in_d8 ? RW_FLOAT : RW_INT);
    int roots = 0;
    rw_frame_roots(cursor, count_root, &roots);
    ck_assert_int_eq(roots, 1);
}

void inspect_frames(void);
RW_EXIT_THUNK(inspect, inspect_frames, 0);

void inspect_frames(void)
{
    assert_ok(rw_heap_collect(rt.heap, RW_COLLECT_FULL, &error));
    rw_cursor cursor;
    rw_cursor_start(&cursor, rt.stack);
    advance(&cursor, "exit");
    advance(&cursor, "inner");
    ck_assert_uint_eq(cursor.frame.position, 1041);
    ck_assert_uint_eq(value_at(&cursor, 0, 8).bits, 0x4014000000000000);
    advance(&cursor, "run");
    check_values_of_run(&cursor);
    inspections++;
}

static uint32_t position_of(void *context, uint64_t id)
{
    return *(const uint32_t *)context + (uint32_t)id;
}

START_TEST(deopt_values_can_be_read_after_a_collection)
{
    allocation = _i / 2;
    reference_type = _i % 2 ? RW_TAGGED : RW_REF;
    const void *run = load_run("fixtures/deopt", allocations[allocation]);
    rw_llvm_options options = {
        .position = position_of, .context = &(uint32_t){1000}, .type = reference_type};
    assert_ok(rw_llvm_register_object(rt.runtime, run, &options, NULL, &error));
    ck_assert_int_eq(enter(run), 70);
    ck_assert_int_eq(inspections, 1);
}
END_TEST

static const void *run, *leaf, *assembled;

static void load_callbacks(const char *llc_flags)
{
    void *library = load(link_shared(compile_renamed("fixtures/callbacks", llc_flags)));
    run = symbol(library, "run");
    leaf = symbol(library, "leaf");
    assert_ok(rw_llvm_register_object(rt.runtime, run, NULL, NULL, &error));
}

static uint64_t call(const void *function, rw_type type, rw_word argument)
{
    return rw_enter(rt.stack, function, &(rw_signature){&type, 1}, &argument).integers[0];
}

static rw_word box(rw_word contents)
{
    rw_word *made = rt_allocate(0, 1);
    *made = contents;
    return (rw_word)made;
}

static rw_word from_leaf;

/* Keeps its argument in a callee-saved register while it calls LLVM's code, then unboxes it. */
static void assemble(code_buffer *code)
{
    const rw_register kept = machine.base_pointer;
    const rw_save save = {kept, -16};
    code_open(code, 4096);
    test_function made =
        open_function(code, (frame_description){"assembled", 32, &save, .save_count = 1});
    emit_add(code, kept, machine.arguments[0], 0);
    emit_call(code, leaf);
    add_safepoint(&made);
    rw_builder_root(made.builder, rw_in_register(kept), RW_REF);
    emit_report(code, machine.results[0], &from_leaf);
    emit_load(code, machine.results[0], kept, 0);
    emit_epilogue(&made);
    code_seal(code);
    register_function(&made, rt.runtime);
    assembled = made.start;
}

static rw_word local;

static void *describe(const rw_interpreter_record *record, void *newer, rw_interpreter_frame *frame)
{
    (void)record;
    *frame = (rw_interpreter_frame){"interpreted", 0, 1, {{&local, .count = 1, .type = RW_REF}}};
    return newer ? NULL : &local;
}

uint64_t interpret(void);
void interpret_thunk(void);
RW_EXIT_THUNK(interpret_thunk, interpret, 0);

uint64_t interpret(void)
{
    rw_interpreter_record record;
    local = box(20);
    rw_word first_address = local;
    rw_interpreter_open(rt.stack, &record, describe, false);
    uint64_t below = call(assembled, RW_REF, box(300));
    assert_ok(rw_interpreter_close(rt.stack, &record, &error));
    ck_assert_uint_ne(local, first_address);
    return *(const rw_word *)local + below + from_leaf;
}

static void list_and_collect(rw_stack *stack, rw_exit_record *record)
{
    (void)record;
    static const char *const names[] = {"poll",        "leaf", "assembled", "entry",
                                        "interpreted", "exit", "run",       "entry"};
    rw_cursor cursor;
    rw_cursor_start(&cursor, stack);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        advance(&cursor, names[i]);
    assert_ok(rw_heap_collect(rt.heap, RW_COLLECT_FULL, &error));
    inspections++;
}

START_TEST(llvm_frames_share_a_stack_with_interpreted_and_assembled_ones)
{
    code_buffer code;
    load_callbacks(allocations[_i]);
    assemble(&code);
    rt.stack->poll = must_run(list_and_collect);
    ck_assert_uint_eq(call(run, RW_INT, (rw_word)interpret_thunk), 4321);
    ck_assert_int_eq(inspections, 1);
}
END_TEST

static rw_status last_collection;

static void try_to_collect(rw_stack *stack, rw_exit_record *record)
{
    (void)stack;
    (void)record;
    last_collection = rw_heap_collect(rt.heap, RW_COLLECT_FULL, &error);
}

static bool is_named(void *name, const rw_llvm_symbol *function)
{
    return strcmp(function->name, name) == 0;
}

START_TEST(walk_steps_through_only_the_recordless_functions_that_the_host_declares)
{
    static char declared[][12] = {"unmanaged", "another"};
    const void *start = load_run("fixtures/recordless", "");
    rw_llvm_options options = {.holds_no_references = _i < 2 ? is_named : NULL,
                               .context = declared[_i % 2]};
    assert_ok(rw_llvm_register_object(rt.runtime, start, &options, NULL, &error));
    rt.stack->poll = must_run(try_to_collect);
    ck_assert_int_eq(enter(start), 21);
    if (_i == 0)
        assert_ok(last_collection);
    else
        assert_fails(last_collection, RW_ERR_NO_MAP, "no registered code");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("LLVM frames");
    TCase *tests = add_llvm_case(suite, "frames");
    tcase_add_loop_test(tests, deopt_values_can_be_read_after_a_collection, 0, 2 * ALLOCATIONS);
    tcase_add_loop_test(tests, llvm_frames_share_a_stack_with_interpreted_and_assembled_ones, 0,
                        ALLOCATIONS);
    tcase_add_loop_test(
        tests, walk_steps_through_only_the_recordless_functions_that_the_host_declares, 0, 3);
    return suite;
}
