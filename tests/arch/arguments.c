/* Arguments and results through each stub. */
#include "roots/stack/state.h"
#include "tests/support/collector.h"

#include <rootwalk/thunk.h>
#include <stdarg.h>
#include <string.h>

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
    ck_assert_ptr_null(fixture.stack->top);
    ck_assert_ptr_null(rw_running_stack);
}

/* A function that passes its own arguments on to `stub`, with `target` for the stub. It keeps
 * object 100 in a slot. `skew` misaligns the stack, where the processor allows that. */
static const uint8_t *emit_forwarder(void (*stub)(void), const void *target, int32_t skew,
                                     rw_word *kept)
{
    code_buffer *code = &fixture.code;
    int32_t size = 128 + (machine.call_pushes ? skew : 0);
    test_function made = open_function(code, (frame_description){"forwarder", .size = size});
    for (int32_t i = 0; i < (int32_t)stack_words(); i++) {
        emit_load(code, machine.count, machine.sp, size + 8 * i);
        emit_store(code, machine.count, machine.sp, 8 * i);
    }
    emit_constant(code, machine.count, old_address(100));
    emit_store(code, machine.count, machine.sp, 96);
    emit_stub_call(code, stub, target, stack_words());
    add_safepoint(&made);
    rw_builder_root(made.builder, rw_in_slot(machine.sp, 96), RW_REF);
    emit_load(code, machine.count, machine.sp, 96);
    emit_report(code, machine.count, kept);
    emit_epilogue(&made);
    register_body(&made);
    return made.start;
}

static rw_result enter(const void *code)
{
    code_seal(&fixture.code);
    return rw_enter(fixture.stack, code, &signature, arguments(false));
}

START_TEST(entry_passes_arguments_and_results)
{
    assert_received(enter((const void *)receive), false);
    rw_result result = rw_enter(fixture.stack, (const void *)give_floats, NULL, NULL);
    ck_assert_uint_eq(result.floats[0], bits(1.5));
    ck_assert_uint_eq(result.floats[1], bits(-2.5));
}
END_TEST

/* Returns what the frame kept. */
static rw_word check_calls_through(void (*stub)(void), int32_t skew)
{
    rw_word kept[2];
    const void *integers = emit_forwarder(stub, (const void *)receive, skew, &kept[0]);
    const void *floats = emit_forwarder(stub, (const void *)give_floats, skew, &kept[1]);
    assert_received(enter(integers), false);
    rw_result result = enter(floats);
    ck_assert_uint_eq(result.floats[0], bits(1.5));
    ck_assert_uint_eq(result.floats[1], bits(-2.5));
    ck_assert_uint_eq(kept[0], kept[1]);
    return kept[0];
}

START_TEST(exit_and_native_stubs_pass_arguments_and_results)
{
    check_calls_through(_i / 2 ? rw_native_stub : rw_exit_stub, _i % 2 * 8);
}
END_TEST

/* Entering code loads every argument register, and so overwrites the results. */
static void collect_on_arrival(rw_thread *thread)
{
    ck_assert_ptr_eq(thread->stack, fixture.stack);
    ck_assert_uint_eq((uintptr_t)__builtin_frame_address(0) % 16, 0);
    collect_or_fail();
    rw_enter(fixture.stack, (const void *)stack_words, &signature, arguments(true));
}

START_TEST(results_of_native_code_survive_a_stop_on_the_way_back)
{
    rw_thread thread;
    assert_ok(rw_thread_attach(fixture.runtime, &thread, NULL, &error));
    fixture.stack = thread.stack;
    rw_state_of(fixture.stack)->arrive = collect_on_arrival;
    thread.request = RW_STOP_REQUESTED;
    ck_assert_uint_eq(check_calls_through(rw_native_stub, 8 * _i), new_address(100));
    thread.request = 0;
    assert_ok(rw_thread_detach(&thread, &error));
}
END_TEST

static double add_up(int count, ...)
{
    va_list floats;
    va_start(floats, count);
    double sum = 0;
    while (count--)
        sum += va_arg(floats, double);
    va_end(floats);
    return sum;
}

START_TEST(entry_passes_floats_to_a_variadic_function)
{
    const rw_signature variadic = {(const rw_type[]){RW_INT, RW_FLOAT, RW_FLOAT}, 3};
    const rw_word words[] = {2, bits(1.5), bits(40)};
    ck_assert_uint_eq(rw_enter(fixture.stack, (const void *)add_up, &variadic, words).floats[0],
                      bits(41.5));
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
    fixture.updating = (updating)_i;
    rw_word kept;
    rw_resolver resolver = {collect_and_bind, signature};
    assert_received(enter(emit_forwarder(rw_resolve_stub, &resolver, 0, &kept)), true);
    ck_assert_uint_eq(kept, new_address(100));
    ck_assert_uint_eq(fixture.updates, 10);
    ck_assert_uint_eq(fixture.stats.frames_resolve, 1);
}
END_TEST

START_TEST(resolve_straight_from_an_entry_has_no_compiled_frame)
{
    rw_resolver resolver = {collect_and_bind, signature};
    emit_constant(&fixture.code, machine.target, (uintptr_t)&resolver);
    emit_jump(&fixture.code, (const void *)rw_resolve_stub);
    assert_received(enter(fixture.code.start), true);
    ck_assert_uint_eq(fixture.stats.frames_compiled, 0);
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
    ck_assert_uint_eq(fixture.updates, 1);
}
END_TEST

static const void *return_and_collect(rw_resolver *resolver, rw_exit_record *record)
{
    (void)resolver;
    const void *next = rw_resolve_return(record, &(rw_result){{41, 42}, {0}});
    collect_or_fail();
    return next;
}

START_TEST(arguments_are_no_roots_once_a_resolver_has_given_its_result)
{
    rw_word kept;
    rw_resolver resolver = {return_and_collect, signature};
    ck_assert_uint_eq(enter(emit_forwarder(rw_resolve_stub, &resolver, 0, &kept)).integers[1], 42);
    ck_assert_uint_eq(fixture.updates, 1);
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
    code_buffer *code = &fixture.code;
    int32_t size = machine.call_pushes ? 8 : 16;
    test_function made = open_function(code, (frame_description){"checked", .size = size});
    emit_call(code, (const void *)rw_poll_stub);
    add_safepoint(&made);
    rw_step unbuilt = plain_step(size);
    rw_builder_step(made.builder, &unbuilt);
    for (uint32_t i = 0, integers = 0, floats = 0, stacked = 0; i < ARGUMENTS; i++) {
        bool spills = types[i] == RW_FLOAT ? floats++ >= 8 : integers++ >= machine.argument_count;
        int32_t offset = spills ? 8 * (int32_t)stacked++ : 0;
        if (types[i] < RW_INT)
            rw_builder_root(made.builder,
                            spills ? rw_in_slot(RW_FRAME_BASE, offset)
                                   : rw_in_register(machine.arguments[integers - 1]),
                            types[i]);
    }
    emit_close_frame(code, size);
    emit_jump(code, (const void *)receive);
    made.body.step = rw_frame_pointer_step(64, NULL, 0);
    made.body.argument_size = 8 * stack_words();
    register_body(&made);

    rw_word kept;
    fixture.stack->poll = must_run(collect_at_poll);
    assert_received(enter(emit_forwarder((void (*)(void))code->start, NULL, 0, &kept)), true);
    ck_assert_uint_eq(kept, new_address(100));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("arguments");
    TCase *tests = add_fixture_case(suite, "arguments");
    tcase_add_test(tests, entry_passes_arguments_and_results);
    tcase_add_loop_test(tests, exit_and_native_stubs_pass_arguments_and_results, 0, 4);
    tcase_add_loop_test(tests, results_of_native_code_survive_a_stop_on_the_way_back, 0, 2);
    tcase_add_test(tests, entry_passes_floats_to_a_variadic_function);
    tcase_add_test(tests, thunk_exits_to_its_function);
    tcase_add_loop_test(tests, resolve_moves_the_references_in_its_signature_and_nothing_else, 0,
                        UPDATINGS);
    tcase_add_test(tests, resolve_straight_from_an_entry_has_no_compiled_frame);
    tcase_add_test(tests, resolver_can_take_the_arguments_and_return_a_result);
    tcase_add_test(tests, arguments_are_no_roots_once_a_resolver_has_given_its_result);
    tcase_add_test(tests, frame_not_yet_built_has_only_its_arguments);
    return suite;
}
