/* Bytecode liveness on large programs: its limits and its memory. */
#include "tests/stackmaps/liveness/support/bytecode.h"

START_TEST(length_and_slot_count_stop_at_their_limits)
{
    for (uint32_t below = 0; below < 2; below++) {
        code.length = RW_MAX_BYTECODE_LENGTH - below;
        code.slot_count = RW_MAX_BYTECODE_SLOTS - below;
        effect_count = 0;
        fall_through_to(1);
        add(0, COPY, code.slot_count - 1, 0);
        add(1, USE, code.slot_count - 1, 0);
        assert_ok(compute());
        ck_assert_uint_eq(roots_in_word(1, RW_REF, RW_MAX_BYTECODE_SLOTS / 64 - 1),
                          UINT64_C(1) << (63 - below));
    }
    code.slot_count = RW_MAX_BYTECODE_SLOTS + 1;
    assert_fails(compute(), RW_ERR_LIMIT, "sample", "RW_MAX_BYTECODE_SLOTS");
    code.slot_count = 200;
    code.length = RW_MAX_BYTECODE_LENGTH + 1;
    assert_fails(compute(), RW_ERR_LIMIT, "sample", "RW_MAX_BYTECODE_LENGTH");
}
END_TEST

/* Large programs are generated from `code.length` and `code.slot_count`, not listed. */
typedef void describer(const void *context, uint32_t position, rw_instruction *instruction);

static rw_status compute_shape(describer *shape, uint32_t length, uint32_t slot_count)
{
    code.describe = shape;
    code.length = length;
    code.slot_count = slot_count;
    return compute();
}

static void go_on(uint32_t position, rw_instruction *instruction)
{
    if (position + 1 < code.length)
        rw_instruction_successor(instruction, position + 1);
}

/* In every shape, slot 0 is read in one place, and is live at every position. */
static void chain(const void *context, uint32_t position, rw_instruction *instruction)
{
    (void)context;
    rw_instruction_copy(instruction, 8 + (position + 1) % 100, position ? 8 + position % 100 : 1);
    if (position == code.length - 1)
        rw_instruction_use(instruction, 0);
    go_on(position, instruction);
}

static void reversed_loops(const void *context, uint32_t position, rw_instruction *instruction)
{
    (void)context;
    rw_instruction_successor(instruction, position ? position - 1 : code.length - 1);
    if (position % 2 && position + 1 < code.length)
        rw_instruction_successor(instruction, position + 1);
    if (position == 1)
        rw_instruction_use(instruction, 0);
}

/* Each loop is left through its header, so liveness crosses one back edge for each level. */
static void nested_loops(const void *context, uint32_t position, rw_instruction *instruction)
{
    (void)context;
    if (position == 0)
        rw_instruction_use(instruction, 0);
    if (position < code.length / 2)
        go_on(position, instruction);
    if (position > 0 && position < code.length / 2)
        rw_instruction_successor(instruction, code.length - position);
    if (position >= code.length / 2)
        rw_instruction_successor(instruction, code.length - 1 - position);
}

static void wide_switch(const void *context, uint32_t position, rw_instruction *instruction)
{
    (void)context;
    if (position > 0) {
        rw_instruction_handler(instruction, 0);
        return;
    }
    rw_instruction_use(instruction, 0);
    for (uint32_t target = 1; target < code.length; target++)
        rw_instruction_successor(instruction, target);
}

/* Position 1 has every slot live; elsewhere there are a few. */
static void one_huge_position(const void *context, uint32_t position, rw_instruction *instruction)
{
    for (uint32_t slot = 108; position < 2 && slot < code.slot_count; slot++) {
        if (position == 0)
            rw_instruction_define(instruction, slot, RW_REF);
        else
            rw_instruction_use(instruction, slot);
    }
    chain(context, position, instruction);
}

static describer *const shapes[] = {chain, reversed_loops, nested_loops, wide_switch,
                                    one_huge_position};

START_TEST(memory_grows_linearly)
{
    assert_ok(compute_shape(shapes[_i], 13108, 13108));
    size_t small = allocator.total_bytes;
    assert_ok(compute_shape(shapes[_i], 131072, 131072));
    /* A vector that doubles may be nearly full at one size and half empty at the other. */
    ck_assert_uint_le(allocator.total_bytes - small, 20 * small);
    ck_assert_uint_le(allocator.live_bytes, 5 * (size_t)code.length);
    uint32_t right = 0;
    for (uint32_t position = 2; position < code.length; position++)
        right += roots_in_word(position, RW_REF, 0) == 1 && live_at(position).word_count <= 2;
    ck_assert_uint_eq(right, code.length - 2);
}
END_TEST

START_TEST(type_travels_through_a_million_copies)
{
    assert_ok(compute_shape(chain, 1000001, 131072));
    assert_roots(1000000, RW_TAGGED, 0x100);
    assert_roots(500000, RW_REF, 0x1);
}
END_TEST

enum { WIDEST = RW_MAX_BYTECODE_SLOTS / 64, WIDEST_BITMAPS = RW_MAX_LIVENESS_BYTES / 8 / WIDEST };

/* Makes one bitmap of the greatest width for each position from 1 to WIDEST_BITMAPS - 1, and
 * then one each for the two slots in `context`. */
static void wide_bitmaps(const void *context, uint32_t position, rw_instruction *instruction)
{
    const uint32_t *last_slots = context;
    for (uint32_t at = position; at < position + 2 && at < code.length; at++) {
        uint32_t high = code.slot_count - 1, low = at;
        if (at >= WIDEST_BITMAPS)
            high = low = last_slots[at - WIDEST_BITMAPS];
        if (at > position) {
            rw_instruction_define(instruction, high, RW_REF);
            rw_instruction_define(instruction, low, RW_REF);
        } else if (at > 0) {
            rw_instruction_use(instruction, high);
            rw_instruction_use(instruction, low);
        }
    }
    go_on(position, instruction);
}

START_TEST(bitmaps_stop_at_their_limit)
{
    /* Two bitmaps of WIDEST - 1, WIDEST and WIDEST + 1 words together. */
    const uint32_t last_slots[] = {0, 64 * (WIDEST - 3 + (uint32_t)_i)};
    code.context = last_slots;
    rw_status status = compute_shape(wide_bitmaps, WIDEST_BITMAPS + 2, RW_MAX_BYTECODE_SLOTS);
    if (_i < 2) {
        assert_ok(status);
        ck_assert_uint_eq(roots_in_word(WIDEST_BITMAPS + 1, RW_REF, last_slots[1] / 64), 1);
    } else {
        assert_fails(status, RW_ERR_LIMIT, "sample", "RW_MAX_LIVENESS_BYTES", "reuse slots");
        ck_assert_uint_lt(allocator.peak_bytes, RW_MAX_LIVENESS_BYTES / 16);
    }
}
END_TEST

/* Carries a slot of every word along many edges from position 0 to position 1. */
static void many_steps(const void *context, uint32_t position, rw_instruction *instruction)
{
    for (uint32_t slot = 0; slot < code.slot_count; slot += 64) {
        if (position == 0)
            rw_instruction_define(instruction, slot, RW_REF);
        else
            rw_instruction_use(instruction, slot);
    }
    for (uint32_t edge = 0; position == 0 && edge < RW_MAX_LIVENESS_STEPS / WIDEST; edge++)
        rw_instruction_successor(instruction, 1);
    if (position == 0 && context)
        rw_instruction_use(instruction, 1);
}

START_TEST(steps_stop_at_their_limit)
{
    code.context = NULL;
    assert_ok(compute_shape(many_steps, 2, RW_MAX_BYTECODE_SLOTS));
    ck_assert_uint_eq(roots_in_word(1, RW_REF, WIDEST - 1), 1);
    code.context = "one more step";
    assert_fails(compute(), RW_ERR_LIMIT, "sample", "RW_MAX_LIVENESS_STEPS", "split");
}
END_TEST

START_TEST(every_allocation_can_fail_without_a_leak)
{
    assert_ok(compute_shape(one_huge_position, 300, 300));
    size_t calls = allocator.calls;
    for (size_t call = 1; call <= calls; call++) {
        allocator.failing_call = allocator.calls + call;
        assert_fails(compute(), RW_ERR_MEMORY, "sample", "out of memory");
        ck_assert_ptr_null(liveness);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("liveness at scale");
    TCase *tests = add_fresh_case(suite, "scale");
    tcase_add_test(tests, length_and_slot_count_stop_at_their_limits);
    tcase_add_loop_test(tests, bitmaps_stop_at_their_limit, 0, 3);
    tcase_add_test(tests, steps_stop_at_their_limit);
    tcase_add_loop_test(tests, memory_grows_linearly, 0, sizeof shapes / sizeof *shapes);
    tcase_add_test(tests, type_travels_through_a_million_copies);
    tcase_add_test(tests, every_allocation_can_fail_without_a_leak);
    return suite;
}
