/* This file handles the deoptimisations and frame-pop events of a chain's frames. */
#include "tests/roots/deopt/support/chain_code.h"

#include <string.h>

rw_word expected_word(uint32_t number, held which)
{
    uint32_t object = chains.frames[number].expected[which].object;
    return object ? address_of(object) : chains.frames[number].expected[which].bits;
}

static held check_captured(const frame *in, held next, const rw_captured *values, uint32_t count)
{
    for (const rw_captured *at = values; count > 0; at++, next++, count--) {
        rw_value meant = describe_held(in, next);
        ck_assert(at->type == meant.type && at->value->role == meant.role &&
                  at->value->owner == meant.owner && at->value->index == meant.index);
        if (next != OUTER_ADDRESS)
            ck_assert_uint_eq(at->word, expected_word(in->number, next));
    }
    return next;
}

static void check_levels(const frame *in, const rw_deopt *deopt)
{
    ck_assert_uint_eq(deopt->level_count, LEVELS);
    held next = 0;
    for (uint32_t i = 0; i < LEVELS; i++) {
        const rw_deopt_level *level = &deopt->levels[i];
        rw_inlined meant = describe_level(in->number, i);
        ck_assert_str_eq(level->call.name, meant.name);
        ck_assert(level->call.method == meant.method && level->call.position == meant.position);
        next = check_captured(in, next, level->locals, level->local_count);
        next = check_captured(in, next, level->monitors, level->monitor_count);
    }
    ck_assert_int_eq(next, HELD);
}

void on_deopt(rw_stack *stack, rw_deopt *deopt, rw_result *result)
{
    static const char *const events[] = {
        [RW_DEOPT_GUARD] = "guard", [RW_DEOPT_RETURN] = "deopt", [RW_DEOPT_DROP] = "thrown"};
    ck_assert_msg(!deopt->failure, "%s", deopt->failure->message);
    frame *in = &chains.frames[deopt->levels[OUTER].call.method / LEVELS];
    ck_assert(stack == in->stack && deopt->code == in->code);
    in->reasons = deopt->reasons;
    if (is_known(&deopt->result))
        deopt->result_type = chains.result_type;

    /* All of the frame is dead now, the registers that it saved too. */
    frame_words *dead = (frame_words *)deopt->levels[OUTER].locals[1].word;
    ck_assert_uint_eq(dead->object[1], old_address(object_of(in, IN_FIELD)));
    memset(dead, POISON, offsetof(frame_words, return_address));
    trace_or_fail();
    check_levels(in, deopt);
    note(events[deopt->cause], in, &deopt->result);
    if (chains.before_rebuild)
        chains.before_rebuild(in->number);

    rw_word local = deopt->levels[INNER].locals[0].word;
    interpreted run;
    push_interpreted(stack, &run, 0, (rw_span){.slots = &local, .count = 1});
    rw_deopt_consume(deopt);
    trace_or_fail();
    if (chains.after_rebuild)
        chains.after_rebuild(in->number);
    trace_or_fail();
    ck_assert_uint_eq(local, expected_word(in->number, INNER_REFERENCE));
    assert_ok(rw_interpreter_close(stack, &run.record, &error));
    *result = result_of(in->number);
}

void on_pop(rw_stack *stack, void *context, rw_result *result)
{
    const frame *popped = context;
    ck_assert_ptr_eq(stack, popped->stack);
    trace_or_fail();
    note("pop", popped, result);
    if (chains.at_pop)
        chains.at_pop(popped->number, result);
}
