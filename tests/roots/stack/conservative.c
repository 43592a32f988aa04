/* Roots that pin or point into an object: in maps, and in C frames that are scanned conservatively.
 */
#include "tests/support/frames.h"
#include "tests/support/workers.h"

#include <sched.h>

static test_frame *add_frame_of_each_type(style chosen)
{
    test_frame *frame = add_frame(chosen, EXIT);
    for (rw_type type = RW_REF; type <= RW_AMBIGUOUS; type++)
        if (type == RW_REF || type >= RW_PINNED)
            add_value(frame, FIXED, type, type, 1 + type)->distance = type > RW_PINNED ? 24 : 0;
    return frame;
}

START_TEST(pinned_and_ambiguous_roots_stay_and_interior_ones_keep_their_offset)
{
    test_frame *frame = add_frame_of_each_type((style)_i);
    add_value(frame, REGISTER, machine.context, RW_INTERIOR, 10)->distance = 5;
    add_derived(frame, BY_SP, 0, add_value(frame, BY_SP, 1, RW_PINNED, 11), 8);
    add_value(frame, BY_SP, 2, RW_INTERIOR, 0);
    run_frames(trace_or_fail);
    assert_frame(frame, true);
    for (uint32_t object = 1; object <= 11; object++)
        ck_assert_int_eq(traced_objects[object].is_pinned,
                         object == 1 + RW_PINNED || object == 1 + RW_AMBIGUOUS || object == 11);
    ck_assert_uint_eq(fixture.stats.roots_pinned, 3);
}
END_TEST

static void note_type(void *seen, const rw_batch *batch)
{
    *(uint32_t *)seen |= RW_TYPE_BIT(batch->type);
}

static void scan_for_each_set_of_types(void)
{
    const uint32_t present = RW_TYPE_BIT(RW_REF) | RW_TYPE_BIT(RW_PINNED) |
                             RW_TYPE_BIT(RW_INTERIOR) | RW_TYPE_BIT(RW_AMBIGUOUS);
    uint32_t seen = 0;
    rw_visitor visitor = {.visit = note_type, .context = &seen};
    assert_fails(rw_scan_stack(fixture.stack, &visitor, &error), RW_ERR_USAGE, "RW_AMBIGUOUS",
                 "`types`");
    ck_assert_uint_eq(seen, RW_TYPE_BIT(RW_REF));
    for (visitor.types = RW_TYPE_BIT(RW_REF); visitor.types <= RW_ALL_ROOTS;
         visitor.types += RW_TYPE_BIT(RW_REF)) {
        seen = 0;
        assert_ok(rw_scan_stack(fixture.stack, &visitor, &error));
        ck_assert_uint_eq(seen, visitor.types & present);
    }
}

START_TEST(visitor_gets_just_the_types_it_asks_for_and_must_ask_for_the_rare_ones)
{
    add_frame_of_each_type(CHAINED);
    run_frames(scan_for_each_set_of_types);
}
END_TEST

/* Ways for conservative code to meet a collection. */
static rw_thread *running;
static atomic_bool is_ready, has_collected;

static void collect_here(void *context)
{
    (void)context;
    stop_and_trace();
}

static void allocate(void)
{
    rw_call_precise(running->stack, must_run(collect_here), NULL);
}

static void poll_until_collected(void)
{
    for (is_ready = true; !has_collected; sched_yield())
        rw_thread_poll(running);
}

static void await_collection(void *context)
{
    (void)context;
    is_ready = true;
    await_flag(&has_collected);
}

static void block(void)
{
    rw_call_blocking(running, must_run(await_collection), NULL);
}

static void resume_a_fiber_that_allocates(void)
{
    resume(running->stack, make_fiber((rw_fiber_options){.start = (const void *)allocate}), 0);
}

static const struct {
    void (*run)(void);
    bool needs_collector;
} meetings[] = {
    {allocate, false},
    {resume_a_fiber_that_allocates, false},
    {poll_until_collected, true},
    {block, true},
};

enum { MEETINGS = sizeof meetings / sizeof *meetings };

static void (*unchanged_code)(void *context);
static void (*meet_collection)(void);

static void run_unchanged_code(worker *self)
{
    running = &self->thread;
    rw_call_conservative(running->stack, must_run(unchanged_code), NULL);
}

/* The worker's stack is new, so it holds no stray copy of any address. */
static void run_conservatively(void (*function)(void *context), int meeting)
{
    unchanged_code = function;
    meet_collection = meetings[meeting].run;
    start_worker(run_unchanged_code);
    if (meetings[meeting].needs_collector) {
        await_flag(&is_ready);
        stop_and_trace();
        has_collected = true;
    }
    finish_workers();
}

static void emit_set(rw_register reg, rw_word word)
{
    code_buffer *code = &fixture.code;
    emit_constant(code, machine.count, word);
    emit_store(code, machine.count, machine.sp, 0);
    emit_load(code, reg, machine.sp, 0);
    emit_constant(code, machine.count, 0);
    emit_store(code, machine.count, machine.sp, 0);
}

/* A C function with no map, as an optimiser might make it. Object 2 is dead by the call. */
START_TEST(only_reference_in_each_saved_register_of_a_c_frame_pins_its_object)
{
    int n = _i / MEETINGS, generals = __builtin_popcount(machine.callee_saved);
    rw_register reg = n < generals
                          ? nth_register(machine.callee_saved, n)
                          : machine.first_float + nth_register(machine.saved_floats, n - generals);
    code_buffer *code = &fixture.code;
    emit_open_frame(code, 32);
    emit_store(code, reg, machine.sp, 8);
    emit_set(reg, old_address(2));
    emit_set(reg, old_address(1) + 8);
    emit_call(code, (const void *)meetings[_i % MEETINGS].run);
    emit_load(code, reg, machine.sp, 8);
    emit_close_frame(code, 32);
    emit_return(code);
    code_seal(code);
    run_conservatively((void (*)(void *))code->start, _i % MEETINGS);
    ck_assert(traced_objects[1].is_pinned);
    ck_assert(!traced_objects[2].is_live);
}
END_TEST

/* Each level holds more objects than x86-64 has callee-saved registers. */
__attribute__((noinline)) static void hold_in_locals(uint32_t first)
{
    uintptr_t a = address_of(first), b = address_of(first + 1), c = address_of(first + 2),
              d = address_of(first + 3), e = address_of(first + 4), f = address_of(first + 5),
              g = address_of(first + 6), h = address_of(first + 7);
    if (first > 8)
        hold_in_locals(first - 8);
    else
        meet_collection();
    assert_quietly(a == address_of(first) && b == address_of(first + 1));
    assert_quietly(c == address_of(first + 2) && d == address_of(first + 3));
    assert_quietly(e == address_of(first + 4) && f == address_of(first + 5));
    assert_quietly(g == address_of(first + 6) && h == address_of(first + 7));
}

static void hold_many(void *context)
{
    (void)context;
    hold_in_locals(161);
}

static void hold_and_nest(void *context)
{
    uintptr_t held = address_of(500);
    rw_call_conservative(running->stack, must_run(hold_many), context);
    assert_quietly(held == address_of(500));
}

START_TEST(locals_of_optimised_and_nested_c_frames_stay_valid)
{
    run_conservatively(hold_and_nest, _i);
    ck_assert(traced_objects[168].is_pinned && traced_objects[500].is_pinned);
    ck_assert(!traced_objects[300].is_live);
}
END_TEST

static const void *newer_function;

static void hold_between_precise_frames(void *context)
{
    (void)context;
    uintptr_t held = address_of(2);
    rw_word kept = rw_enter(fixture.stack, newer_function, NULL, NULL).integers[0];
    ck_assert_uint_eq(kept, new_address(3));
    ck_assert_uint_eq(held, address_of(2));
}

static void enter_unchanged_code(void)
{
    rw_call_conservative(fixture.stack, must_run(hold_between_precise_frames), NULL);
}

/* The newer frame's object is a constant in its code, since an argument would be in C frames. */
START_TEST(frames_older_and_newer_than_conservative_ones_stay_precise)
{
    const void *one_root = emit_one_root_function(rw_exit_stub, (const void *)trace_or_fail);
    const void *older_function =
        emit_one_root_function(rw_exit_stub, (const void *)enter_unchanged_code);
    newer_function = fixture.code.here;
    emit_constant(&fixture.code, machine.arguments[0], old_address(3));
    emit_jump(&fixture.code, one_root);
    const void *start = fixture.code.here;
    emit_constant(&fixture.code, machine.arguments[0], old_address(1));
    emit_jump(&fixture.code, older_function);
    code_seal(&fixture.code);
    rw_stack *fiber = make_fiber((rw_fiber_options){.start = start, .is_compiled = true});
    rw_stack *resumer = fixture.stack;
    fixture.stack = fiber;
    ck_assert_uint_eq(resume(resumer, fiber, 0), new_address(1));
}
END_TEST

static void collect_without_saving(void *context)
{
    (void)context;
    rw_scope scope;
    rw_scope_open(fixture.stack, &scope, NULL, 0, RW_REF);
    assert_fails(trace(), RW_ERR_STACK, "have not been saved", "rw_call_precise");
    rw_call_precise(fixture.stack, must_run(collect_here), NULL);
    assert_ok(rw_scope_close(fixture.stack, &scope, &error));
}

START_TEST(scanning_conservative_frames_whose_registers_are_unsaved_is_an_error)
{
    rw_call_conservative(fixture.stack, must_run(collect_without_saving), NULL);
    ck_assert_ptr_null(fixture.stack->top);
    ck_assert_ptr_null(rw_running_stack);
}
END_TEST

Suite *test_suite(void)
{
    int saved = __builtin_popcount(machine.callee_saved) + __builtin_popcount(machine.saved_floats);
    Suite *suite = suite_create("pinning");
    TCase *tests = add_fixture_case(suite, "maps");
    tcase_add_loop_test(tests, pinned_and_ambiguous_roots_stay_and_interior_ones_keep_their_offset,
                        0, COMPILED_STYLES);
    tcase_add_test(tests, visitor_gets_just_the_types_it_asks_for_and_must_ask_for_the_rare_ones);

    tests = add_threaded_case(suite, "conservative");
    tcase_add_loop_test(tests, only_reference_in_each_saved_register_of_a_c_frame_pins_its_object,
                        0, saved * MEETINGS);
    tcase_add_loop_test(tests, locals_of_optimised_and_nested_c_frames_stay_valid, 0, MEETINGS);
    tcase_add_test(tests, frames_older_and_newer_than_conservative_ones_stay_precise);
    tcase_add_test(tests, scanning_conservative_frames_whose_registers_are_unsaved_is_an_error);
    return suite;
}
