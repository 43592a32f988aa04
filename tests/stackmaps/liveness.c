/* Bytecode liveness, through the public API. */
#include "tests/support/support.h"

#include <stdlib.h>
#include <string.h>

/* A program is a list of effects; each is one call of the API. */
typedef enum action { USE, CONSUME, DEFINE, COPY, GO, HANDLE } action;

typedef struct effect {
    uint32_t position;
    action action;
    uint32_t target; /* a slot, or a position */
    uint32_t source; /* a type, or a slot */
} effect;

enum { MAX_POSITIONS = 48, MAX_EFFECTS = 1024 };

static effect effects[MAX_EFFECTS];
static size_t effect_count;
static int times_described[MAX_POSITIONS];
static test_allocator allocator;
static rw_bytecode code;
static rw_liveness *liveness;

static void describe_effects(const void *context, uint32_t position, rw_instruction *instruction)
{
    times_described[position]++;
    for (const effect *next = context; next < effects + effect_count; next++) {
        if (next->position != position)
            continue;
        if (next->action == USE)
            rw_instruction_use(instruction, next->target);
        else if (next->action == CONSUME)
            rw_instruction_consume(instruction, next->target);
        else if (next->action == DEFINE)
            rw_instruction_define(instruction, next->target, (rw_type)next->source);
        else if (next->action == COPY)
            rw_instruction_copy(instruction, next->target, next->source);
        else if (next->action == GO)
            rw_instruction_successor(instruction, next->target);
        else
            rw_instruction_handler(instruction, next->target);
    }
}

static const rw_type each_type[] = {RW_REF, RW_TAGGED, RW_NARROW, RW_INT, RW_FLOAT};

static void set_up(void)
{
    test_allocator_init(&allocator);
    code = (rw_bytecode){"sample", MAX_POSITIONS, 200, 5, each_type, describe_effects, effects};
    effect_count = 0;
    memset(times_described, 0, sizeof times_described);
}

static void discard(void)
{
    rw_liveness_destroy(liveness);
    liveness = NULL;
    ck_assert_uint_eq(allocator.live_bytes, 0);
}

static rw_status compute(void)
{
    discard();
    return rw_liveness_compute(&allocator.hooks, &code, &liveness, &error);
}

static void add(uint32_t position, action what, uint32_t target, uint32_t source)
{
    if (effect_count == MAX_EFFECTS)
        ck_abort_msg("too many effects");
    effects[effect_count++] = (effect){position, what, target, source};
}

static void fall_through_to(uint32_t last)
{
    for (uint32_t position = 0; position < last; position++)
        add(position, GO, position + 1, 0);
}

static rw_live_slots live_at(uint32_t position)
{
    rw_live_slots live;
    if (!rw_liveness_at(liveness, position, &live))
        ck_abort_msg("nothing at position %u", position);
    return live;
}

static uint64_t roots_in_word(uint32_t position, rw_type type, uint32_t word)
{
    rw_live_slots live = live_at(position);
    return live.bitmaps[type] && word < live.word_count ? live.bitmaps[type][word] : 0;
}

#define assert_roots(position, type, bits) ck_assert_uint_eq(roots_in_word(position, type, 0), bits)

START_TEST(arguments_are_roots_of_their_own_type_until_their_last_use)
{
    fall_through_to(2);
    for (uint32_t slot = 0; slot < 6; slot++)
        add(1, USE, slot, 0);
    assert_ok(compute());
    for (uint32_t position = 0; position < 2; position++) {
        assert_roots(position, RW_REF, 0x1);
        assert_roots(position, RW_TAGGED, 0x2);
        assert_roots(position, RW_NARROW, 0x4);
    }
    ck_assert_uint_eq(live_at(2).word_count, 0);
    ck_assert_ptr_null(live_at(2).bitmaps[RW_REF]);
}
END_TEST

START_TEST(consumed_slot_is_a_root_only_if_needed_again)
{
    fall_through_to(2);
    add(0, CONSUME, 0, 0);
    add(2, CONSUME, 0, 0);
    assert_ok(compute());
    assert_roots(0, RW_REF, 0x1);
    assert_roots(1, RW_REF, 0x1);
    assert_roots(2, RW_REF, 0);
}
END_TEST

START_TEST(result_is_not_a_root_of_the_call_that_writes_it)
{
    fall_through_to(1);
    add(0, CONSUME, 0, 0);
    add(0, DEFINE, 0, RW_REF);
    add(1, USE, 0, 0);
    assert_ok(compute());
    assert_roots(0, RW_REF, 0);
    assert_roots(1, RW_REF, 0x1);
}
END_TEST

START_TEST(handler_sees_slots_as_they_were_before_the_writes)
{
    add(0, DEFINE, 0, RW_TAGGED);
    add(0, GO, 1, 0);
    add(0, HANDLE, 2, 0);
    add(1, USE, 0, 0);
    add(2, USE, 0, 0);
    assert_ok(compute());
    assert_roots(0, RW_REF, 0x1);
    assert_roots(0, RW_TAGGED, 0);
    assert_roots(1, RW_TAGGED, 0x1);
    assert_roots(2, RW_REF, 0x1);
}
END_TEST

START_TEST(copies_in_one_instruction_are_parallel)
{
    fall_through_to(1);
    add(0, COPY, 0, 1);
    add(0, COPY, 1, 0);
    add(1, USE, 0, 0);
    add(1, USE, 1, 0);
    assert_ok(compute());
    assert_roots(0, RW_REF, 0x1);
    assert_roots(1, RW_REF, 0x2);
    assert_roots(1, RW_TAGGED, 0x1);
}
END_TEST

START_TEST(later_write_to_one_slot_counts)
{
    fall_through_to(1);
    add(0, DEFINE, 7, RW_INT);
    add(0, DEFINE, 7, RW_REF);
    add(1, USE, 7, 0);
    assert_ok(compute());
    assert_roots(1, RW_REF, 0x80);
}
END_TEST

START_TEST(unreachable_position_is_never_described_and_has_no_roots)
{
    rw_live_slots live;
    add(0, GO, 2, 0);
    add(2, GO, 0, 0);
    assert_ok(compute());
    ck_assert_int_eq(times_described[1], 0);
    ck_assert(!rw_liveness_at(liveness, 1, &live));
    ck_assert(!rw_liveness_at(liveness, code.length, &live));
    ck_assert(!rw_liveness_at(liveness, UINT32_MAX, &live));
}
END_TEST

START_TEST(equal_bitmaps_are_stored_once_across_types_and_widths)
{
    fall_through_to(2);
    add(0, USE, 0, 0);
    add(0, DEFINE, 0, RW_TAGGED);
    add(0, DEFINE, 199, RW_REF);
    add(1, USE, 199, 0);
    add(2, USE, 0, 0);
    assert_ok(compute());
    ck_assert_uint_eq(live_at(0).word_count, 1);
    ck_assert_uint_eq(live_at(1).word_count, 4);
    ck_assert_ptr_eq(live_at(0).bitmaps[RW_REF], live_at(1).bitmaps[RW_TAGGED]);
    ck_assert_ptr_eq(live_at(0).bitmaps[RW_REF], live_at(2).bitmaps[RW_TAGGED]);
}
END_TEST

/* Positions 1 and 2 are the arms, which meet at 3 and go on to 4. */
static void add_diamond(void)
{
    fall_through_to(1);
    add(0, GO, 2, 0);
    add(1, GO, 3, 0);
    add(2, GO, 3, 0);
    add(3, GO, 4, 0);
}

START_TEST(conflict_is_an_error_only_if_the_slot_is_read)
{
    add_diamond();
    add(1, DEFINE, 70, RW_REF);
    add(2, DEFINE, 70, RW_INT);
    add(1, DEFINE, 71, RW_REF);
    add(2, DEFINE, 71, RW_REF);
    add(3, USE, 71, 0);
    assert_ok(compute());
    ck_assert_uint_eq(roots_in_word(3, RW_REF, 1), 0x80);
    add(4, CONSUME, 70, 0);
    assert_fails(compute(), RW_ERR_BYTECODE, "sample: position 4: slot 70",
                 "a reference on one path and no reference on another (from position 2)",
                 "use two slots");
}
END_TEST

START_TEST(reference_written_on_one_path_only_is_refused)
{
    add_diamond();
    add(1, DEFINE, 9, RW_NARROW);
    add(4, USE, 9, 0);
    assert_fails(compute(), RW_ERR_BYTECODE, "position 4: slot 9", "a narrow reference",
                 "nothing on another (from the start)");
}
END_TEST

START_TEST(root_types_conflict_with_one_another)
{
    add_diamond();
    add(1, DEFINE, 0, RW_TAGGED);
    add(3, USE, 0, 0);
    assert_fails(compute(), RW_ERR_BYTECODE, "slot 0", "a tagged value on one path",
                 "a reference on another (from the start)");
}
END_TEST

START_TEST(integers_floats_and_unwritten_slots_mix)
{
    add_diamond();
    add(1, DEFINE, 3, RW_FLOAT);
    add(1, DEFINE, 9, RW_INT);
    add(3, COPY, 10, 3);
    add(3, USE, 9, 0);
    add(4, DEFINE, 3, RW_REF);
    add(4, DEFINE, 9, RW_REF);
    assert_ok(compute());
    ck_assert_uint_eq(live_at(3).word_count, 0);
}
END_TEST

static const struct {
    effect last_valid, invalid;
    const char *phrase;
} operand_bounds[] = {
    {{1, USE, 199, 0}, {1, USE, 200, 0}, "slot 200"},
    {{1, CONSUME, 199, 0}, {1, CONSUME, 200, 0}, "slot 200"},
    {{1, DEFINE, 199, RW_REF}, {1, DEFINE, 200, RW_REF}, "slot 200"},
    {{1, DEFINE, 0, RW_FLOAT}, {1, DEFINE, 0, RW_PINNED}, "type 3"},
    {{1, COPY, 199, 0}, {1, COPY, 200, 0}, "slot 200"},
    {{1, COPY, 0, 199}, {1, COPY, 0, UINT32_MAX}, "slot 4294967295"},
    {{1, GO, MAX_POSITIONS - 1, 0}, {1, GO, MAX_POSITIONS, 0}, "successor 48"},
    {{1, HANDLE, MAX_POSITIONS - 1, 0}, {1, HANDLE, MAX_POSITIONS, 0}, "handler 48"},
};

START_TEST(first_operand_out_of_range_is_named)
{
    fall_through_to(1);
    effects[effect_count++] = operand_bounds[_i].last_valid;
    assert_ok(compute());
    effects[effect_count++] = operand_bounds[_i].invalid;
    add(1, USE, 999, 0);
    assert_fails(compute(), RW_ERR_BYTECODE, "sample: position 1", operand_bounds[_i].phrase);
}
END_TEST

START_TEST(incomplete_description_is_refused)
{
    code.slot_count = 5;
    assert_ok(compute());
    code.slot_count = 4;
    assert_fails(compute(), RW_ERR_BYTECODE, "sample", "argument_count 5", "slot_count 4");
    code.argument_count = 2;
    code.arguments = (const rw_type[]){RW_REF, RW_INTERIOR};
    assert_fails(compute(), RW_ERR_BYTECODE, "sample", "argument 1 has type 4");
    code.arguments = NULL;
    assert_fails(compute(), RW_ERR_USAGE, "sample", "`arguments` is NULL");
    code.length = 0;
    assert_fails(compute(), RW_ERR_BYTECODE, "sample", "length is 0");
    code.describe = NULL;
    code.name = NULL;
    assert_fails(compute(), RW_ERR_USAGE, "(unnamed)", "`describe`");
}
END_TEST

START_TEST(needs_no_allocator_error_name_or_slots)
{
    code = (rw_bytecode){.length = 1, .describe = describe_effects, .context = effects};
    ck_assert_int_eq(rw_liveness_compute(NULL, &code, &liveness, NULL), RW_OK);
    ck_assert_uint_eq(live_at(0).word_count, 0);
}
END_TEST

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

/* The oracle works on one slot at a time, with the set of types that it may hold. */
enum { SLOTS = 200, PLAIN = 1 << RW_INT };
static uint8_t may_hold[MAX_POSITIONS][SLOTS];
static const uint32_t busy_slots[] = {0, 1, 2, 3, 5, 63, 64, 65, 127, 128, 199};
enum { BUSY_SLOTS = sizeof busy_slots / sizeof *busy_slots };

static uint8_t type_set(uint32_t type)
{
    return (uint8_t)(type < RW_INT ? 1U << type : PLAIN);
}

/* The types that `position` writes to `slot`, or 0. */
static uint8_t written_types(uint32_t position, uint32_t slot)
{
    uint8_t types = 0;
    for (const effect *next = effects; next < effects + effect_count; next++) {
        if (next->position == position && next->target == slot && next->action == DEFINE)
            types = type_set(next->source);
        if (next->position == position && next->target == slot && next->action == COPY)
            types = may_hold[position][next->source];
    }
    return types;
}

static bool is_reachable(uint32_t position)
{
    return may_hold[position][0] != 0;
}

static void infer_types(void)
{
    memset(may_hold, 0, sizeof may_hold);
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        may_hold[0][slot] = slot < code.argument_count ? type_set(code.arguments[slot]) : PLAIN;
    for (bool changed = true; changed;) {
        changed = false;
        for (const effect *edge = effects; edge < effects + effect_count; edge++) {
            if (edge->action < GO || !is_reachable(edge->position))
                continue;
            for (size_t i = 0; i < BUSY_SLOTS; i++) {
                uint32_t slot = busy_slots[i];
                uint8_t types = edge->action == GO ? written_types(edge->position, slot) : 0;
                types = types ? types : may_hold[edge->position][slot];
                changed |= (types & ~may_hold[edge->target][slot]) != 0;
                may_hold[edge->target][slot] |= types;
            }
        }
    }
}

static bool reads(const effect *read, uint32_t slot)
{
    return read->action == COPY ? read->source == slot
                                : read->action <= CONSUME && read->target == slot;
}

/* Whether a collection at `position` must keep `slot`: searches forwards for a read. */
static bool is_needed(uint32_t position, uint32_t slot)
{
    bool seen[MAX_POSITIONS] = {0};
    uint32_t pending[MAX_POSITIONS + 1] = {position}, count = 1;
    for (uint32_t i = 0; i < count; i++) {
        for (const effect *next = effects; next < effects + effect_count; next++) {
            if (next->position != pending[i])
                continue;
            if (reads(next, slot) && (i > 0 || next->action != CONSUME))
                return true;
            if (next->action >= GO && !seen[next->target] &&
                (next->action == HANDLE || !written_types(pending[i], slot))) {
                seen[next->target] = true;
                pending[count++] = next->target;
            }
        }
    }
    return false;
}

static bool reads_a_conflict(const effect *read)
{
    uint32_t slot = read->action == COPY ? read->source : read->target;
    return reads(read, slot) && __builtin_popcount(may_hold[read->position][slot]) > 1;
}

static void add_random_program(void)
{
    uint32_t length = 2 + random_below(MAX_POSITIONS - 1), disorder = 2 + random_below(12);
    for (uint32_t position = 0; position < length; position++) {
        for (uint32_t count = random_below(5); count > 0; count--) {
            action what = (action)random_below(GO);
            uint32_t slot = busy_slots[random_below(BUSY_SLOTS)];
            uint32_t type = each_type[(random_below(disorder) ? slot : random_below(5)) % 5];
            add(position, what, slot, what == COPY ? busy_slots[random_below(BUSY_SLOTS)] : type);
        }
        while (random_below(disorder) == 0)
            add(position, random_below(3) ? GO : HANDLE, random_below(length), 0);
        if (random_below(16))
            add(position, GO, random_below(8) ? (position + 1) % length : random_below(length), 0);
    }
}

/* The message must name a read that really has a conflict. Turning that read into a write leads,
 * one error at a time, to a valid program. */
static void repair_reported_read(void)
{
    const char *position = strstr(error.message, "position "),
               *slot = strstr(error.message, "slot ");
    ck_assert_msg(error.status == RW_ERR_BYTECODE && position && slot, "%s", error.message);
    for (effect *read = effects; read < effects + effect_count; read++) {
        if (read->position == strtoul(position + strlen("position "), NULL, 10) &&
            reads(read, (uint32_t)strtoul(slot + strlen("slot "), NULL, 10)) &&
            reads_a_conflict(read)) {
            *read = (effect){read->position, DEFINE, read->target, each_type[read->target % 5]};
            return;
        }
    }
    ck_abort_msg("no such conflict: %s", error.message);
}

static void make_valid_random_program(void)
{
    add_random_program();
    for (infer_types(); compute() != RW_OK; infer_types())
        repair_reported_read();
}

static void compare_with_oracle(uint32_t position)
{
    uint64_t expected[RW_ORDINARY_TYPES][4] = {0};
    uint32_t width = 0;
    for (size_t i = 0; i < BUSY_SLOTS; i++) {
        uint32_t slot = busy_slots[i];
        if (may_hold[position][slot] != PLAIN && is_needed(position, slot)) {
            int type = __builtin_ctz(may_hold[position][slot]);
            expected[type][slot / 64] |= UINT64_C(1) << slot % 64;
            width = slot / 64 + 1;
        }
    }
    rw_live_slots live = live_at(position);
    for (int type = 0; type < RW_ORDINARY_TYPES; type++) {
        const uint64_t *want = expected[type], *got = live.bitmaps[type];
        bool is_empty = !(want[0] | want[1] | want[2] | want[3]);
        if (live.word_count != width || is_empty != !got ||
            (got && memcmp(got, want, width * sizeof *got) != 0))
            ck_abort_msg("wrong roots of type %d at position %u", type, position);
    }
}

static void check_random_program(void)
{
    effect_count = 0;
    make_valid_random_program();
    for (const effect *read = effects; read < effects + effect_count; read++)
        if (reads_a_conflict(read))
            ck_abort_msg("missed a conflict at position %u", read->position);
    memset(times_described, 0, sizeof times_described);
    assert_ok(compute());
    for (uint32_t position = 0; position < MAX_POSITIONS; position++) {
        rw_live_slots live;
        bool found = rw_liveness_at(liveness, position, &live);
        if (found != is_reachable(position) || times_described[position] != found)
            ck_abort_msg("position %u was described %d times", position, times_described[position]);
        if (found)
            compare_with_oracle(position);
    }
}

START_TEST(random_programs_agree_with_a_naive_oracle)
{
    seed_random(_i);
    for (int i = 0; i < 10; i++)
        check_random_program();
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

static TCase *add_fresh_case(Suite *suite, const char *name)
{
    TCase *tests = add_case(suite, name);
    tcase_add_checked_fixture(tests, set_up, discard);
    return tests;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("liveness");
    TCase *tests = add_fresh_case(suite, "roots");
    tcase_add_test(tests, arguments_are_roots_of_their_own_type_until_their_last_use);
    tcase_add_test(tests, consumed_slot_is_a_root_only_if_needed_again);
    tcase_add_test(tests, result_is_not_a_root_of_the_call_that_writes_it);
    tcase_add_test(tests, handler_sees_slots_as_they_were_before_the_writes);
    tcase_add_test(tests, copies_in_one_instruction_are_parallel);
    tcase_add_test(tests, later_write_to_one_slot_counts);
    tcase_add_test(tests, unreachable_position_is_never_described_and_has_no_roots);
    tcase_add_test(tests, equal_bitmaps_are_stored_once_across_types_and_widths);
    tcase_add_test(tests, integers_floats_and_unwritten_slots_mix);
    tcase_add_test(tests, needs_no_allocator_error_name_or_slots);

    tests = add_fresh_case(suite, "errors");
    tcase_add_test(tests, conflict_is_an_error_only_if_the_slot_is_read);
    tcase_add_test(tests, reference_written_on_one_path_only_is_refused);
    tcase_add_test(tests, root_types_conflict_with_one_another);
    tcase_add_loop_test(tests, first_operand_out_of_range_is_named, 0,
                        sizeof operand_bounds / sizeof *operand_bounds);
    tcase_add_test(tests, incomplete_description_is_refused);
    tcase_add_test(tests, every_allocation_can_fail_without_a_leak);

    tests = add_fresh_case(suite, "scale");
    tcase_add_test(tests, length_and_slot_count_stop_at_their_limits);
    tcase_add_loop_test(tests, bitmaps_stop_at_their_limit, 0, 3);
    tcase_add_test(tests, steps_stop_at_their_limit);
    tcase_add_loop_test(tests, memory_grows_linearly, 0, sizeof shapes / sizeof *shapes);
    tcase_add_test(tests, type_travels_through_a_million_copies);

    add_property(add_fresh_case(suite, "oracle"), random_programs_agree_with_a_naive_oracle, 100);
    return suite;
}
