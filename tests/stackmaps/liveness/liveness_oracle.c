/* Bytecode liveness on random programs, against a naive analysis. */
#include "tests/stackmaps/liveness/support/bytecode.h"

#include <stdlib.h>
#include <string.h>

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
    uint64_t expected[RW_NO_REFERENCE + 1][4] = {0};
    uint32_t width = 0;
    for (size_t i = 0; i < BUSY_SLOTS; i++) {
        uint32_t slot = busy_slots[i];
        bool is_plain = may_hold[position][slot] == PLAIN;
        if ((!is_plain || code.tracks_all_slots) && is_needed(position, slot)) {
            int type = is_plain ? RW_NO_REFERENCE : __builtin_ctz(may_hold[position][slot]);
            expected[type][slot / 64] |= UINT64_C(1) << slot % 64;
            width = slot / 64 + 1;
        }
    }
    rw_live_slots live = live_at(position);
    for (int type = 0; type <= RW_NO_REFERENCE; type++) {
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
    code.tracks_all_slots = _i % 3 == 2;
    for (int i = 0; i < 10; i++)
        check_random_program();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("liveness oracle");
    add_property(add_fresh_case(suite, "oracle"), random_programs_agree_with_a_naive_oracle, 150);
    return suite;
}
