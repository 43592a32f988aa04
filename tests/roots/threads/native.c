/* Threads in native code, calls out and back in, and global handles. */
#include "tests/support/workers.h"

#include <pthread.h>

static const void *one_root;
static atomic_bool is_blocked, may_return, has_returned;

static void block(void *context)
{
    (void)context;
    is_blocked = true;
    await_flag(&may_return);
}

static rw_word block_inline(rw_thread *thread, rw_word reference)
{
    rw_scope scope;
    rw_scope_open(thread->stack, &scope, &reference, 1, RW_REF);
    rw_native_enter(thread);
    block(NULL);
    rw_native_leave(thread);
    assert_ok(rw_scope_close(thread->stack, &scope, &error));
    return reference;
}

static rw_word block_by_call(rw_thread *thread, rw_word reference)
{
    rw_scope scope;
    rw_scope_open(thread->stack, &scope, &reference, 1, RW_REF);
    rw_call_blocking(thread, must_run(block), NULL);
    assert_ok(rw_scope_close(thread->stack, &scope, &error));
    return reference;
}

static rw_word block_by_stub(rw_thread *thread, rw_word reference)
{
    return call_with_root(thread->stack, one_root, reference, 0);
}

static rw_word (*way_to_block)(rw_thread *thread, rw_word reference);

static void block_holding_an_object(worker *self)
{
    rw_word held = way_to_block(&self->thread, address_of(1));
    has_returned = true;
    ck_assert(!self->thread.is_native);
    ck_assert_uint_eq(held, new_address(1));
}

START_TEST(stop_does_not_wait_for_native_code_which_stops_on_its_way_back)
{
    rw_word (*const ways[])(rw_thread *, rw_word) = {block_inline, block_by_call, block_by_stub};
    way_to_block = ways[_i];
    if (way_to_block == block_by_stub)
        one_root = emit_one_root_function(rw_native_stub, (const void *)block);
    code_seal(&fixture.code);
    start_worker(block_holding_an_object);
    await_flag(&is_blocked);
    assert_ok(rw_world_stop(fixture.runtime, RW_NO_TIMEOUT, &error));
    may_return = true;
    await_held_threads(1);
    trace_or_fail();
    ck_assert(!has_returned);
    rw_world_resume(fixture.runtime);
    finish_workers();
}
END_TEST

enum { DEPTH = 400 };

/* Native code that holds an object of its own, and calls compiled code that holds another. */
static void call_back(rw_word level)
{
    rw_thread *thread = rw_stack_thread(rw_running_stack);
    assert_quietly(__atomic_load_n(&thread->is_native, __ATOMIC_RELAXED));
    if (level == DEPTH) {
        block(NULL);
        return;
    }
    rw_native_leave(thread);
    uint32_t object = 2 * (uint32_t)level + 2;
    rw_word held = address_of(object);
    rw_scope scope;
    rw_scope_open(thread->stack, &scope, &held, 1, RW_REF);
    rw_word kept = call_with_root(thread->stack, one_root, address_of(object + 1), level + 1);
    assert_quietly(held == new_address(object) && kept == new_address(object + 1));
    assert_quietly(rw_scope_close(thread->stack, &scope, &error) == RW_OK);
    rw_native_enter(thread);
}

START_TEST(calls_out_and_back_in_nest_to_any_depth)
{
    way_to_block = block_by_stub;
    one_root = emit_one_root_function(rw_native_stub, (const void *)call_back);
    code_seal(&fixture.code);
    start_worker(block_holding_an_object);
    await_flag(&is_blocked);
    stop_and_trace();
    ck_assert_uint_eq(fixture.stats.frames_compiled, DEPTH + 1);
    may_return = true;
    finish_workers();
}
END_TEST

static void *block_unattached(void *stack)
{
    return (void *)call_with_root(stack, one_root, address_of(1), 0);
}

START_TEST(host_that_stops_a_thread_by_its_own_means_can_scan_it)
{
    one_root = emit_one_root_function(rw_native_stub, (const void *)block);
    code_seal(&fixture.code);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, block_unattached, fixture.stack), 0);
    await_flag(&is_blocked);
    trace_or_fail();
    may_return = true;
    void *kept;
    pthread_join(thread, &kept);
    ck_assert_uint_eq((uintptr_t)kept, new_address(1));
}
END_TEST

static rw_handle make_handle(rw_handle_kind kind, uint32_t object)
{
    rw_handle made;
    assert_ok(rw_handle_create(fixture.runtime, kind, address_of(object), &made, &error));
    return made;
}

START_TEST(strong_handle_follows_pinned_one_holds_still_and_weak_one_keeps_nothing)
{
    rw_handle strong = make_handle(RW_HANDLE_STRONG, 1), pinned = make_handle(RW_HANDLE_PINNED, 2);
    rw_handle weak[] = {make_handle(RW_HANDLE_WEAK, 1), make_handle(RW_HANDLE_WEAK, 2),
                        make_handle(RW_HANDLE_WEAK, 3)};
    trace_or_fail();
    ck_assert_uint_eq(*strong.slot, new_address(1));
    ck_assert_uint_eq(*pinned.slot, old_address(2));
    ck_assert_uint_eq(*weak[0].slot, new_address(1));
    ck_assert_uint_eq(*weak[1].slot, old_address(2));
    ck_assert_uint_eq(*weak[2].slot, 0);
    assert_ok(rw_handle_destroy(fixture.runtime, strong, &error));
    assert_ok(rw_handle_destroy(fixture.runtime, pinned, &error));
    trace_or_fail();
    ck_assert_uint_eq(*weak[0].slot | *weak[1].slot, 0);
}
END_TEST

START_TEST(many_handles_keep_their_slots_and_freed_ones_are_used_again)
{
    static rw_handle handles[OBJECTS + 1];
    for (uint32_t object = 1; object <= OBJECTS; object++)
        handles[object] = make_handle(RW_HANDLE_STRONG, object);
    for (uint32_t object = 2; object <= OBJECTS; object += 2)
        assert_ok(rw_handle_destroy(fixture.runtime, handles[object], &error));
    trace_or_fail();
    ck_assert_uint_eq(fixture.stats.roots_slot, OBJECTS / 2);
    size_t calls = fixture.allocator.calls;
    for (uint32_t object = 2; object <= OBJECTS; object += 2)
        handles[object] = make_handle(RW_HANDLE_STRONG, object);
    ck_assert_uint_eq(fixture.allocator.calls, calls);
    for (uint32_t object = 1; object <= OBJECTS; object++)
        ck_assert_uint_eq(*handles[object].slot, new_address(object));
}
END_TEST

START_TEST(freeing_a_handle_twice_is_refused_even_once_its_slot_is_reused)
{
    rw_handle first = make_handle(RW_HANDLE_STRONG, 1);
    assert_ok(rw_handle_destroy(fixture.runtime, first, &error));
    assert_fails(rw_handle_destroy(fixture.runtime, first, &error), RW_ERR_USAGE,
                 "destroyed already");
    rw_handle second = make_handle(RW_HANDLE_STRONG, 2);
    ck_assert_ptr_eq(second.slot, first.slot);
    assert_fails(rw_handle_destroy(fixture.runtime, first, &error), RW_ERR_USAGE,
                 "destroyed already");
    assert_ok(rw_handle_destroy(fixture.runtime, (rw_handle){0}, &error));
    assert_fails(rw_handle_create(fixture.runtime, (rw_handle_kind)3, 0, &first, &error),
                 RW_ERR_USAGE, "strong, pinned or weak");
    trace_or_fail();
    ck_assert_uint_eq(*second.slot, new_address(2));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("native code");
    TCase *tests = add_threaded_case(suite, "calls");
    tcase_add_loop_test(tests, stop_does_not_wait_for_native_code_which_stops_on_its_way_back, 0,
                        3);
    tcase_add_test(tests, calls_out_and_back_in_nest_to_any_depth);
    tcase_add_test(tests, host_that_stops_a_thread_by_its_own_means_can_scan_it);

    tests = add_fixture_case(suite, "handles");
    tcase_add_test(tests, strong_handle_follows_pinned_one_holds_still_and_weak_one_keeps_nothing);
    tcase_add_test(tests, many_handles_keep_their_slots_and_freed_ones_are_used_again);
    tcase_add_test(tests, freeing_a_handle_twice_is_refused_even_once_its_slot_is_reused);
    return suite;
}
