/* The iterator's batches of frames: where one meets the next, and the look-ahead's guesses. */
#include "roots/stack/state.h"
#include "roots/walk/frame_iter.h"
#include "tests/support/frames.h"

enum { FRAMES = 150, YOUNG = 1, OLD = OBJECTS, FRAME_SIZE = 32 };

/* One newer frame saves it, further up each time, until none does. */
START_TEST(a_young_register_is_found_across_batches_that_hold_nothing_young)
{
    fixture.updating = YOUNG_ONLY;
    style chosen = (const style[]){NO_FP, CHAINED, UNSIZED}[_i % 3];
    test_frame *oldest = add_frame(chosen, CALL);
    oldest->words = 2;
    rw_register reg = nth_register(free_registers(oldest) & machine.callee_saved, 0);
    add_value(oldest, REGISTER, reg, RW_REF, YOUNG);
    for (int i = 1; i < FRAMES; i++) {
        test_frame *added = add_frame(chosen, i < FRAMES - 1 ? CALL : EXIT);
        added->words = 2;
        if (i == 1 + _i * 11)
            add_value(added, REGISTER, reg, RW_REF, OLD);
    }
    check_frames();
    ck_assert_uint_eq(fixture.updates, 1);
}
END_TEST

static void count_batch(void *context, const rw_batch *batch)
{
    *(size_t *)context += batch->count;
}

static void scan_for_one_address(void)
{
    size_t found = 0;
    rw_visitor visitor = {count_batch, &found, old_address(YOUNG), .high = old_address(YOUNG) + 1};
    assert_ok(rw_scan_stack(fixture.stack, &visitor, &error));
    ck_assert_uint_eq(found, 1);
    collect_or_fail();
}

START_TEST(a_tag_does_not_take_a_reference_out_of_the_range)
{
    test_frame *frame = add_frame(CHAINED, CALL);
    frame->words = 2;
    add_value(frame, BY_SP, 0, RW_TAGGED, YOUNG);
    for (int i = 0; i < 4; i++)
        add_frame(CHAINED, i < 3 ? CALL : EXIT)->words = 2;
    check_frames_with(scan_for_one_address);
}
END_TEST

/* What an iterator made of the stack. */
static struct {
    uint64_t frames, batches;
    rw_status status;
} taken;

static void count_batches(void)
{
    rw_frame_iter iter;
    rw_frame_batch batch;
    rw_iter_start(&iter, fixture.stack);
    rw_frame_batch_start(&batch, fixture.stack);
    taken.frames = taken.batches = 0;
    while (rw_iter_next(&iter, &batch, &error)) {
        taken.batches += iter.kind == RW_FRAME_COMPILED;
        taken.frames += iter.kind == RW_FRAME_COMPILED ? batch.frames.count : 0;
    }
    taken.status = iter.status;
}

static void count_and_collect(void)
{
    count_batches();
    collect_or_fail();
}

/* A few batches may be short, while the look-ahead finds its method. */
static void assert_taken_in_batches(uint64_t frames)
{
    ck_assert_uint_eq(taken.frames, frames);
    ck_assert_uint_le(taken.batches, 3 + frames / (RW_MOST_FRAMES / 4));
}

START_TEST(chained_frames_of_no_known_size_are_taken_with_the_others)
{
    fixture.updating = _i % 2 ? YOUNG_ONLY : AT_ONCE;
    fixture.runtime->uses_simd &= _i < 2;
    for (uint32_t i = 1; i <= FRAMES; i++) {
        test_frame *added = add_frame(i % 5 ? UNSIZED : CHAINED, i < FRAMES ? CALL : EXIT);
        added->words = 2 + i % 7;
        add_derived(added, BY_SP, 1, add_value(added, i % 2 ? BY_SP : FIXED, 0, RW_REF, i), 8);
    }
    check_frames_with(count_and_collect);
    assert_taken_in_batches(FRAMES);
    ck_assert_uint_eq(fixture.updates, FRAMES);
}
END_TEST

/* The first four rounds have one style each. The rest mix them at random, with every ordinary type
 * of root, in registers too, and with the arguments and derived pointers that some frames have. */
START_TEST(frames_of_every_style_are_taken_in_batches_in_any_order)
{
    seed_random(_i);
    fixture.updating = _i % 2 ? YOUNG_ONLY : AT_ONCE;
    fixture.runtime->uses_simd &= _i % 4 < 2;
    const style styles[] = {CHAINED, NO_FP, DYNAMIC, LOOSE_FP, UNSIZED};
    for (uint32_t i = 1; i <= FRAMES; i++) {
        style chosen = styles[_i < 4 ? (uint32_t)_i : random_below(COMPILED_STYLES)];
        test_frame *added = add_frame(chosen, i < FRAMES ? CALL : EXIT);
        added->words = 2;
        rw_register reg = nth_register(free_registers(added), (int)random_below(4));
        const value *base = add_value(added, REGISTER, reg, (rw_type)random_below(3), i);
        add_value(added, (area)random_below(ARGUMENT + 1), 0, (rw_type)random_below(3), i);
        if (random_below(4) == 0)
            add_derived(added, BY_BASE_POINTER, 1, base, 8);
    }
    check_frames_with(count_and_collect);
    assert_taken_in_batches(FRAMES);
    ck_assert_uint_eq(fixture.updates, (size_t)2 * FRAMES);
}
END_TEST

START_TEST(frames_that_preserve_every_register_are_taken_below_a_poll)
{
    fixture.updating = YOUNG_ONLY;
    add_value(add_frame(CHAINED, CALL), REGISTER, machine.arguments[2], RW_REF, YOUNG);
    for (uint32_t i = 1; i <= FRAMES; i++)
        add_frame(_i ? UNSIZED : NO_FP, i < FRAMES ? CALL : POLL)->preserves_registers = true;
    check_frames_with(count_and_collect);
    assert_taken_in_batches(FRAMES + 1);
    ck_assert_uint_eq(fixture.updates, 1);
}
END_TEST

/* The argument lies in the caller, which is the first frame of the next batch for some depth. */
START_TEST(a_slot_beyond_a_frame_of_no_known_size_is_found)
{
    fixture.updating = YOUNG_ONLY;
    fixture.runtime->uses_simd &= _i % 2;
    add_frame(DYNAMIC, CALL);
    add_value(add_frame(UNSIZED, CALL), ARGUMENT, 0, RW_REF, YOUNG);
    for (int left = RW_MOST_FRAMES - 2 + _i / 2; left > 0; left--)
        add_frame(UNSIZED, left > 1 ? CALL : EXIT)->words = 2;
    check_frames();
    ck_assert_uint_eq(fixture.updates, 1);
}
END_TEST

/* Its offset would put it in the window, if the two had the same base. */
START_TEST(a_young_root_beside_the_slots_of_a_frame_of_no_known_size_is_found)
{
    fixture.updating = YOUNG_ONLY;
    test_frame *frame = add_frame(UNSIZED, CALL);
    frame->words = 20;
    add_value(frame, FIXED, 19, RW_REF, OLD);
    add_value(frame, BY_SP, 0, RW_TAGGED, YOUNG);
    add_frame(UNSIZED, EXIT);
    check_frames();
    ck_assert_uint_eq(fixture.updates, 1);
}
END_TEST

static const uint8_t *last_return_address;

static test_function begin_plain(const char *name)
{
    return begin_function(&fixture.code, (frame_description){name, .size = FRAME_SIZE});
}

/* A dead slot gets a return address that is another function's. */
static void open_frame_with(test_function *function, uint32_t object, int32_t offset)
{
    emit_prologue(function);
    emit_constant(&fixture.code, machine.count, old_address(object));
    emit_store(&fixture.code, machine.count, machine.sp, offset);
    emit_constant(&fixture.code, machine.count, (uintptr_t)last_return_address);
    emit_store(&fixture.code, machine.count, machine.sp, 2 * sizeof(rw_word));
}

/* Calls `callee` with a root at `offset`. Its safepoint is `error_in_bytes` from the right place.
 */
static const uint8_t *add_caller(const uint8_t *callee, int32_t offset, uint32_t error_in_bytes)
{
    test_function made = begin_plain("caller");
    open_frame_with(&made, YOUNG, offset);
    emit_constant(&fixture.code, machine.arguments[1], (uintptr_t)callee);
    emit_call_register(&fixture.code, machine.arguments[1]);
    last_return_address = fixture.code.here;
    rw_builder_safepoint(made.builder, offset_here(&made) + error_in_bytes, 0);
    rw_builder_root(made.builder, rw_in_slot(machine.sp, offset), RW_REF);
    emit_epilogue(&made);
    fixture.code.here += error_in_bytes;
    register_body(&made);
    return made.start;
}

/* Calls its second argument, which is itself, until the first counts down to 0; then `at_top`. */
static const uint8_t *add_recursion(void (*at_top)(void))
{
    test_function made = begin_plain("recursion");
    emit_call_register(&fixture.code, machine.arguments[1]);
    add_safepoint(&made);
    rw_builder_root(made.builder, rw_in_slot(machine.sp, 0), RW_REF);
    emit_epilogue(&made);
    const uint8_t *entry = fixture.code.here;
    open_frame_with(&made, YOUNG, 0);
    emit_add(&fixture.code, machine.arguments[0], machine.arguments[0], -1);
    emit_repeat(&fixture.code, machine.arguments[0], made.start);
    emit_callback(&made, at_top);
    emit_epilogue(&made);
    register_body(&made);
    return entry;
}

/* The same with a frame pointer. Unless the size is given, the frame is realigned too. */
static const uint8_t *add_chained_recursion(uint32_t size, void (*at_top)(void))
{
    code_buffer *code = &fixture.code;
    const rw_save save = {machine.fp, -16};
    test_function made =
        begin_function(code, (frame_description){"chained", FRAME_SIZE, &save, 1, .fp_offset = 16});
    emit_call_register(code, machine.arguments[1]);
    add_safepoint(&made);
    rw_builder_root(made.builder, rw_in_slot(machine.sp, 0), RW_REF);
    emit_epilogue(&made);
    const uint8_t *entry = code->here;
    emit_prologue(&made);
    if (!size)
        emit_align_stack(code);
    emit_constant(code, machine.count, old_address(YOUNG));
    emit_store(code, machine.count, machine.sp, 0);
    emit_add(code, machine.arguments[0], machine.arguments[0], -1);
    emit_repeat(code, machine.arguments[0], made.start);
    emit_callback(&made, at_top);
    rw_builder_root(made.builder, rw_in_slot(machine.sp, 0), RW_REF);
    emit_epilogue(&made);
    made.body.step = rw_frame_pointer_step(size, NULL, 0);
    register_body(&made);
    return entry;
}

static void run(const uint8_t *code, rw_word depth)
{
    code_seal(&fixture.code);
    rw_enter(fixture.stack, code, &(rw_signature){(const rw_type[]){RW_INT}, 1}, &depth);
}

START_TEST(recursion_ends_at_the_first_other_return_address)
{
    rw_word depth = (uint32_t)(250 + _i);
    run(add_caller(add_recursion(collect_or_fail), sizeof(rw_word), 0), depth);
    ck_assert_uint_eq(fixture.updates, depth);
}
END_TEST

START_TEST(chained_recursion_is_taken_whole_whether_its_size_is_known_or_not)
{
    run(add_caller(add_chained_recursion(_i ? FRAME_SIZE : 0, count_and_collect), 0, 0), 300);
    assert_taken_in_batches(301);
    ck_assert_uint_eq(fixture.updates, 301);
}
END_TEST

static void scan_with_a_wrong_link(void)
{
    rw_word *fp = &((rw_exit_record *)fixture.stack->top)->registers[machine.fp];
    for (int i = 0; i < 200; i++)
        fp = (rw_word *)*fp;
    *fp += sizeof(rw_word);
    count_batches();
    *fp -= sizeof(rw_word);
}

START_TEST(chained_recursion_ends_at_a_wrong_frame_pointer)
{
    run(add_caller(add_chained_recursion(FRAME_SIZE, scan_with_a_wrong_link), 0, 0), 300);
    ck_assert_uint_eq(taken.frames, 200);
    assert_fails(taken.status, RW_ERR_STACK, "chained+0x", "does not fit");
}
END_TEST

START_TEST(return_addresses_in_dead_slots_are_passed_over)
{
    const uint8_t *code = add_recursion(collect_or_fail);
    for (int32_t i = 0; i < FRAMES; i++)
        code = add_caller(code, i % 2 * (int32_t)sizeof(rw_word), 0);
    run(code, 1);
    ck_assert_uint_eq(fixture.updates, FRAMES);
}
END_TEST

static void add_idle_body(const uint8_t *start, uint32_t safepoints)
{
    test_function made = begin_plain("idle");
    made.start = start;
    for (uint32_t i = 1; i <= safepoints; i++)
        rw_builder_safepoint(made.builder, i, 0);
    register_body(&made);
}

/* The look-ahead has other loops for code in several tables of the index, or in many pages. */
START_TEST(frames_are_taken_in_batches_among_much_code)
{
    enum { PAGES = 1100 };
    fixture.runtime->uses_simd &= _i % 2;
    for (int i = 0; i < (_i / 4 ? PAGES : 1); i++) {
        fixture.code.here += _i / 4 ? RW_PAGE_SIZE : 20 << 20;
        add_idle_body(fixture.code.here - (_i / 4 ? RW_PAGE_SIZE : 20 << 20), 1);
    }
    for (uint32_t i = 1; i <= FRAMES; i++)
        add_value(add_frame(_i / 2 % 2 ? NO_FP : CHAINED, i < FRAMES ? CALL : EXIT), FIXED, 0,
                  RW_REF, i);
    check_frames_with(count_and_collect);
    assert_taken_in_batches(FRAMES);
    ck_assert_uint_eq(fixture.updates, FRAMES);
}
END_TEST

/* They are more than one vector of keys. */
START_TEST(a_safepoint_is_found_behind_many_others_in_its_line)
{
    enum { OTHERS = 40 };
    fixture.runtime->uses_simd &= _i;
    const uint8_t *code = add_recursion(count_and_collect);
    for (int32_t i = 0; i < FRAMES; i++) {
        fixture.code.here += OTHERS + -(uintptr_t)fixture.code.here % RW_LINE_SIZE;
        add_idle_body(fixture.code.here - OTHERS, OTHERS);
        code = add_caller(code, 0, 0);
    }
    run(code, 1);
    assert_taken_in_batches(FRAMES + 1);
    ck_assert_uint_eq(fixture.updates, FRAMES);
}
END_TEST

static void fail_to_collect(void)
{
    assert_fails(collect(), RW_ERR_NO_MAP, "caller+0x");
    fixture.updates = 1;
}

START_TEST(a_safepoint_with_the_same_low_byte_is_not_taken_for_a_missing_one)
{
    run(add_caller(add_recursion(fail_to_collect), 0, 256), 3);
    ck_assert_uint_eq(fixture.updates, 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("batches");
    TCase *tests = add_fixture_case(suite, "batches");
    tcase_add_loop_test(tests, a_young_register_is_found_across_batches_that_hold_nothing_young, 0,
                        16);
    tcase_add_test(tests, a_tag_does_not_take_a_reference_out_of_the_range);
    tcase_add_loop_test(tests, recursion_ends_at_the_first_other_return_address, 0, 10);
    tcase_add_test(tests, a_safepoint_with_the_same_low_byte_is_not_taken_for_a_missing_one);
    tcase_add_test(tests, return_addresses_in_dead_slots_are_passed_over);
    tcase_add_loop_test(tests, frames_are_taken_in_batches_among_much_code, 0, 8);
    tcase_add_loop_test(tests, a_safepoint_is_found_behind_many_others_in_its_line, 0, 2);
    tcase_add_loop_test(tests, chained_frames_of_no_known_size_are_taken_with_the_others, 0, 4);
    add_property(tests, frames_of_every_style_are_taken_in_batches_in_any_order, 40);
    tcase_add_loop_test(tests, a_slot_beyond_a_frame_of_no_known_size_is_found, 0, 6);
    tcase_add_test(tests, a_young_root_beside_the_slots_of_a_frame_of_no_known_size_is_found);
    tcase_add_loop_test(tests, chained_recursion_is_taken_whole_whether_its_size_is_known_or_not, 0,
                        2);
    tcase_add_loop_test(tests, frames_that_preserve_every_register_are_taken_below_a_poll, 0, 2);
    tcase_add_test(tests, chained_recursion_ends_at_a_wrong_frame_pointer);
    return suite;
}
