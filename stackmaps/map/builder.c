#include "stackmaps/map/builder.h"

#include <string.h>

rw_builder *rw_builder_create(const rw_allocator *allocator)
{
    rw_allocator hooks = rw_allocator_or_default(allocator);
    rw_builder *builder = rw_zeroed(&hooks, sizeof *builder);
    if (builder)
        builder->allocator = hooks;
    return builder;
}

void rw_builder_destroy(rw_builder *builder)
{
    if (!builder)
        return;
    rw_allocator allocator = builder->allocator;
    rw_vector_free(&builder->points, &allocator, sizeof(rw_note));
    rw_vector_free(&builder->rules, &allocator, sizeof(rw_note));
    rw_vector_free(&builder->steps, &allocator, sizeof(rw_noted_step));
    rw_vector_free(&builder->saves, &allocator, sizeof(rw_save));
    rw_vector_free(&builder->roots, &allocator, sizeof(rw_root));
    rw_vector_free(&builder->derived, &allocator, sizeof(rw_derived));
    rw_vector_free(&builder->values, &allocator, sizeof(rw_value));
    rw_vector_free(&builder->calls, &allocator, sizeof(rw_map_call));
    rw_vector_free(&builder->name_starts, &allocator, sizeof(uint32_t));
    rw_interner_free(&builder->names, &allocator);
    rw_release(&allocator, builder, sizeof *builder);
}

static bool is_usable(const rw_builder *builder)
{
    return builder && builder->status == RW_OK;
}

static void append(rw_builder *builder, rw_vector *vector, const void *items, size_t count,
                   size_t item_size)
{
    if (!rw_vector_append(vector, &builder->allocator, items, count, item_size))
        builder->status = RW_ERR_MEMORY;
}

static void note_misuse(rw_builder *builder, const char *misuse)
{
    if (!is_usable(builder))
        return;
    builder->status = RW_ERR_USAGE;
    builder->misuse = misuse;
}

static rw_note *current_point(rw_builder *builder)
{
    if (builder && builder->points.count == 0)
        note_misuse(builder,
                    "a root or other part of a safepoint came before any rw_builder_safepoint");
    return is_usable(builder) ? (rw_note *)builder->points.items + builder->points.count - 1 : NULL;
}

static uint32_t note_step(rw_builder *builder, const rw_step *step)
{
    rw_noted_step noted = {*step, builder->saves.count};
    append(builder, &builder->saves, step->saves, step->save_count, sizeof(rw_save));
    append(builder, &builder->steps, &noted, 1, sizeof noted);
    return builder->steps.count;
}

void rw_builder_safepoint(rw_builder *builder, uint32_t offset, uint32_t position)
{
    if (!is_usable(builder))
        return;
    rw_note point = {
        .offset = offset,
        .position = position,
        .parts = {.first_root = builder->roots.count, .first_derived = builder->derived.count},
        .first_value = builder->values.count,
        .first_call = builder->calls.count,
    };
    if (builder->points.count == RW_MAX_SAFEPOINTS)
        builder->status = RW_ERR_LIMIT;
    else
        append(builder, &builder->points, &point, 1, sizeof point);
}

void rw_builder_root(rw_builder *builder, rw_location location, rw_type type)
{
    rw_note *point = current_point(builder);
    if (!point)
        return;
    append(builder, &builder->roots, &(rw_root){location, type}, 1, sizeof(rw_root));
    point->parts.root_count++;
}

void rw_builder_derived(rw_builder *builder, rw_location location, rw_location base)
{
    rw_note *point = current_point(builder);
    if (!point)
        return;
    append(builder, &builder->derived, &(rw_derived){location, base}, 1, sizeof(rw_derived));
    point->parts.derived_count++;
}

void rw_builder_object(rw_builder *builder, rw_location slot, const rw_type *fields,
                       uint32_t field_count)
{
    if (!slot.is_slot)
        note_misuse(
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
    rw_note *point = current_point(builder);
    if (!point)
        return;
    const char *name = call->name ? call->name : "";
    uint32_t start = builder->names.bytes.count, number;
    if (!rw_intern(&builder->names, &builder->allocator, name, strlen(name) + 1, &number))
        builder->status = RW_ERR_MEMORY;
    else if (number == builder->name_starts.count)
        append(builder, &builder->name_starts, &start, 1, sizeof start);
    if (!is_usable(builder))
        return;
    rw_map_call noted = {((const uint32_t *)builder->name_starts.items)[number], call->method,
                         call->position};
    append(builder, &builder->calls, &noted, 1, sizeof noted);
    point->call_count++;
}

void rw_builder_value(rw_builder *builder, const rw_value *value)
{
    rw_note *point = current_point(builder);
    if (!point)
        return;
    append(builder, &builder->values, value, 1, sizeof *value);
    point->value_count++;
    if (value->kind == RW_VALUE_STORED && (uint32_t)value->type < RW_INT)
        rw_builder_root(builder, value->location, value->type);
}

void rw_builder_step(rw_builder *builder, const rw_step *step)
{
    rw_note *point = current_point(builder);
    if (point)
        point->parts.step = note_step(builder, step);
}

void rw_builder_rule(rw_builder *builder, uint32_t offset, const rw_step *step)
{
    if (!is_usable(builder))
        return;
    rw_note rule = {.offset = offset, .parts.step = note_step(builder, step)};
    append(builder, &builder->rules, &rule, 1, sizeof rule);
}
