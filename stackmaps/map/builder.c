/* The functions of <rootwalk/builder.h> that record what a compiler says. None reports a failure:
 * the builder keeps the first one for rw_builder_finish, and ignores all calls after it. */
#include "stackmaps/map/builder.h"

#include "base/alloc.h"
#include "base/compiler.h"
#include "stackmaps/map/map.h"

#include <string.h>

rw_builder *rw_builder_create(const rw_allocator *allocator)
{
    rw_allocator hooks = rw_allocator_or_default(allocator);
    rw_builder *builder = hooks.allocate(hooks.context, sizeof *builder);
    if (!builder)
        return NULL;
    memset(builder, 0, offsetof(rw_builder, scratch));
    builder->allocator = rw_scratch_begin(&builder->scratch, &hooks);
    return builder;
}

void rw_builder_destroy(rw_builder *builder)
{
    if (!builder)
        return;
    rw_allocator allocator = builder->allocator;
    rw_vector_free(&builder->points, &allocator, sizeof(rw_pending_safepoint));
    rw_vector_free(&builder->rules, &allocator, sizeof(rw_map_rule_entry));
    rw_vector_free(&builder->steps, &allocator, sizeof(rw_pending_step));
    rw_vector_free(&builder->saves, &allocator, sizeof(rw_save));
    rw_vector_free(&builder->roots, &allocator, sizeof(rw_root));
    rw_vector_free(&builder->derived, &allocator, sizeof(rw_derived));
    rw_vector_free(&builder->values, &allocator, sizeof(rw_value));
    rw_vector_free(&builder->calls, &allocator, sizeof(rw_map_call));
    rw_interner_free(&builder->names, &allocator);
    allocator = builder->scratch.parent;
    rw_release(&allocator, builder, sizeof *builder);
}

static bool is_usable(const rw_builder *builder)
{
    return builder && builder->status == RW_OK;
}

RW_ALWAYS_INLINE void append(rw_builder *builder, rw_vector *vector, const void *items,
                             size_t count, size_t item_size)
{
    if (!rw_vector_append(vector, &builder->allocator, items, count, item_size))
        builder->status = RW_ERR_MEMORY;
}

static void refuse_misuse(rw_builder *builder, const char *misuse)
{
    if (!is_usable(builder))
        return;
    builder->status = RW_ERR_USAGE;
    builder->misuse = misuse;
}

/* Whether the builder can take a part of a safepoint. */
static bool has_safepoint(rw_builder *builder)
{
    if (builder && builder->points.count == 0)
        refuse_misuse(builder,
                      "a root or other part of a safepoint came before any rw_builder_safepoint");
    return is_usable(builder);
}

static uint32_t add_step(rw_builder *builder, const rw_step *step)
{
    rw_pending_step pending = {*step, builder->saves.count};
    append(builder, &builder->saves, step->saves, step->save_count, sizeof(rw_save));
    append(builder, &builder->steps, &pending, 1, sizeof pending);
    return builder->steps.count;
}

void rw_builder_safepoint(rw_builder *builder, uint32_t offset, uint32_t position)
{
    if (!is_usable(builder))
        return;
    rw_pending_safepoint point = rw_next_pending(builder, offset, position);
    if (builder->points.count == RW_MAX_SAFEPOINTS)
        builder->status = RW_ERR_LIMIT;
    else
        append(builder, &builder->points, &point, 1, sizeof point);
}

void rw_builder_root(rw_builder *builder, rw_location location, rw_type type)
{
    if (has_safepoint(builder))
        append(builder, &builder->roots, &(rw_root){location, type}, 1, sizeof(rw_root));
}

void rw_builder_derived(rw_builder *builder, rw_location location, rw_location base)
{
    if (has_safepoint(builder))
        append(builder, &builder->derived, &(rw_derived){location, base}, 1, sizeof(rw_derived));
}

void rw_builder_object(rw_builder *builder, rw_location slot, const rw_type *fields,
                       uint32_t field_count)
{
    if (!slot.is_slot)
        refuse_misuse(
            builder,
            "rw_builder_object was given a register; give the slot where the object begins");
    if (builder)
        builder->has_objects = true;
    for (uint32_t i = 0; i < field_count; i++) {
        if (fields[i] != RW_INT && fields[i] != RW_FLOAT)
            rw_builder_root(builder, slot, fields[i]);
        slot.offset = (int32_t)((uint32_t)slot.offset + sizeof(rw_word));
    }
}

void rw_builder_inlined(rw_builder *builder, const rw_inlined *call)
{
    if (!has_safepoint(builder))
        return;
    const char *name = call->name ? call->name : "";
    uint32_t number;
    if (!rw_intern(&builder->names, &builder->allocator, name, strlen(name) + 1, &number)) {
        builder->status = RW_ERR_MEMORY;
        return;
    }
    const uint32_t *name_ends = builder->names.entries.items;
    rw_map_call pending = {number ? name_ends[number - 1] : 0, call->method, call->position};
    append(builder, &builder->calls, &pending, 1, sizeof pending);
}

void rw_builder_value(rw_builder *builder, const rw_value *value)
{
    if (!has_safepoint(builder))
        return;
    append(builder, &builder->values, value, 1, sizeof *value);
    if (value->kind == RW_VALUE_STORED && (uint32_t)value->type < RW_INT)
        rw_builder_root(builder, value->location, value->type);
}

void rw_builder_step(rw_builder *builder, const rw_step *step)
{
    if (has_safepoint(builder))
        ((rw_pending_safepoint *)builder->points.items)[builder->points.count - 1].step =
            add_step(builder, step);
}

void rw_builder_rule(rw_builder *builder, uint32_t offset, const rw_step *step)
{
    if (!is_usable(builder))
        return;
    rw_map_rule_entry rule = {offset, add_step(builder, step)};
    append(builder, &builder->rules, &rule, 1, sizeof rule);
}
