/* What the verifier remembers and how it ranks that, with an interpreter frame and a heap that is
 * only arithmetic: each collection moves every object a page up. */
#include "roots/debug/suspects.h"
#include "tests/support/support.h"

#include <string.h>

enum { PAGE = 4096, OBJECT_SIZE = 32, SLOTS = 100 };

static const uintptr_t heap_start = (uintptr_t)1 << 60;

static test_allocator allocator;
static rw_runtime *runtime;
static rw_stack *stack;
static rw_verifier *verifier;
static uintptr_t page;

static struct {
    rw_interpreter_record record;
    const char *name;
    uint32_t position;
    rw_word slots[SLOTS];
    uint64_t roots, shown[2];
    unsigned walks, fickle_walk; /* in which slot 0's bit is flipped */
} frame;

static uintptr_t object(uintptr_t number)
{
    return page + number * OBJECT_SIZE;
}

static rw_region locate(void *context, uintptr_t pointer, rw_extent *found)
{
    (void)context;
    uintptr_t start = pointer - pointer % OBJECT_SIZE;
    *found = (rw_extent){start, start, start + OBJECT_SIZE};
    if (pointer - page < PAGE)
        return RW_IN_OBJECT;
    return pointer >= heap_start ? RW_NO_OBJECT : RW_OUTSIDE_HEAP;
}

static void *describe(const rw_interpreter_record *record, void *newer,
                      rw_interpreter_frame *described)
{
    (void)record;
    if (newer)
        return NULL;
    frame.shown[0] = frame.roots ^ (++frame.walks == frame.fickle_walk);
    *described =
        (rw_interpreter_frame){.name = frame.name, .position = frame.position, .span_count = 1};
    described->spans[0] = (rw_span){frame.slots, .count = SLOTS, .bitmap = frame.shown};
    return &frame;
}

static void set_up(void)
{
    test_allocator_init(&allocator);
    assert_ok(
        rw_runtime_create(&(rw_runtime_options){.allocator = &allocator.hooks}, &runtime, &error));
    assert_ok(rw_stack_create(runtime, &stack, &error));
    assert_ok(rw_verifier_create(runtime, locate, NULL, &verifier, &error));
    page = heap_start;
    frame.name = "f";
    rw_interpreter_open(stack, &frame.record, describe, false);
}

static void tear_down(void)
{
    rw_verifier_destroy(verifier);
    rw_runtime_destroy(runtime);
    ck_assert_uint_eq(allocator.live_bytes, 0);
}

static void collect(void)
{
    if (rw_verify(verifier, &error) != RW_OK)
        ck_abort_msg("%s", error.message);
    page += PAGE;
    rw_settle(runtime);
}

static const char *suspects(uintptr_t address)
{
    ck_assert(rw_verifier_explain(verifier, (const void *)address, &error));
    return strchr(error.message, '\n');
}

START_TEST(note_outlasts_many_others_while_its_pointer_is_on_the_stack)
{
    collect();
    uintptr_t stale = frame.slots[0] = object(0), forgotten = object(1);
    size_t bytes = 0;
    for (frame.position = 0; frame.position < 4 * RW_MAX_SUSPECTS / SLOTS; frame.position++) {
        for (uintptr_t i = 1; i < SLOTS; i++)
            frame.slots[i] = object(i);
        collect();
        if (frame.position == RW_MAX_SUSPECTS / SLOTS)
            bytes = allocator.live_bytes;
    }
    ck_assert_str_eq(suspects(stale + 8), "\n  f at position 0: slot 0");
    ck_assert_ptr_nonnull(strstr(error.message, "at collection 2,"));
    ck_assert_ptr_nonnull(strstr(suspects(frame.slots[9]), "slot 9"));
    ck_assert(!rw_verifier_explain(verifier, (const void *)forgotten, NULL));
    ck_assert_uint_eq(allocator.live_bytes, bytes);
}

START_TEST(slots_that_went_stale_before_without_harm_come_last)
{
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < 9; i++)
            frame.slots[i] = round || i != 5 ? object(0) : 0;
        collect();
    }
    ck_assert_str_eq(suspects(frame.slots[0]), "\n  f at position 0: slot 5"
                                               "\n  f at position 0: slot 0"
                                               "\n  f at position 0: slot 1");
}

START_TEST(stale_root_is_traced_to_the_same_slot_at_an_earlier_position)
{
    for (size_t i = 0; i < 9; i++)
        frame.slots[i] = object(0);
    collect();
    frame.position = 4;
    frame.roots = 1 << 7;
    assert_fails(rw_verify(verifier, &error), RW_ERR_MAP, "f at position 4: slot 7 holds",
                 "collection 1,", "one of\n  f at position 0: slot 7\n");
}

START_TEST(slot_that_is_in_the_map_is_not_blamed)
{
    frame.slots[0] = frame.slots[1] = object(0);
    frame.roots = 1;
    collect();
    ck_assert_str_eq(suspects(frame.slots[1]), "\n  f at position 0: slot 1");
}

START_TEST(object_that_stayed_is_not_blamed_on_a_slot)
{
    uintptr_t stayed = frame.slots[0] = object(0);
    assert_ok(rw_verify(verifier, &error));
    frame.slots[0] = 0;
    collect();
    ck_assert(!rw_verifier_explain(verifier, (const void *)stayed, &error));
}

START_TEST(name_is_copied_escaped_and_shortened)
{
    static char name[300] = "a; \"b\"\n\xff\xc3\xa9";
    memset(name + strlen(name), 'x', 200);
    frame.name = name;
    frame.slots[99] = object(0);
    collect();
    name[0] = '?';
    const char *text = suspects(frame.slots[99]);
    ck_assert_ptr_eq(strstr(text, "\n  a; \"b\"\\x0a\\xff\xc3\xa9xxx"), text);
    ck_assert_ptr_nonnull(strstr(text, "xxx... at position 0: slot 99"));
}

/* The second walk is the scan's. */
START_TEST(scan_that_differs_from_the_cursor_is_refused)
{
    frame.slots[0] = object(0);
    frame.roots = (uint64_t)_i;
    frame.fickle_walk = 2;
    assert_fails(rw_verify(verifier, &error), RW_ERR_STACK,
                 _i ? "slot 0 is a root to the cursor, and not to the scan"
                    : "and the cursor does not");
}

static rw_word hold_an_object(rw_word held)
{
    rw_scope scope;
    rw_scope_open(rw_running_stack, &scope, &held, 1, RW_REF);
    assert_ok(rw_fiber_yield(rw_running_stack, &(rw_word){0}, &error));
    ck_abort();
    return 0;
}

START_TEST(owned_fiber_is_checked_unless_it_may_be_dead)
{
    static char memory[1 << 18];
    rw_stack *fiber;
    rw_fiber_options options = {.memory = memory,
                                .size = sizeof memory,
                                .start = (const void *)hold_an_object,
                                .is_compiled = false,
                                .is_owned = true};
    assert_ok(rw_fiber_create(runtime, &options, &fiber, &error));
    assert_ok(rw_fiber_resume(stack, fiber, &(rw_word){object(0)}, &error));
    collect();
    rw_stack_claim(fiber);
    collect();
    assert_fails(rw_verify(verifier, &error), RW_ERR_MAP, "scope: slot 0 holds");
    rw_stack_destroy(fiber);
}

START_TEST(globals_and_handles_are_checked_too)
{
    static const rw_word static_object = 0;
    rw_word global = (rw_word)&static_object;
    rw_globals *again;
    assert_ok(rw_globals_add(runtime, &global, 1, RW_REF, NULL, &error));
    assert_ok(rw_verify(verifier, &error));
    assert_ok(rw_globals_add(runtime, &global, 1, RW_REF, &again, &error));
    assert_fails(rw_verify(verifier, &error), RW_ERR_MAP, "the global root", "reported twice");
    rw_globals_remove(runtime, again);
    rw_handle weak;
    assert_ok(rw_handle_create(runtime, RW_HANDLE_WEAK, object(0), &weak, &error));
    collect();
    assert_fails(rw_verify(verifier, &error), RW_ERR_MAP, "the weak handle", "is no object");
}

START_TEST(refusals_are_reported)
{
    rw_verifier *other = NULL;
    assert_fails(rw_verifier_create(runtime, NULL, NULL, &other, &error), RW_ERR_USAGE, "locates");
    allocator.failing_call = allocator.calls + 1;
    assert_fails(rw_verifier_create(runtime, locate, NULL, &other, &error), RW_ERR_MEMORY,
                 "memory");
    frame.roots = 1;
    allocator.failing_call = allocator.calls + 1;
    assert_fails(rw_verify(verifier, &error), RW_ERR_MEMORY, "memory");
    assert_ok(rw_verify(verifier, &error));
}

START_TEST(scan_that_was_not_settled_is_refused)
{
    assert_ok(rw_scan(runtime, &(rw_visitor){.visit = ignore_batch}, &error));
    assert_fails(rw_verify(verifier, &error), RW_ERR_USAGE, "not settled", "rw_settle");
    rw_settle(runtime);
    assert_ok(rw_verify(verifier, &error));
}

/* Deep enough that the verifier's own frames leave the scope intact. It is not a local, since a
 * sanitizer may keep those elsewhere. */
__attribute__((noinline)) static void forget_to_close(rw_stack *on)
{
    enum { DEPTH = 32 << 10 };
    rw_scope_open(on, (rw_scope *)((char *)__builtin_frame_address(0) - DEPTH), NULL, 0, RW_REF);
}

static rw_word verify_after_forgetting(rw_word on)
{
    rw_checkpoint checkpoint = rw_stack_checkpoint((rw_stack *)on);
    forget_to_close((rw_stack *)on);
    rw_status status = rw_verify(verifier, &error);
    rw_stack_drop((rw_stack *)on, checkpoint);
    return status;
}

static rw_word verify_at_once(void)
{
    return rw_verify(verifier, &error);
}

static rw_status run_on_fiber(const void *start, char *memory, size_t size)
{
    rw_stack *fiber;
    assert_ok(rw_fiber_create(runtime, &(rw_fiber_options){memory, size, .start = start}, &fiber,
                              &error));
    rw_word value = (rw_word)fiber;
    assert_ok(rw_fiber_resume(stack, fiber, &value, &error));
    rw_stack_destroy(fiber);
    return (rw_status)value;
}

START_TEST(scope_whose_function_has_returned_is_refused)
{
    static char memory[128 << 10];
    rw_status status =
        _i ? run_on_fiber((const void *)verify_after_forgetting, memory, sizeof memory)
           : (rw_status)verify_after_forgetting((rw_word)stack);
    assert_fails(status, RW_ERR_USAGE, "a frame that has returned");
    assert_ok(rw_verify(verifier, &error));
}

START_TEST(records_below_a_fiber_that_lies_in_its_resumers_stack_are_alive)
{
    char memory[128 << 10];
    assert_ok(run_on_fiber((const void *)verify_at_once, memory, sizeof memory));
}

START_TEST(root_that_is_no_object_is_given_with_its_type)
{
    frame.slots[0] = 0x791;
    frame.roots = 1;
    assert_fails(rw_verify(verifier, &error), RW_ERR_MAP, "0x791", "read as RW_REF");
    frame.roots = 0;
    assert_ok(rw_globals_add(runtime, frame.slots, 1, RW_TAGGED, NULL, &error));
    assert_fails(rw_verify(verifier, &error), RW_ERR_MAP, "read as RW_TAGGED", "has no tags");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("verifier's notes");
    TCase *tests = add_case(suite, "notes");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, note_outlasts_many_others_while_its_pointer_is_on_the_stack);
    tcase_add_test(tests, slots_that_went_stale_before_without_harm_come_last);
    tcase_add_test(tests, stale_root_is_traced_to_the_same_slot_at_an_earlier_position);
    tcase_add_test(tests, slot_that_is_in_the_map_is_not_blamed);
    tcase_add_test(tests, object_that_stayed_is_not_blamed_on_a_slot);
    tcase_add_test(tests, name_is_copied_escaped_and_shortened);
    tcase_add_loop_test(tests, scan_that_differs_from_the_cursor_is_refused, 0, 2);
    tcase_add_test(tests, owned_fiber_is_checked_unless_it_may_be_dead);
    tcase_add_test(tests, globals_and_handles_are_checked_too);
    tcase_add_test(tests, refusals_are_reported);
    tcase_add_test(tests, scan_that_was_not_settled_is_refused);
    tcase_add_loop_test(tests, scope_whose_function_has_returned_is_refused, 0, 2);
    tcase_add_test(tests, records_below_a_fiber_that_lies_in_its_resumers_stack_are_alive);
    tcase_add_test(tests, root_that_is_no_object_is_given_with_its_type);
    return suite;
}
