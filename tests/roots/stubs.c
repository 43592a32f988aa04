/* Arguments, results and registers through each stub. */
#include "tests/roots/support/world.h"

#include <rootwalk/thunk.h>
#include <setjmp.h>
#include <string.h>
#include <unwind.h>

/* Enough of each class to spill, interleaved, with references of each type on both sides. */
enum { ARGUMENTS = 23 };
static const rw_type types[ARGUMENTS] = {
    RW_REF,   RW_FLOAT, RW_INT,   RW_FLOAT, RW_TAGGED, RW_FLOAT,  RW_NARROW, RW_FLOAT,
    RW_INT,   RW_FLOAT, RW_REF,   RW_FLOAT, RW_INT,    RW_FLOAT,  RW_REF,    RW_FLOAT,
    RW_FLOAT, RW_REF,   RW_FLOAT, RW_INT,   RW_TAGGED, RW_NARROW, RW_REF,
};
static const rw_signature signature = {types, ARGUMENTS};
static rw_word received[ARGUMENTS];

/* Integers and floats look like references too, so a scan that took them for such would show. */
static const rw_word *arguments(bool moved)
{
    static rw_word words[2][ARGUMENTS];
    for (uint32_t i = 0; i < ARGUMENTS; i++) {
        bool moves = moved && types[i] < RW_INT;
        words[moved][i] = encode(types[i], moves ? new_address(1 + i) : old_address(1 + i), i);
    }
    return words[moved];
}

static uint32_t stack_words(void)
{
    return (13 - machine.argument_count) + (10 - 8);
}

static rw_word bits(double value)
{
    rw_word word;
    memcpy(&word, &value, sizeof word);
    return word;
}

typedef struct two_words {
    rw_word first, second;
} two_words;

typedef struct two_floats {
    double first, second;
} two_floats;

/* The C compiler is the authority on where the arguments are. */
typedef rw_word W;
typedef double D;
two_words receive(W, D, W, D, W, D, W, D, W, D, W, D, W, D, W, D, D, W, D, W, W, W, W);
// NOLINTNEXTLINE(readability-function-size): so many parameters are the point
two_words receive(W a, D b, W c, D d, W e, D f, W g, D h, W i, D j, W k, D l, W m, D n, W o, D p,
                  D q, W r, D s, W t, W u, W v, W w)
{
    ck_assert_uint_eq((uintptr_t)__builtin_frame_address(0) % 16, 0);
    const rw_word all[] = {a,       bits(b), c,       bits(d), e, bits(f), g, bits(h),
                           i,       bits(j), k,       bits(l), m, bits(n), o, bits(p),
                           bits(q), r,       bits(s), t,       u, v,       w};
    memcpy(received, all, sizeof all);
    return (two_words){41, 42};
}

static two_floats give_floats(void)
{
    return (two_floats){1.5, -2.5};
}

static void assert_received(rw_result result, bool moved)
{
    ck_assert_mem_eq(received, arguments(moved), sizeof received);
    ck_assert_uint_eq(result.integers[0], 41);
    ck_assert_uint_eq(result.integers[1], 42);
    ck_assert_ptr_null(world.stack->top);
    ck_assert_ptr_null(rw_running_stack);
}

/* A function that passes its own arguments on to `stub`, with `target` for the stub. It keeps
 * object 100 in a slot. `skew` misaligns the stack, where the processor allows that. */
static const uint8_t *emit_forwarder(void (*stub)(void), const void *target, int32_t skew,
                                     rw_word *kept)
{
    code_buffer *code = &world.code;
    const uint8_t *start = code->here;
    int32_t size = 128 + (machine.call_pushes ? skew : 0);
    emit_open_frame(code, size);
    for (int32_t i = 0; i < (int32_t)stack_words(); i++) {
        emit_load(code, machine.count, machine.sp, size + 8 * i);
        emit_store(code, machine.count, machine.sp, 8 * i);
    }
    emit_constant(code, machine.count, old_address(100));
    emit_store(code, machine.count, machine.sp, 96);
    emit_constant(code, machine.target, (uintptr_t)target);
    emit_constant(code, machine.count, stack_words());
    emit_call(code, (const void *)stub);
    rw_builder *builder = rw_builder_create(NULL);
    add_safepoint(builder, start);
    rw_builder_root(builder, rw_in_slot(machine.sp, 96), RW_REF);
    emit_load(code, machine.count, machine.sp, 96);
    emit_report(code, machine.count, kept);
    emit_close_frame(code, size);
    emit_return(code);
    register_body(builder, start, (rw_body){.name = "forwarder", .step = plain_step(size)});
    return start;
}

static rw_result enter(const void *code)
{
    code_seal(&world.code);
    return rw_enter(world.stack, code, &signature, arguments(false));
}

START_TEST(entry_passes_arguments_and_results)
{
    assert_received(enter((const void *)receive), false);
    rw_result result = rw_enter(world.stack, (const void *)give_floats, NULL, NULL);
    ck_assert_uint_eq(result.floats[0], bits(1.5));
    ck_assert_uint_eq(result.floats[1], bits(-2.5));
}
END_TEST

START_TEST(exit_passes_arguments_and_results)
{
    rw_word kept;
    const void *integers = emit_forwarder(rw_exit_stub, (const void *)receive, 8 * _i, &kept);
    const void *floats = emit_forwarder(rw_exit_stub, (const void *)give_floats, 8 * _i, &kept);
    assert_received(enter(integers), false);
    rw_result result = enter(floats);
    ck_assert_uint_eq(result.floats[0], bits(1.5));
    ck_assert_uint_eq(result.floats[1], bits(-2.5));
}
END_TEST

RW_EXIT_THUNK(receive_by_thunk, receive, 9);
void receive_by_thunk(void);

START_TEST(thunk_exits_to_its_function)
{
    assert_received(enter((const void *)receive_by_thunk), false);
}
END_TEST

static const void *collect_and_bind(rw_resolver *resolver, rw_exit_record *record)
{
    (void)resolver;
    collect_or_fail();
    for (uint32_t i = 0; i < ARGUMENTS; i++)
        ck_assert_uint_eq(*rw_resolve_argument(record, i), arguments(true)[i]);
    ck_assert_ptr_null(rw_resolve_argument(record, ARGUMENTS));
    return (const void *)receive;
}

START_TEST(resolve_moves_the_references_in_its_signature_and_nothing_else)
{
    world.updating = (updating)_i;
    rw_word kept;
    rw_resolver resolver = {collect_and_bind, signature};
    assert_received(enter(emit_forwarder(rw_resolve_stub, &resolver, 0, &kept)), true);
    ck_assert_uint_eq(kept, new_address(100));
    ck_assert_uint_eq(world.updates, 10);
    ck_assert_uint_eq(world.stats.frames_resolve, 1);
}
END_TEST

START_TEST(resolve_straight_from_an_entry_has_no_compiled_frame)
{
    rw_resolver resolver = {collect_and_bind, signature};
    emit_constant(&world.code, machine.target, (uintptr_t)&resolver);
    emit_jump(&world.code, (const void *)rw_resolve_stub);
    assert_received(enter(world.code.start), true);
    ck_assert_uint_eq(world.stats.frames_compiled, 0);
}
END_TEST

static const void *run_in_place(rw_resolver *resolver, rw_exit_record *record)
{
    (void)resolver;
    rw_resolve_take_arguments(record, received);
    collect_or_fail();
    return rw_resolve_return(record, &(rw_result){{41, 42}, {43, 44}});
}

START_TEST(resolver_can_take_the_arguments_and_return_a_result)
{
    rw_word kept;
    rw_resolver resolver = {run_in_place, signature};
    rw_result result = enter(emit_forwarder(rw_resolve_stub, &resolver, 8, &kept));
    assert_received(result, false);
    ck_assert_uint_eq(result.floats[0], 43);
    ck_assert_uint_eq(result.floats[1], 44);
    ck_assert_uint_eq(kept, new_address(100));
    ck_assert_uint_eq(world.updates, 1);
}
END_TEST

static void collect_at_poll(rw_stack *stack, rw_exit_record *record)
{
    (void)stack;
    (void)record;
    collect_or_fail();
}

/* The body's step is that of its full frame; this safepoint comes before any of that is true. */
START_TEST(frame_not_yet_built_has_only_its_arguments)
{
    code_buffer *code = &world.code;
    int32_t size = machine.call_pushes ? 8 : 16;
    emit_open_frame(code, size);
    emit_call(code, (const void *)rw_poll_stub);
    rw_builder *builder = rw_builder_create(NULL);
    add_safepoint(builder, code->start);
    rw_step unbuilt = plain_step(size);
    rw_builder_step(builder, &unbuilt);
    for (uint32_t i = 0, integers = 0, floats = 0, stacked = 0; i < ARGUMENTS; i++) {
        bool spills = types[i] == RW_FLOAT ? floats++ >= 8 : integers++ >= machine.argument_count;
        int32_t offset = spills ? 8 * (int32_t)stacked++ : 0;
        if (types[i] < RW_INT)
            rw_builder_root(builder,
                            spills ? rw_in_slot(RW_FRAME_BASE, offset)
                                   : rw_in_register(machine.arguments[integers - 1]),
                            types[i]);
    }
    emit_close_frame(code, size);
    emit_jump(code, (const void *)receive);
    rw_step built = {machine.fp, 16, 64, -8, 1, &(rw_save){machine.fp, -16}};
    register_body(builder, code->start,
                  (rw_body){.name = "checked", .step = built, .argument_size = 8 * stack_words()});

    rw_word kept;
    world.stack->poll = collect_at_poll;
    assert_received(enter(emit_forwarder((void (*)(void))code->start, NULL, 0, &kept)), true);
    ck_assert_uint_eq(kept, new_address(100));
}
END_TEST

static const void *trasher;

static void trash_registers(rw_stack *stack, rw_exit_record *record)
{
    for (uint32_t i = 0; i < machine.float_count; i++)
        ck_assert_uint_eq(record->registers[RW_FIRST_FLOAT + i], 1000 + i);
    rw_enter(stack, trasher, NULL, NULL);
}

static void emit_fill(uint64_t first)
{
    for (rw_register i = 0; i < machine.float_count; i++) {
        emit_constant(&world.code, machine.count, first + i);
        emit_store(&world.code, machine.count, machine.sp, 0);
        emit_load(&world.code, machine.first_float + i, machine.sp, 0);
    }
    for (rw_register reg = 0; reg < 32; reg++)
        if (machine.polled >> reg & 1)
            emit_constant(&world.code, reg, first + 100 + reg);
}

/* Neither function saves anything, so this tests the entry stub's saves too. */
START_TEST(poll_preserves_every_general_and_float_register)
{
    enum { SIZE = 288 };
    static rw_word generals[32], floats[32];
    code_buffer *code = &world.code;
    if (_i)
        world.stack->vector_size = 0;
    emit_open_frame(code, SIZE);
    emit_fill(1000);
    emit_call(code, (const void *)rw_poll_stub);
    for (rw_register reg = 0; reg < 32; reg++)
        if (machine.polled >> reg & 1)
            emit_store(code, reg, machine.sp, 8 * reg);
    for (rw_register i = 0; i < 32; i++) {
        emit_load(code, machine.count, machine.sp, 8 * i);
        emit_report(code, machine.count, &generals[i]);
        if (i < machine.float_count)
            emit_report(code, machine.first_float + i, &floats[i]);
    }
    emit_close_frame(code, SIZE);
    emit_return(code);
    trasher = code->here;
    emit_open_frame(code, SIZE);
    emit_fill(5000);
    emit_close_frame(code, SIZE);
    emit_return(code);

    world.stack->poll = trash_registers;
    enter(code->start);
    for (uint32_t i = 0; i < 32; i++) {
        if (machine.polled >> i & 1)
            ck_assert_uint_eq(generals[i], 1100 + i);
        if (i < machine.float_count)
            ck_assert_uint_eq(floats[i], 1000 + i);
    }
}
END_TEST

START_TEST(entry_gives_compiled_code_the_context)
{
    emit_add(&world.code, machine.results[0], machine.context, 0);
    emit_return(&world.code);
    world.stack->context = &world;
    ck_assert_uint_eq(enter(world.code.start).integers[0], (uintptr_t)&world);
}
END_TEST

static _Unwind_Reason_Code look_for_test(struct _Unwind_Context *context, void *wanted)
{
    if (_Unwind_GetIP(context) == *(uintptr_t *)wanted)
        *(uintptr_t *)wanted = 0;
    return _URC_NO_REASON;
}

static uintptr_t awaited_return;

static void unwind(void)
{
    _Unwind_Backtrace(look_for_test, &awaited_return);
}

static void unwind_at_poll(rw_stack *stack, rw_exit_record *record)
{
    (void)stack;
    (void)record;
    unwind();
}

static const void *unwind_at_resolve(rw_resolver *resolver, rw_exit_record *record)
{
    (void)resolver;
    unwind();
    return rw_resolve_return(record, &(rw_result){0});
}

__attribute__((noinline)) static void enter_and_await_unwinding(void)
{
    awaited_return = (uintptr_t)__builtin_return_address(0);
    enter(world.code.start);
    ck_assert_msg(awaited_return == 0, "the unwinder did not get through the stubs");
}

START_TEST(system_unwinder_sees_through_each_stub)
{
    void (*const stubs[])(void) = {rw_exit_stub, rw_resolve_stub, rw_poll_stub};
    rw_resolver resolver = {.resolve = unwind_at_resolve};
    world.stack->poll = unwind_at_poll;
    emit_constant(&world.code, machine.target, _i ? (uintptr_t)&resolver : (uintptr_t)unwind);
    emit_constant(&world.code, machine.count, 3);
    emit_jump(&world.code, (const void *)stubs[_i]);
    enter_and_await_unwinding();
}
END_TEST

static jmp_buf landing;

static void jump_out(void)
{
    longjmp(landing, 1);
}

START_TEST(drop_forgets_the_records_that_a_longjmp_skipped)
{
    static rw_word kept, held;
    held = old_address(1);
    rw_scope scope;
    rw_scope_open(world.stack, &scope, &held, 1, RW_REF);
    rw_mark mark = rw_stack_mark(world.stack);
    if (!setjmp(landing))
        enter(emit_forwarder(rw_exit_stub, (const void *)jump_out, 0, &kept));
    ck_assert_ptr_ne(world.stack->top, &scope.record);
    rw_stack_drop(world.stack, mark);
    ck_assert_ptr_null(rw_running_stack);
    collect_or_fail();
    ck_assert_uint_eq(held, new_address(1));
    assert_ok(rw_scope_close(world.stack, &scope, &error));
}
END_TEST

static rw_stack *other_stack;

static void collect_from_other_runtime(rw_stack *stack, rw_exit_record *record)
{
    ck_assert_ptr_eq(stack, other_stack);
    ck_assert_ptr_eq(stack->top, record);
    collect_or_fail();
}

static void call_other_runtime(void)
{
    rw_enter(other_stack, (const void *)rw_poll_stub, NULL, NULL);
    ck_assert_ptr_eq(rw_running_stack, world.stack);
}

START_TEST(two_runtimes_interleave_on_one_thread)
{
    rw_runtime *other;
    assert_ok(rw_runtime_create(NULL, &other, &error));
    assert_ok(rw_stack_create(other, &other_stack, &error));
    other_stack->poll = collect_from_other_runtime;
    rw_word kept;
    enter(emit_forwarder(rw_exit_stub, (const void *)call_other_runtime, 0, &kept));
    ck_assert_uint_eq(kept, new_address(100));
    ck_assert_uint_eq(world.stats.frames_transition, 2);
    ck_assert_ptr_null(other_stack->top);
    rw_runtime_destroy(other);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stubs");
    TCase *tests = add_world_case(suite, "stubs");
    tcase_add_test(tests, entry_passes_arguments_and_results);
    tcase_add_loop_test(tests, exit_passes_arguments_and_results, 0, 2);
    tcase_add_test(tests, thunk_exits_to_its_function);
    tcase_add_loop_test(tests, resolve_moves_the_references_in_its_signature_and_nothing_else, 0,
                        UPDATINGS);
    tcase_add_test(tests, resolve_straight_from_an_entry_has_no_compiled_frame);
    tcase_add_test(tests, resolver_can_take_the_arguments_and_return_a_result);
    tcase_add_test(tests, frame_not_yet_built_has_only_its_arguments);
    tcase_add_loop_test(tests, poll_preserves_every_general_and_float_register, 0, 2);
    tcase_add_test(tests, entry_gives_compiled_code_the_context);
    tcase_add_loop_test(tests, system_unwinder_sees_through_each_stub, 0, 3);
    tcase_add_test(tests, drop_forgets_the_records_that_a_longjmp_skipped);
    tcase_add_test(tests, two_runtimes_interleave_on_one_thread);
    return suite;
}
