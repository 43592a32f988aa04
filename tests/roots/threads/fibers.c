/* Fibers: switching, scanning them where they lie, and owning them. */
#include "tests/support/frames.h"
#include "tests/support/workers.h"

static rw_stack *make_c_fiber(rw_word (*function)(rw_word))
{
    return make_fiber((rw_fiber_options){.start = (const void *)function});
}

/* Parked, with a compiled frame that holds `object`. */
static rw_stack *park_with_root(const void *one_root, uint32_t object, bool is_owned)
{
    rw_stack *fiber = make_fiber(
        (rw_fiber_options){.start = one_root, .is_compiled = true, .is_owned = is_owned});
    resume(fixture.stack, fiber, address_of(object));
    return fiber;
}

static const void *seal_one_root_function(void)
{
    const void *one_root = emit_one_root_function(rw_yield_stub, NULL);
    code_seal(&fixture.code);
    return one_root;
}

static rw_word add_until_zero(rw_word sum)
{
    rw_stack *self = rw_running_stack;
    ck_assert_uint_eq((uintptr_t)__builtin_frame_address(0) % 16, 0);
    ck_assert_int_eq(rw_fiber_state_of(self), RW_FIBER_ACTIVE);
    assert_fails(rw_fiber_resume(self, self, &sum, &error), RW_ERR_USAGE, "is running");
    for (rw_word next; (next = yield(self, sum));)
        sum += next;
    return 1000 + sum;
}

START_TEST(values_go_in_and_out_until_the_fiber_finishes)
{
    rw_stack *fiber = make_c_fiber(add_until_zero);
    trace_or_fail();
    ck_assert_uint_eq(resume(fixture.stack, fiber, 1), 1);
    ck_assert_uint_eq(resume(fixture.stack, fiber, 20), 21);
    ck_assert_int_eq(rw_fiber_state_of(fiber), RW_FIBER_PARKED);
    ck_assert_uint_eq(resume(fixture.stack, fiber, 0), 1021);
    ck_assert_int_eq(rw_fiber_state_of(fiber), RW_FIBER_FINISHED);
    trace_or_fail();
    assert_fails(rw_fiber_resume(fixture.stack, fiber, &(rw_word){0}, &error), RW_ERR_USAGE,
                 "has finished");
    ck_assert_ptr_null(fixture.stack->top);
    ck_assert_ptr_null(rw_running_stack);
}
END_TEST

START_TEST(fiber_needs_a_function_and_memory)
{
    void *memory = fiber_memory();
    const rw_fiber_options cases[] = {
        {.size = FIBER_SIZE, .start = (const void *)add_until_zero},
        {.memory = memory, .size = RW_MIN_FIBER_SIZE - 1, .start = (const void *)add_until_zero},
        {.memory = memory, .size = FIBER_SIZE},
    };
    rw_stack *fiber;
    assert_fails(rw_fiber_create(fixture.runtime, &cases[_i], &fiber, &error), RW_ERR_USAGE,
                 "1024");
}
END_TEST

START_TEST(compiled_fiber_gets_its_own_context)
{
    emit_add(&fixture.code, machine.results[0], machine.context, 0);
    emit_return(&fixture.code);
    code_seal(&fixture.code);
    rw_stack *fiber =
        make_fiber((rw_fiber_options){.start = fixture.code.start, .is_compiled = true});
    fiber->context = &fixture;
    rw_word returned = 0;
    assert_ok(rw_fiber_resume(fixture.stack, fiber, &returned, &error));
    ck_assert_uint_eq(returned, (uintptr_t)&fixture);
}
END_TEST

START_TEST(only_reference_in_each_saved_register_survives_being_parked)
{
    test_frame *older = add_frame(NO_FP, CALL), *newer = add_frame(NO_FP, CALL);
    add_value(older, REGISTER, nth_register(machine.callee_saved, _i), RW_REF, 1);
    newer->yields = true;
    rw_stack *fiber =
        make_fiber((rw_fiber_options){.start = compile_for_fiber(), .is_compiled = true});
    resume(fixture.stack, fiber, 0);
    trace_or_fail();
    ck_assert_uint_eq(fixture.stats.fibers_scanned, 1);
    resume(fixture.stack, fiber, 0);
    resume(fixture.stack, fiber, 0);
    assert_frame(older, true);
}
END_TEST

static void collect_on_a_fiber(void)
{
    resume(fixture.stack, make_fiber((rw_fiber_options){.start = (const void *)trace_or_fail}), 0);
}

START_TEST(only_reference_in_each_saved_register_survives_resuming_a_fiber)
{
    test_frame *frame = add_frame(NO_FP, EXIT);
    add_value(frame, REGISTER, nth_register(machine.callee_saved, _i), RW_REF, 1);
    run_frames(collect_on_a_fiber);
    assert_frame(frame, true);
}
END_TEST

enum { NESTED = 20 };

/* Each is owned by no object, so it is a root only while it is active. */
static rw_word hold_and_nest(rw_word object)
{
    rw_stack *self = rw_running_stack;
    rw_word held = address_of((uint32_t)object);
    rw_scope scope;
    rw_scope_open(self, &scope, &held, 1, RW_REF);
    rw_fiber_options inner = {.start = (const void *)hold_and_nest, .is_owned = true};
    if (object == NESTED)
        trace_or_fail();
    else
        ck_assert_uint_eq(resume(self, make_fiber(inner), object + 1), object + 1);
    ck_assert_uint_eq(held, new_address((uint32_t)object));
    assert_ok(rw_scope_close(self, &scope, &error));
    return yield(self, object);
}

START_TEST(nested_fibers_are_roots_and_each_yields_to_its_resumer)
{
    rw_thread self;
    assert_ok(rw_thread_attach(fixture.runtime, &self, NULL, &error));
    ck_assert_uint_eq(resume(self.stack, make_c_fiber(hold_and_nest), 1), 1);
    ck_assert_uint_eq(fixture.stats.fibers_scanned, NESTED);
    assert_ok(rw_thread_detach(&self, &error));
}
END_TEST

START_TEST(owned_fiber_keeps_its_objects_only_if_its_owner_is_reached)
{
    const void *one_root = seal_one_root_function();
    rw_word roots[] = {address_of(1), address_of(1)};
    assert_ok(rw_globals_add(fixture.runtime, roots, 2, RW_REF, NULL, &error));
    /* Object 1 leads to a cycle, and object 10 is in a cycle that nothing reaches. */
    static const uint32_t owners[] = {1, 2, 3, 10, 11}, held[] = {2, 3, 2, 11, 10};
    for (size_t i = 0; i < 5; i++)
        traced_objects[owners[i]].fiber = park_with_root(one_root, held[i], true);
    for (int round = 0; round < 3; round++) {
        trace_or_fail();
        ck_assert_uint_eq(fixture.stats.fibers_scanned, 3);
        ck_assert(traced_objects[3].is_live && !traced_objects[10].is_live);
    }
    for (size_t i = 0; i < 3; i++)
        ck_assert_uint_eq(resume(fixture.stack, traced_objects[owners[i]].fiber, 0),
                          new_address(held[i]));
}
END_TEST

START_TEST(stack_is_claimed_once_in_each_collection_however_it_is_reached)
{
    const void *one_root = seal_one_root_function();
    rw_stack *root = park_with_root(one_root, 1, false), *owned = park_with_root(one_root, 2, true);
    traced_objects[1].fiber = root;
    ck_assert(rw_stack_is_root(root) && !rw_stack_is_root(owned));
    trace_or_fail();
    ck_assert_uint_eq(fixture.stats.fibers_scanned, 1);
    ck_assert(rw_stack_claim(owned) && !rw_stack_claim(owned));
    rw_settle(fixture.runtime);
    ck_assert(rw_stack_claim(owned));
}
END_TEST

START_TEST(fiber_cannot_run_or_move_between_a_scan_and_its_settling)
{
    test_frame *frame = add_frame(CHAINED, CALL);
    add_derived(frame, FIXED, 0, add_value(frame, FIXED, 1, RW_REF, 1), 8);
    frame->yields = frame->is_movable = true;
    rw_stack *fiber =
        make_fiber((rw_fiber_options){.start = compile_for_fiber(), .is_compiled = true});
    resume(fixture.stack, fiber, 0);
    assert_ok(rw_scan_stack(
        fiber, &(rw_visitor){.visit = ignore_batch, .types = RW_TYPE_BIT(RW_PINNED)}, &error));
    assert_fails(rw_fiber_resume(fixture.stack, fiber, &(rw_word){0}, &error), RW_ERR_USAGE,
                 "not settled");
    assert_fails(rw_fiber_move(fiber, fiber_memory(), FIBER_SIZE, &error), RW_ERR_USAGE,
                 "not settled");
    rw_settle_stack(fiber);
    resume(fixture.stack, fiber, 0);
    resume(fixture.stack, fiber, 0);
    assert_frame(frame, false);
}
END_TEST

static rw_stack *traveller;

/* Collects on whichever thread resumes it, which it is told. */
static rw_word travel(rw_word thread)
{
    rw_stack *self = traveller;
    rw_word held = address_of(100);
    rw_scope scope;
    rw_scope_open(self, &scope, &held, 1, RW_REF);
    for (; thread; thread = yield(self, 0)) {
        ck_assert_ptr_eq(rw_stack_thread(self), (void *)thread);
        ck_assert_ptr_eq(rw_stack_thread(self)->stack, self);
        stop_and_trace();
        ck_assert_uint_eq(held, address_of(100));
    }
    assert_ok(rw_scope_close(self, &scope, &error));
    return held;
}

static void carry_traveller(worker *self)
{
    resume(self->thread.stack, traveller, (rw_word)&self->thread);
    ck_assert_ptr_null(rw_stack_thread(traveller));
    ck_assert_ptr_null(rw_running_stack);
}

START_TEST(fiber_goes_on_in_other_threads_and_outlives_them)
{
    traveller = make_c_fiber(travel);
    for (int leg = 0; leg < 5; leg++) {
        start_worker(carry_traveller);
        finish_workers();
        stop_and_trace();
    }
    ck_assert_uint_eq(resume(fixture.stack, traveller, 0), address_of(100));
}
END_TEST

static void note_code(void *counts, const rw_code *code)
{
    ((uint32_t *)counts)[rw_code_start(code) != fixture.code.start]++;
}

START_TEST(code_is_listed_while_any_stack_has_a_frame_of_it)
{
    const void *first = emit_one_root_function(rw_yield_stub, NULL),
               *second = seal_one_root_function();
    rw_stack *fibers[] = {park_with_root(first, 1, false), park_with_root(first, 2, true),
                          park_with_root(second, 3, true)};
    uint32_t counts[2] = {0};
    assert_ok(rw_code_on_stacks(fixture.runtime, note_code, counts, &error));
    ck_assert(counts[0] == 2 && counts[1] == 1);
    resume(fixture.stack, fibers[0], 0);
    rw_stack_destroy(fibers[1]);
    assert_ok(rw_code_on_stacks(fixture.runtime, note_code, counts, &error));
    ck_assert(counts[0] == 2 && counts[1] == 2);
    rw_code_unregister(fixture.runtime, rw_code_find(fixture.runtime, second));
    assert_fails(rw_code_on_stacks(fixture.runtime, note_code, counts, &error), RW_ERR_NO_MAP,
                 "no registered code");
}
END_TEST

START_TEST(only_the_running_fiber_yields_and_only_an_owned_one_is_adopted_once)
{
    rw_stack *loose = make_fiber((rw_fiber_options){.start = (const void *)yield});
    rw_stack *owned =
        make_fiber((rw_fiber_options){.start = (const void *)yield, .is_owned = true});
    rw_word word = 0;
    assert_fails(rw_fiber_yield(fixture.stack, &word, &error), RW_ERR_USAGE, "running fiber");
    assert_fails(rw_fiber_yield(loose, &word, &error), RW_ERR_USAGE, "running fiber");
    assert_fails(rw_fiber_adopt(fixture.stack, &error), RW_ERR_USAGE, "is_owned");
    assert_fails(rw_fiber_adopt(loose, &error), RW_ERR_USAGE, "is_owned");
    assert_ok(rw_fiber_adopt(owned, &error));
    assert_fails(rw_fiber_adopt(owned, &error), RW_ERR_USAGE, "another object");
}
END_TEST

static rw_stack *migrating_fiber;

static void yield_from_c(void *is_native)
{
    if (is_native)
        rw_native_leave(rw_stack_thread(migrating_fiber));
    yield(migrating_fiber, 0);
    if (is_native)
        rw_native_enter(rw_stack_thread(migrating_fiber));
}

static rw_word yield_inside_a_call(rw_word is_native)
{
    if (is_native)
        rw_call_blocking(rw_stack_thread(migrating_fiber), must_run(yield_from_c), migrating_fiber);
    else
        rw_call_conservative(migrating_fiber, must_run(yield_from_c), NULL);
    return rw_stack_thread(migrating_fiber)->is_native;
}

static void finish_migrating_fiber(worker *self)
{
    assert_quietly(resume(self->thread.stack, migrating_fiber, 0) == 0);
}

START_TEST(call_that_a_fiber_ends_on_another_thread_leaves_the_first_thread_alone)
{
    rw_thread self;
    assert_ok(rw_thread_attach(fixture.runtime, &self, NULL, &error));
    migrating_fiber = make_c_fiber(yield_inside_a_call);
    resume(self.stack, migrating_fiber, (rw_word)_i);
    rw_native_enter(&self);
    start_worker(finish_migrating_fiber);
    finish_workers();
    ck_assert(self.is_native && !rw_running_stack);
    rw_native_leave(&self);
    assert_ok(rw_thread_detach(&self, &error));
}
END_TEST

Suite *test_suite(void)
{
    int saved = __builtin_popcount(machine.callee_saved);
    Suite *suite = suite_create("fibers");
    TCase *tests = add_fixture_case(suite, "fibers");
    tcase_add_test(tests, only_the_running_fiber_yields_and_only_an_owned_one_is_adopted_once);
    tcase_add_test(tests, values_go_in_and_out_until_the_fiber_finishes);
    tcase_add_loop_test(tests, fiber_needs_a_function_and_memory, 0, 3);
    tcase_add_test(tests, compiled_fiber_gets_its_own_context);
    tcase_add_loop_test(tests, only_reference_in_each_saved_register_survives_being_parked, 0,
                        saved);
    tcase_add_loop_test(tests, only_reference_in_each_saved_register_survives_resuming_a_fiber, 0,
                        saved);
    tcase_add_test(tests, nested_fibers_are_roots_and_each_yields_to_its_resumer);
    tcase_add_test(tests, owned_fiber_keeps_its_objects_only_if_its_owner_is_reached);
    tcase_add_test(tests, stack_is_claimed_once_in_each_collection_however_it_is_reached);
    tcase_add_test(tests, fiber_cannot_run_or_move_between_a_scan_and_its_settling);
    tcase_add_test(tests, fiber_goes_on_in_other_threads_and_outlives_them);
    tcase_add_test(tests, code_is_listed_while_any_stack_has_a_frame_of_it);
    tcase_add_loop_test(
        tests, call_that_a_fiber_ends_on_another_thread_leaves_the_first_thread_alone, 0, 2);
    return suite;
}
