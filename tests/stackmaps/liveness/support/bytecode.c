/* This file describes the tests' bytecode to the liveness analysis. */
#include "tests/stackmaps/liveness/support/bytecode.h"

#include <string.h>

effect effects[MAX_EFFECTS];
size_t effect_count;
int times_described[MAX_POSITIONS];
test_allocator allocator;
rw_bytecode code;
rw_liveness *liveness;

void describe_effects(const void *context, uint32_t position, rw_instruction *instruction)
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

const rw_type each_type[] = {RW_REF, RW_TAGGED, RW_NARROW, RW_INT, RW_FLOAT};

static void set_up(void)
{
    test_allocator_init(&allocator);
    code = (rw_bytecode){"sample",         MAX_POSITIONS,     200, 5, each_type,
                         describe_effects, .context = effects};
    effect_count = 0;
    memset(times_described, 0, sizeof times_described);
}

static void discard(void)
{
    rw_liveness_destroy(liveness);
    liveness = NULL;
    ck_assert_uint_eq(allocator.live_bytes, 0);
}

rw_status compute(void)
{
    discard();
    return rw_liveness_compute(&allocator.hooks, &code, &liveness, &error);
}

void add(uint32_t position, action what, uint32_t target, uint32_t source)
{
    if (effect_count == MAX_EFFECTS)
        ck_abort_msg("too many effects");
    effects[effect_count++] = (effect){position, what, target, source};
}

void fall_through_to(uint32_t last)
{
    for (uint32_t position = 0; position < last; position++)
        add(position, GO, position + 1, 0);
}

rw_live_slots live_at(uint32_t position)
{
    rw_live_slots live;
    if (!rw_liveness_at(liveness, position, &live))
        ck_abort_msg("nothing at position %u", position);
    return live;
}

uint64_t roots_in_word(uint32_t position, rw_type type, uint32_t word)
{
    rw_live_slots live = live_at(position);
    return live.bitmaps[type] && word < live.word_count ? live.bitmaps[type][word] : 0;
}

TCase *add_fresh_case(Suite *suite, const char *name)
{
    TCase *tests = add_case(suite, name);
    tcase_add_checked_fixture(tests, set_up, discard);
    return tests;
}
