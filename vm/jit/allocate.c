/* Live ranges, and linear-scan register allocation over them. */
#include "vm/jit/jit.h"

bool starts_range(const struct instruction *at)
{
    return at->result != NO_SLOT && !at->reassigns;
}

bool spans(const struct range *range, const uint32_t *before)
{
    return before[(range->end + 1) / 2] > before[(range->start + 1) / 2];
}

/* Whether it may overwrite the caller-saved registers and go on. A poll preserves them. */
static bool calls(const struct instruction *at)
{
    switch (at->op) {
    case OP_SET_FIELD:
    case OP_SET_ELEMENT:
        return is_root(at->storage);
    case OP_SET_GLOBAL:
        return is_root(at->global->storage);
    case OP_NEW_RECORD:
    case OP_NEW_ARRAY:
    case OP_CALL:
    case OP_CALL_METHOD:
    case OP_NATIVE:
    case OP_BLOCKING:
    case OP_THROW:
        return true;
    default:
        return false;
    }
}

static struct range *start_range(struct jit *jit, uint32_t slot, int32_t time, rw_type storage)
{
    rw_location home = rw_in_slot(RW_FRAME_BASE, -LINKAGE_SIZE - WORD * ((int32_t)slot + 1));
    struct range *range = &jit->ranges[jit->range_count++];
    *range = (struct range){
        .start = time, .end = time, .home = home, .location = home, .storage = storage};
    return range;
}

/* A parameter that arrives on the stack is at home there. */
static void start_parameters(struct jit *jit)
{
    const rw_signature *signature = &jit->function->stack_check.signature;
    rw_placer placer = {0};
    for (uint32_t i = 0; i < signature->count; i++) {
        struct range *range = jit->held[i] = start_range(jit, i, -1, signature->types[i]);
        rw_location arrival = rw_place_argument(&placer, signature->types[i]);
        if (arrival.is_slot)
            range->location = range->home = arrival;
    }
    jit->argument_size = WORD * placer.stacked;
}

/* What a loop takes from outside must last until it goes round again. */
static void extend_over_loop(const struct jit *jit, int32_t head, int32_t end)
{
    for (uint32_t slot = 0; slot < jit->slot_count; slot++) {
        struct range *range = jit->held[slot];
        if (range && range->start < head && range->end >= head)
            range->end = end;
    }
}

static void find_ranges(struct jit *jit)
{
    start_parameters(jit);
    for (uint32_t position = 0; position < jit->length; position++) {
        const struct instruction *at = &jit->code[position];
        int32_t reads = 2 * (int32_t)position, writes = reads + 1;
        for (uint32_t i = 0; i < at->operand_count; i++)
            jit->held[at->operands[i]]->end = reads_late(at) ? writes : reads;
        struct range *result = starts_range(at) ? start_range(jit, at->result, writes, at->storage)
                               : at->reassigns  ? jit->held[at->result]
                                                : NULL;
        trace_objects(jit, at, result);
        if (result) {
            result->end = writes;
            jit->held[at->result] = result;
        }
        if (at->op == OP_LOOP)
            extend_over_loop(jit, 2 * (int32_t)at->target, writes);
    }
}

static bool take_free(struct range **owners, struct register_list list, struct range *range)
{
    for (uint32_t i = 0; i < list.count; i++) {
        rw_register reg = list.registers[i];
        if (!owners[reg] || owners[reg]->end < range->start) {
            owners[reg] = range;
            range->location = rw_in_register(reg);
            return true;
        }
    }
    return false;
}

static struct range *longest(struct range *const *owners, struct register_list list,
                             struct range *best)
{
    for (uint32_t i = 0; i < list.count; i++) {
        struct range *owner = owners[list.registers[i]];
        if (owner && owner->end > best->end)
            best = owner;
    }
    return best;
}

/* With no register free, whichever value lasts longest stays at home for all its life. */
static void assign_register(struct range **owners, struct range *range, bool spans_call)
{
    struct register_list cheap = spans_call ? (struct register_list){0} : machine.caller_saved;
    if (take_free(owners, cheap, range) || take_free(owners, machine.callee_saved, range))
        return;
    struct range *loser = longest(owners, machine.callee_saved, longest(owners, cheap, range));
    if (loser != range) {
        owners[loser->location.reg] = range;
        range->location = loser->location;
        loser->location = loser->home;
    }
}

void allocate_locations(struct jit *jit)
{
    size_t most = jit->function->stack_check.signature.count + jit->length;
    jit->ranges = pool_allocate(&jit->pool, most, sizeof *jit->ranges);
    jit->held = pool_allocate(&jit->pool, jit->slot_count, sizeof(struct range *));
    find_ranges(jit);
    if (jit->tier != TIER_OPT)
        return;
    settle_objects(jit);

    uint32_t *calls_before = pool_allocate(&jit->pool, jit->length + 1, sizeof *calls_before);
    for (uint32_t i = 0; i < jit->length; i++)
        calls_before[i + 1] = calls_before[i] + calls(&jit->code[i]);
    struct range *owners[RW_RECORD_FIRST_FLOAT] = {0};
    for (uint32_t i = 0; i < jit->range_count; i++)
        assign_register(owners, &jit->ranges[i], spans(&jit->ranges[i], calls_before));
}
