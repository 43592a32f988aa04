/* Finds the records that `opt` can keep in the frame: those that are only copied from variable to
 * new variable, and have their fields read and written. Calls must have been inlined for that. */
#include "vm/jit/jit.h"

static bool starts_reference(const struct instruction *at)
{
    return starts_range(at) && at->storage == RW_REF;
}

void trace_objects(struct jit *jit, const struct instruction *at, struct range *result)
{
    for (uint32_t i = 0; i < at->operand_count; i++) {
        struct object *object = jit->held[at->operands[i]]->object;
        if (!object || at->op == OP_EXPECT_CLASS)
            continue;
        if (i == 0 && (at->op == OP_GET_FIELD || at->op == OP_SET_FIELD))
            object->is_accessed = true;
        else if (at->op == OP_MOVE && result && starts_reference(at))
            result->object = object;
        else
            object->escapes = true;
    }
    if (!result)
        return;
    if (at->reassigns && result->object)
        result->object->escapes = true;
    if (at->op == OP_NEW_RECORD && jit->tier == TIER_OPT && starts_reference(at) &&
        at->type->kind == TYPE_RECORD && at->type->field_count <= MAX_OBJECT_FIELDS) {
        result->object = pool_allocate(&jit->pool, 1, sizeof *result->object);
        result->object->type = at->type;
    }
}

/* The interpreter may enter at the outermost level's loops, and its records are on the heap. */
void settle_objects(struct jit *jit)
{
    uint32_t *entries_before = pool_allocate(&jit->pool, jit->length + 1, sizeof *entries_before);
    for (uint32_t i = 0; i < jit->length; i++)
        entries_before[i + 1] =
            entries_before[i] + (jit->code[i].op == OP_LOOP && !jit->origins[i].level->caller);
    const struct range *end = jit->ranges + jit->range_count;
    for (const struct range *range = jit->ranges; range < end; range++)
        if (range->object && spans(range, entries_before))
            range->object->escapes = true;
    for (struct range *range = jit->ranges; range < end; range++)
        if (range->object && (range->object->escapes || !range->object->is_accessed))
            range->object = NULL;
}
