/* What a walk sees of inlined calls, monitors and objects in frames. */
#include "tests/roots/deopt/support/chain.h"

#include <pthread.h>
#include <string.h>

static void assert_level(const rw_cursor *cursor, uint32_t number, uint32_t level)
{
    rw_inlined meant = describe_level(number, level);
    const rw_frame *found = &cursor->frame;
    ck_assert(found->kind == RW_FRAME_COMPILED && found->level == level);
    ck_assert_str_eq(found->name, meant.name);
    ck_assert(found->method == meant.method && found->position == meant.position);
    ck_assert(found->code == chains.frames[number].code);
    ck_assert_uint_eq(found->pc, (uintptr_t)chains.frames[number].returns_to);
}

/* From each level in turn, a copy of the cursor goes on to the bottom after a collection. */
static void walk_from_every_level(void)
{
    for (uint32_t start = 0; start < 3 * LEVELS; start++) {
        rw_cursor cursor = cursor_at(start / LEVELS, start % LEVELS);
        trace_or_fail();
        for (uint32_t at = start + 1; at-- > 0;) {
            assert_level(&cursor, at / LEVELS, at % LEVELS);
            ck_assert(rw_cursor_next(&cursor, &error));
        }
        ck_assert(cursor.frame.kind == RW_FRAME_ENTRY && !rw_cursor_next(&cursor, &error));
        assert_ok(cursor.status);
    }
    ck_assert_uint_eq(fixture.stats.frames_compiled, 3);
}

static void patch_and_walk(void)
{
    mark(1, 1);
    mark(2, 1);
    watch(0);
    walk_from_every_level();
}

START_TEST(inlined_calls_are_frames_and_a_cursor_resumes_among_them)
{
    run_chain(fixture.stack, add_chain(CALL, CALL, EXIT), walk_from_every_level);
    assert_log("ran2<3 ran1<2 ran0<1 end<0");
}
END_TEST

START_TEST(patches_hide_no_level)
{
    run_chain(fixture.stack, add_chain(CALL, CALL, EXIT), patch_and_walk);
    assert_log("deopt2<3 deopt1<2 ran0<1 pop0<0 end<0");
}
END_TEST

static void count_root(void *count, const rw_frame_root *root)
{
    (void)root;
    ++*(uint32_t *)count;
}

static void read_every_level(void)
{
    trace_or_fail();
    held which = 0;
    for (uint32_t level = 0; level < LEVELS; level++) {
        rw_cursor cursor = cursor_at(1, level);
        for (uint32_t i = 0; i < cursor.frame.value_count; i++, which++) {
            rw_value meant = describe_held(&chains.frames[1], which);
            rw_frame_value value;
            assert_ok(rw_frame_read_value(&cursor, i, &value, &error));
            ck_assert(meant.owner == level && value.role == meant.role);
            ck_assert(value.index == meant.index && value.type == meant.type);
            ck_assert_uint_eq(value.bits,
                              which == OUTER_ADDRESS ? cursor.frame.sp : expected_word(1, which));
        }
        uint32_t roots = 0;
        rw_frame_roots(&cursor, count_root, &roots);
        ck_assert_uint_eq(roots, level == OUTER ? 2 : 0);
    }
    ck_assert_int_eq(which, HELD);
}

START_TEST(each_level_lists_its_own_locals_and_monitors)
{
    run_chain(fixture.stack, add_chain(CALL, CALL, EXIT), read_every_level);
    assert_log("ran2<3 ran1<2 ran0<1 end<0");
}
END_TEST

static void hold_owners(void)
{
    static rw_word owners[LEVELS];
    for (uint32_t level = 0; level < LEVELS; level++)
        owners[level] = address_of(800 + level);
    assert_ok(
        rw_code_set_roots(fixture.runtime, chains.frames[0].code, owners, LEVELS, RW_REF, &error));
    trace_or_fail();
    for (uint32_t level = 0; level < LEVELS; level++)
        ck_assert_uint_eq(owners[level], new_address(800 + level));
}

START_TEST(owners_of_inlined_methods_are_roots)
{
    run_chain(fixture.stack, add_chain(EXIT), hold_owners);
}
END_TEST

/* The tracer fails the test if it is given a pointer into a stack. */
START_TEST(pointers_to_objects_in_frames_never_reach_the_collector)
{
    pthread_attr_t attributes;
    void *memory;
    size_t size;
    ck_assert_int_eq(pthread_getattr_np(pthread_self(), &attributes), 0);
    ck_assert_int_eq(pthread_attr_getstack(&attributes, &memory, &size), 0);
    pthread_attr_destroy(&attributes);
    rw_stack_allow_objects(fixture.stack, memory, size);
    chains.has_objects = true;
    run_chain(fixture.stack, add_chain(CALL, EXIT, CALL, RESOLVE, EXIT), trace_or_fail);
    assert_log("ran4<5 ran3<4 ran2<3 ran1<2 ran0<1 end<0");
}
END_TEST

static void move_fiber(rw_stack *fiber)
{
    uintptr_t used = (uintptr_t)fiber->top, end = cursor_at(0, OUTER).frame.base;
    assert_ok(rw_fiber_move(fiber, fiber_memory(), FIBER_SIZE, &error));
    memset((void *)used, 0xdb, end - used);
}

START_TEST(objects_in_a_parked_fiber_stay_or_move_with_it)
{
    chains.has_objects = true;
    rw_stack *fiber = park_chain(add_chain(CALL, CALL, YIELD));
    trace_or_fail();
    for (int moves = 0; moves < _i; moves++)
        move_fiber(fiber);
    resume(fixture.stack, fiber, 0);
    assert_log("ran2 ran1<2 ran0<1");
}
END_TEST

START_TEST(marks_watches_and_written_locals_follow_a_fiber_that_is_moved)
{
    chains.has_objects = true;
    rw_stack *fiber = park_chain(add_chain(CALL, CALL, CALL, CALL, YIELD));
    mark(4, 1);
    mark(3, 1);
    mark(0, 1);
    watch(3);
    watch(0);
    rw_cursor cursor = cursor_at(1, INNER);
    assert_ok(rw_frame_write_local(&cursor, 3, chains.frames[0].lent, &error));
    move_fiber(fiber);
    trace_or_fail();
    cursor = cursor_at(0, OUTER);
    chains.frames[1].expected[INNER_NULL].bits = cursor.frame.sp + offsetof(frame_words, object);
    rw_frame_unmark(&cursor, 1);
    resume(fixture.stack, fiber, 0);
    assert_log("deopt4 deopt3<4 pop3<3 ran2<3 deopt1<2 ran0<1 pop0<0");
}
END_TEST

/* Fiber memory may be a heap object, and the next one begin where it ends. */
START_TEST(reference_to_what_follows_a_fibers_memory_does_not_move_with_it)
{
    chains.has_objects = _i;
    rw_stack *fiber = park_chain(add_chain(YIELD));
    rw_cursor cursor = cursor_at(0, OUTER);
    const uintptr_t end = (cursor.frame.base | 4095) + 1;
    ((frame_words *)cursor.frame.sp)->reference = end;
    move_fiber(fiber);
    ck_assert_uint_eq(((frame_words *)cursor_at(0, OUTER).frame.sp)->reference, end);
    rw_stack_destroy(fiber);
}
END_TEST

static TCase *add_tests(Suite *suite, const char *name)
{
    TCase *tests = add_chain_case(suite, name);
    tcase_add_test(tests, inlined_calls_are_frames_and_a_cursor_resumes_among_them);
    tcase_add_test(tests, patches_hide_no_level);
    tcase_add_test(tests, each_level_lists_its_own_locals_and_monitors);
    tcase_add_test(tests, owners_of_inlined_methods_are_roots);
    tcase_add_test(tests, pointers_to_objects_in_frames_never_reach_the_collector);
    tcase_add_loop_test(tests, objects_in_a_parked_fiber_stay_or_move_with_it, 0, 3);
    tcase_add_test(tests, marks_watches_and_written_locals_follow_a_fiber_that_is_moved);
    tcase_add_loop_test(tests, reference_to_what_follows_a_fibers_memory_does_not_move_with_it, 0,
                        2);
    return tests;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("inline levels and objects in frames");
    add_for_each_signing(suite, "levels", add_tests);
    return suite;
}
