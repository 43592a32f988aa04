/* rw_builder_finish: sorts what a builder has recorded into a map, in which equal steps and equal
 * frame descriptors are stored once. */
#include "arch/arch.h"
#include "base/fail.h"
#include "base/intern.h"
#include "base/search.h"
#include "base/vector.h"
#include "stackmaps/map/builder.h"
#include "stackmaps/map/location.h"
#include "stackmaps/map/map.h"
#include "stackmaps/map/validate.h"

#include <stdlib.h>
#include <string.h>

/* A step or a descriptor is interned by its *key*, which is an array of pairs. Unlike the structs
 * that they stand for, pairs have no padding, so equal keys have equal bytes. */
typedef struct pair {
    uint64_t first, second;
} pair;

typedef struct map_output {
    const rw_builder *builder;
    rw_map *map;
    rw_interner steps, descriptors;
    rw_vector key; /* pair: the key that is being put together */
} map_output;

static int compare_pairs(const void *left, const void *right)
{
    const pair *a = left, *b = right;
    return a->first != b->first ? rw_compare(a->first, b->first) : rw_compare(a->second, b->second);
}

static void add_pair(map_output *out, uint64_t first, uint64_t second)
{
    rw_map_append(out->map, &out->key, &(pair){first, second}, 1, sizeof(pair));
}

/* Sorts the key's pairs from `start` on, drops repeats among them, and returns how many remain. */
static uint32_t sort_pairs(map_output *out, uint32_t start)
{
    if (out->key.count <= start)
        return 0;
    pair *pairs = (pair *)out->key.items + start;
    uint32_t count = out->key.count - start, kept = 1;
    qsort(pairs, count, sizeof *pairs, compare_pairs);
    for (uint32_t i = 1; i < count; i++)
        if (compare_pairs(&pairs[i], &pairs[kept - 1]) != 0)
            pairs[kept++] = pairs[i];
    out->key.count = start + kept;
    return kept;
}

/* Sets `*number` to the key's number in `interner`. Returns whether the key is new. */
static bool intern_key(map_output *out, rw_interner *interner, uint32_t *number)
{
    rw_map *map = out->map;
    uint32_t known = interner->entries.count;
    *number = 0;
    if (!map->out_of_memory && !rw_intern(interner, &map->allocator, out->key.items,
                                          out->key.count * sizeof(pair), number))
        map->out_of_memory = true;
    return !map->out_of_memory && *number == known;
}

/* Returns the step's index in the map, and adds the step if the map has none like it. */
static uint32_t share_step(map_output *out, rw_step step)
{
    enum { HEAD = 2 };
    if (step.base_register == RW_ARCH_SP && step.frame_size == 0 && step.base_offset > 0)
        step.frame_size = (uint32_t)step.base_offset;
    out->key.count = 0;
    add_pair(out, step.base_register, (uint32_t)step.base_offset);
    add_pair(out, step.frame_size, (uint32_t)step.return_offset);
    for (uint32_t i = 0; i < step.save_count; i++)
        add_pair(out, step.saves[i].reg, (uint32_t)step.saves[i].offset);
    step.save_count = sort_pairs(out, HEAD);

    uint32_t number;
    if (!intern_key(out, &out->steps, &number))
        return number;
    rw_map *map = out->map;
    const pair *saves = (const pair *)out->key.items + HEAD;
    for (uint32_t i = 0; i < step.save_count; i++) {
        rw_save save = {(rw_register)saves[i].first, (int32_t)saves[i].second};
        rw_map_append(map, &map->saves, &save, 1, sizeof save);
    }
    rw_map_append(map, &map->steps, &step, 1, sizeof step);
    return number;
}

static uint32_t share_pending_step(map_output *out, uint32_t pending)
{
    if (pending == 0)
        return 0;
    const rw_pending_step *own = (const rw_pending_step *)out->builder->steps.items + (pending - 1);
    rw_step step = own->step;
    if (step.save_count)
        step.saves = (const rw_save *)out->builder->saves.items + own->first_save;
    return share_step(out, step);
}

/* The inverse of rw_location_key. */
static rw_location key_location(uint64_t key)
{
    return (rw_location){(int32_t)(key ^ 0x80000000), (rw_register)(key >> 32), key >> 48};
}

/* Adds to the map the descriptor whose roots and derived pointers are in `pairs`. */
static void add_descriptor(rw_map *map, rw_map_descriptor descriptor, const pair *pairs)
{
    descriptor.first_root = map->roots.count;
    descriptor.first_derived = map->derived.count;
    for (uint32_t i = 0; i < descriptor.root_count; i++, pairs++) {
        rw_root root = {key_location(pairs->first), (rw_type)pairs->second};
        rw_map_append(map, &map->roots, &root, 1, sizeof root);
    }
    for (uint32_t i = 0; i < descriptor.derived_count; i++, pairs++) {
        rw_derived derived = {key_location(pairs->first), key_location(pairs->second)};
        rw_map_append(map, &map->derived, &derived, 1, sizeof derived);
    }
    rw_map_append(map, &map->descriptors, &descriptor, 1, sizeof descriptor);
}

static uint64_t canonical_key(const rw_step *step, rw_location location)
{
    return rw_location_key(rw_location_canonical(step, location));
}

static uint32_t share_descriptor(map_output *out, const rw_pending_safepoint *pending,
                                 const rw_pending_safepoint *next)
{
    rw_map_descriptor shared = {.step = share_pending_step(out, pending->step)};
    if (out->map->out_of_memory)
        return 0;
    const rw_step *step = (const rw_step *)out->map->steps.items + shared.step;
    const rw_root *roots = out->builder->roots.items;
    const rw_derived *derived = out->builder->derived.items;

    out->key.count = 0;
    for (uint32_t i = pending->first_root; i < next->first_root; i++)
        add_pair(out, canonical_key(step, roots[i].location), roots[i].type);
    shared.root_count = sort_pairs(out, 0);
    for (uint32_t i = pending->first_derived; i < next->first_derived; i++)
        add_pair(out, canonical_key(step, derived[i].location),
                 canonical_key(step, derived[i].base));
    shared.derived_count = sort_pairs(out, shared.root_count);
    add_pair(out, shared.step, shared.root_count);

    uint32_t number;
    if (intern_key(out, &out->descriptors, &number))
        add_descriptor(out->map, shared, out->key.items);
    return number;
}

static void add_values(map_output *out, const rw_map_point *point, uint32_t first_pending)
{
    rw_map *map = out->map;
    for (uint32_t i = 0; i < point->value_count && !map->out_of_memory; i++) {
        uint32_t step = ((const rw_map_descriptor *)map->descriptors.items)[point->descriptor].step;
        rw_value value = ((const rw_value *)out->builder->values.items)[first_pending + i];
        if (value.kind == RW_VALUE_CONSTANT || value.kind == RW_VALUE_REMOVED) {
            value.location = rw_in_register(0);
        } else {
            value.location =
                rw_location_canonical((const rw_step *)map->steps.items + step, value.location);
            value.constant = 0;
        }
        rw_map_append(map, &map->values, &value, 1, sizeof value);
    }
    if (point->value_count && !map->out_of_memory)
        qsort((rw_value *)map->values.items + point->first_value, point->value_count,
              sizeof(rw_value), rw_value_compare);
}

static int compare_offsets(const void *left, const void *right)
{
    return rw_compare(((const rw_map_point *)left)->offset, ((const rw_map_point *)right)->offset);
}

static void add_safepoints(map_output *out)
{
    rw_map *map = out->map;
    const rw_pending_safepoint *all = out->builder->points.items,
                               end = rw_next_pending(out->builder, 0, 0);
    const rw_map_call *calls = out->builder->calls.items;
    rw_map_append(map, &map->points, NULL, out->builder->points.count, sizeof(rw_map_point));
    /* Descriptors are numbered in order of offset. So until the safepoints have been sorted,
     * `descriptor` holds the index of the pending safepoint. */
    rw_map_point *points = map->points.items;
    for (uint32_t i = 0; i < map->points.count; i++)
        points[i] = (rw_map_point){all[i].offset, all[i].position, .descriptor = i};
    rw_vector_sort(&map->points, sizeof *points, compare_offsets);
    for (uint32_t i = 0; i < map->points.count && !map->out_of_memory; i++) {
        const rw_pending_safepoint *own = &all[points[i].descriptor];
        const rw_pending_safepoint *next = own + 1 < all + map->points.count ? own + 1 : &end;
        points[i].descriptor = share_descriptor(out, own, next);
        points[i].first_value = map->values.count;
        points[i].value_count = next->first_value - own->first_value;
        add_values(out, &points[i], own->first_value);
        points[i].first_call = map->calls.count;
        points[i].call_count = next->first_call - own->first_call;
        if (points[i].call_count)
            rw_map_append(map, &map->calls, calls + own->first_call, points[i].call_count,
                          sizeof *calls);
    }
}

static void fill_map(const rw_builder *builder, const rw_body *body, rw_map *map)
{
    map_output out = {.builder = builder, .map = map};
    map->body = *body;
    map->body.name = map->name.items;
    map->body.shares_slots |= builder->has_objects;
    rw_map_append(map, &map->ranges, body->ranges, body->range_count, sizeof(rw_code_range));
    rw_map_append(map, &map->call_names, builder->names.bytes.items, builder->names.bytes.count, 1);
    share_step(&out, body->step);
    add_safepoints(&out);
    const rw_map_rule_entry *rules = builder->rules.items;
    for (uint32_t i = 0; i < builder->rules.count; i++) {
        rw_map_rule_entry rule = {rules[i].offset, share_pending_step(&out, rules[i].step)};
        rw_map_append(map, &map->rules, &rule, 1, sizeof rule);
    }
    rw_interner_free(&out.steps, &map->allocator);
    rw_interner_free(&out.descriptors, &map->allocator);
    rw_vector_free(&out.key, &map->allocator, sizeof(pair));
}

rw_status rw_builder_finish(const rw_builder *builder, const rw_body *body, rw_map **map,
                            rw_error *error)
{
    RW_TRY(rw_check_reserved("rw_body", body->reserved, sizeof body->reserved, error));
    RW_TRY(rw_check_reserved("rw_step", body->step.reserved, sizeof body->step.reserved, error));
    for (uint32_t i = 0; builder && i < builder->steps.count; i++) {
        const rw_step *step = &((const rw_pending_step *)builder->steps.items)[i].step;
        RW_TRY(rw_check_reserved("rw_step", step->reserved, sizeof step->reserved, error));
    }
    const char *name = body->name;
    if (!name)
        return rw_fail(error, RW_ERR_USAGE, "a body needs a name, for errors to give");
    size_t name_length = strnlen(name, RW_MAX_NAME + 1);
    if (name_length > RW_MAX_NAME)
        return rw_fail_in(error, RW_ERR_LIMIT, name, RW_WHOLE_BODY,
                          "the name is longer than the limit of %d bytes", RW_MAX_NAME);
    if (builder && builder->status == RW_ERR_LIMIT)
        return rw_fail_in(error, RW_ERR_LIMIT, name, RW_WHOLE_BODY,
                          "more safepoints than the limit of %d in one body", RW_MAX_SAFEPOINTS);
    if (builder && builder->status == RW_ERR_USAGE)
        return rw_fail_in(error, RW_ERR_USAGE, name, RW_WHOLE_BODY, "%s", builder->misuse);
    rw_map *made = builder && builder->status == RW_OK
                       ? rw_map_create(&builder->allocator, name, name_length)
                       : NULL;
    if (!made)
        return rw_fail_in(error, RW_ERR_MEMORY, name, RW_WHOLE_BODY, "out of memory for its map");
    fill_map(builder, body, made);
    return rw_map_seal(made, map, error);
}
