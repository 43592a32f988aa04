/* Sorts a builder's notes, and shares what is equal, into a map. */
#include "arch/arch.h"
#include "stackmaps/map/builder.h"

#include <stdlib.h>
#include <string.h>

/* Steps and descriptors are sorted, compared and hashed as arrays of these, which have no padding.
 */
typedef struct pair {
    uint64_t first, second;
} pair;

typedef struct finisher {
    const rw_builder *builder;
    rw_map *map;
    rw_interner steps, descriptors;
    rw_vector key; /* pair */
} finisher;

static int compare_pairs(const void *left, const void *right)
{
    const pair *a = left, *b = right;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    return (a->second > b->second) - (a->second < b->second);
}

static void add_pair(finisher *finish, uint64_t first, uint64_t second)
{
    rw_map_append(finish->map, &finish->key, &(pair){first, second}, 1, sizeof(pair));
}

/* Sorts the key from `start` on, drops repeats, and returns how many are left there. */
static uint32_t sort_pairs(finisher *finish, uint32_t start)
{
    if (finish->key.count <= start)
        return 0;
    pair *pairs = (pair *)finish->key.items + start;
    uint32_t count = finish->key.count - start, kept = 1;
    qsort(pairs, count, sizeof *pairs, compare_pairs);
    for (uint32_t i = 1; i < count; i++)
        if (compare_pairs(&pairs[i], &pairs[kept - 1]) != 0)
            pairs[kept++] = pairs[i];
    finish->key.count = start + kept;
    return kept;
}

/* Numbers the key, and says whether it is new. */
static bool intern_key(finisher *finish, rw_interner *interner, uint32_t *number)
{
    rw_map *map = finish->map;
    uint32_t known = interner->entries.count;
    *number = 0;
    if (!map->out_of_memory && !rw_intern(interner, &map->allocator, finish->key.items,
                                          finish->key.count * sizeof(pair), number))
        map->out_of_memory = true;
    return !map->out_of_memory && *number == known;
}

static uint32_t share_step(finisher *finish, rw_step step)
{
    enum { HEAD = 2 };
    if (step.base_register == RW_ARCH_SP && step.frame_size == 0 && step.base_offset > 0)
        step.frame_size = (uint32_t)step.base_offset;
    finish->key.count = 0;
    add_pair(finish, step.base_register, (uint32_t)step.base_offset);
    add_pair(finish, step.frame_size, (uint32_t)step.return_offset);
    for (uint32_t i = 0; i < step.save_count; i++)
        add_pair(finish, step.saves[i].reg, (uint32_t)step.saves[i].offset);
    step.save_count = sort_pairs(finish, HEAD);

    uint32_t number;
    if (!intern_key(finish, &finish->steps, &number))
        return number;
    rw_map *map = finish->map;
    const pair *saves = (const pair *)finish->key.items + HEAD;
    for (uint32_t i = 0; i < step.save_count; i++) {
        rw_save save = {(rw_register)saves[i].first, (int32_t)saves[i].second};
        rw_map_append(map, &map->saves, &save, 1, sizeof save);
    }
    rw_map_append(map, &map->steps, &step, 1, sizeof step);
    return number;
}

static uint32_t share_noted_step(finisher *finish, uint32_t noted)
{
    if (noted == 0)
        return 0;
    const rw_noted_step *own = (const rw_noted_step *)finish->builder->steps.items + (noted - 1);
    rw_step step = own->step;
    if (step.save_count)
        step.saves = (const rw_save *)finish->builder->saves.items + own->first_save;
    return share_step(finish, step);
}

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

static uint32_t share_descriptor(finisher *finish, const rw_map_descriptor *noted)
{
    rw_map_descriptor shared = {.step = share_noted_step(finish, noted->step)};
    if (finish->map->out_of_memory)
        return 0;
    const rw_step *step = (const rw_step *)finish->map->steps.items + shared.step;
    const rw_root *roots = finish->builder->roots.items;
    const rw_derived *derived = finish->builder->derived.items;

    finish->key.count = 0;
    for (uint32_t i = noted->first_root; i < noted->first_root + noted->root_count; i++)
        add_pair(finish, canonical_key(step, roots[i].location), roots[i].type);
    shared.root_count = sort_pairs(finish, 0);
    for (uint32_t i = noted->first_derived; i < noted->first_derived + noted->derived_count; i++)
        add_pair(finish, canonical_key(step, derived[i].location),
                 canonical_key(step, derived[i].base));
    shared.derived_count = sort_pairs(finish, shared.root_count);
    add_pair(finish, shared.step, shared.root_count);

    uint32_t number;
    if (intern_key(finish, &finish->descriptors, &number))
        add_descriptor(finish->map, shared, finish->key.items);
    return number;
}

static void add_cold_parts(finisher *finish, const rw_note *noted, rw_map_point *point)
{
    rw_map *map = finish->map;
    point->first_value = map->values.count;
    point->value_count = noted->value_count;
    for (uint32_t i = 0; i < noted->value_count && !map->out_of_memory; i++) {
        uint32_t step = ((const rw_map_descriptor *)map->descriptors.items)[point->descriptor].step;
        rw_value value = ((const rw_value *)finish->builder->values.items)[noted->first_value + i];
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
    point->first_call = map->calls.count;
    point->call_count = noted->call_count;
    if (point->call_count)
        rw_map_append(map, &map->calls,
                      (const rw_map_call *)finish->builder->calls.items + noted->first_call,
                      point->call_count, sizeof(rw_map_call));
}

static int compare_offsets(const void *left, const void *right)
{
    const rw_map_point *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void add_safepoints(finisher *finish)
{
    rw_map *map = finish->map;
    const rw_note *notes = finish->builder->points.items;
    uint32_t count = finish->builder->points.count;
    rw_map_append(map, &map->points, NULL, count, sizeof(rw_map_point));
    if (count == 0 || map->out_of_memory)
        return;
    /* Descriptors are numbered in order of offset, so until then each point names its note. */
    rw_map_point *points = map->points.items;
    for (uint32_t i = 0; i < count; i++)
        points[i] = (rw_map_point){notes[i].offset, notes[i].position, .descriptor = i};
    qsort(points, count, sizeof *points, compare_offsets);
    for (uint32_t i = 0; i < count && !map->out_of_memory; i++) {
        const rw_note *noted = &notes[points[i].descriptor];
        points[i].descriptor = share_descriptor(finish, &noted->parts);
        add_cold_parts(finish, noted, &points[i]);
    }
}

static void fill_map(const rw_builder *builder, const rw_body *body, rw_map *map)
{
    finisher finish = {.builder = builder, .map = map};
    map->body = *body;
    map->body.name = map->name.items;
    map->body.shares_slots |= builder->has_objects;
    rw_map_append(map, &map->ranges, body->ranges, body->range_count, sizeof(rw_code_range));
    rw_map_append(map, &map->call_names, builder->names.bytes.items, builder->names.bytes.count, 1);
    share_step(&finish, body->step);
    add_safepoints(&finish);
    const rw_note *rules = builder->rules.items;
    for (uint32_t i = 0; i < builder->rules.count; i++) {
        rw_map_rule_entry rule = {rules[i].offset, share_noted_step(&finish, rules[i].parts.step)};
        rw_map_append(map, &map->rules, &rule, 1, sizeof rule);
    }
    rw_interner_free(&finish.steps, &map->allocator);
    rw_interner_free(&finish.descriptors, &map->allocator);
    rw_vector_free(&finish.key, &map->allocator, sizeof(pair));
}

static rw_status check_reserved(const rw_builder *builder, const rw_body *body, rw_error *error)
{
    rw_status status = rw_check_reserved("rw_body", body->reserved, sizeof body->reserved, error);
    if (status == RW_OK)
        status =
            rw_check_reserved("rw_step", body->step.reserved, sizeof body->step.reserved, error);
    for (uint32_t i = 0; builder && i < builder->steps.count && status == RW_OK; i++) {
        const rw_step *step = &((const rw_noted_step *)builder->steps.items)[i].step;
        status = rw_check_reserved("rw_step", step->reserved, sizeof step->reserved, error);
    }
    return status;
}

rw_status rw_builder_finish(const rw_builder *builder, const rw_body *body, rw_map **map,
                            rw_error *error)
{
    rw_status status = check_reserved(builder, body, error);
    if (status != RW_OK)
        return status;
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
