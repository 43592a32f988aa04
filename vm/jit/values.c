/* What the map says at a safepoint. Each level's values are the interpreter's live slots, so an
 * object lives equally long in every tier, and a local is dead in all of them or in none. */
#include "vm/jit/jit.h"

static rw_type type_of_bitmap(uint32_t bitmap)
{
    return bitmap == RW_NO_REFERENCE ? RW_INT : (rw_type)bitmap;
}

bool is_live(const struct function *function, const struct instruction *at, uint32_t slot,
             rw_type *type)
{
    rw_live_slots live;
    rw_liveness_at(function->liveness, (uint32_t)(at - function->code), &live);
    for (uint32_t i = 0; slot / 64 < live.word_count && i <= RW_NO_REFERENCE; i++) {
        *type = type_of_bitmap(i);
        if (live.bitmaps[i] && live.bitmaps[i][slot / 64] >> slot % 64 & 1)
            return true;
    }
    return false;
}

/* A float is its bits, in a general register like any integer. */
static rw_value stored(rw_location location, rw_type type, rw_role role, uint32_t owner,
                       uint32_t index)
{
    return (rw_value){RW_VALUE_STORED,
                      is_root(type) ? type : RW_INT,
                      WORD,
                      location,
                      .role = role,
                      .owner = owner,
                      .index = index};
}

/* The collector sees a record in the frame; a deoptimisation sees one that has to be made. */
static uint32_t record_object(struct jit *jit, struct object *object)
{
    if (object->safepoint == jit->out.size)
        return object->number;
    object->safepoint = jit->out.size;
    object->number = jit->object_count++;
    const struct type *type = object->type;
    rw_builder_value(jit->builder,
                     &(rw_value){RW_VALUE_CONSTANT, RW_INT, WORD, .constant = type->class.id,
                                 .role = RW_ROLE_CLASS, .owner = object->number});
    rw_type fields[MAX_OBJECT_FIELDS];
    for (uint32_t i = 0; i < type->field_count; i++) {
        fields[i] = type->fields[i]->storage;
        rw_location slot = rw_in_slot(RW_FRAME_BASE, object->offset + WORD * (int32_t)i);
        rw_value field = stored(slot, fields[i], RW_ROLE_FIELD, object->number, i);
        rw_builder_value(jit->builder, &field);
    }
    rw_builder_object(jit->builder, rw_in_slot(RW_FRAME_BASE, object->offset), fields,
                      type->field_count);
    return object->number;
}

/* An array with cursors is read only where they are, so they are live whenever it is. */
static void record_local(struct jit *jit, const struct level *level, uint32_t slot, rw_type type)
{
    const struct range *range = jit->held[level->first_slot + slot];
    rw_value value = stored(range->location, type, RW_ROLE_LOCAL, level->depth, slot);
    if (range->object) {
        rw_builder_root(jit->builder, range->location, RW_REF);
        value.kind = RW_VALUE_REMOVED;
        value.location = (rw_location){0};
        value.constant = record_object(jit, range->object);
    }
    rw_builder_value(jit->builder, &value);
    for (size_t i = 0; i < 2 && range->cursors[i]; i++)
        rw_builder_derived(jit->builder, range->cursors[i]->location, range->location);
}

/* Outermost first. */
static void record_level(struct jit *jit, const struct level *level, const struct instruction *at)
{
    const struct function *function = level->function;
    uint32_t position = (uint32_t)(at - function->code);
    if (level->caller) {
        record_level(jit, level->caller, level->call);
        rw_builder_inlined(jit->builder, &(rw_inlined){function->name, function->index, position});
    } else {
        rw_builder_safepoint(jit->builder, jit->out.size, position);
        jit->body->returns[position] = jit->out.size;
    }
    rw_live_slots live;
    rw_liveness_at(function->liveness, position, &live);
    for (uint32_t i = 0; i <= RW_NO_REFERENCE; i++)
        for (uint32_t word = 0; live.bitmaps[i] && word < live.word_count; word++)
            for (uint64_t bits = live.bitmaps[i][word]; bits; bits &= bits - 1)
                record_local(jit, level, 64 * word + (uint32_t)__builtin_ctzll(bits),
                             type_of_bitmap(i));
    for (const struct held_lock *lock = at->in.lock; lock; lock = lock->outer) {
        rw_location location = jit->held[level->first_slot + lock->slot]->location;
        rw_value monitor = stored(location, RW_REF, RW_ROLE_MONITOR, level->depth, lock->depth);
        rw_builder_value(jit->builder, &monitor);
    }
}

void record_safepoint(struct jit *jit)
{
    jit->object_count = 0;
    record_level(jit, origin_of(jit).level, origin_of(jit).at);
}

void record_guard(struct jit *jit)
{
    record_safepoint(jit);
    const struct level *level = origin_of(jit).level;
    const struct instruction *at = origin_of(jit).at;
    for (uint32_t i = 0; i < at->operand_count; i++) {
        rw_type type = RW_INT;
        bool is_recorded = is_live(level->function, at, at->operands[i], &type);
        for (uint32_t j = 0; j < i; j++)
            is_recorded |= at->operands[j] == at->operands[i];
        if (!is_recorded)
            record_local(jit, level, at->operands[i], jit->held[jit->at->operands[i]]->storage);
    }
}
