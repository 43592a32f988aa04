/* Creates and destroys maps, and has the accessors of <rootwalk/map.h>. */
#include "stackmaps/map/map.h"

#include "arch/arch.h"
#include "base/alloc.h"
#include "base/search.h"
#include "stackmaps/map/location.h"

#include <string.h>

rw_map *rw_map_create(const rw_allocator *allocator, const char *name, size_t name_length)
{
    rw_allocator hooks = rw_allocator_or_default(allocator);
    rw_map *map = rw_zeroed(&hooks, sizeof *map);
    if (!map)
        return NULL;
    map->allocator = hooks;
    if (!rw_vector_append(&map->name, &hooks, NULL, name_length + 1, 1)) {
        rw_map_destroy(map);
        return NULL;
    }
    map->body.name = memcpy(map->name.items, name, name_length);
    return map;
}

void rw_map_append(rw_map *map, rw_vector *vector, const void *items, size_t count,
                   size_t item_size)
{
    if (!rw_vector_append(vector, &map->allocator, items, count, item_size))
        map->out_of_memory = true;
}

void rw_map_destroy(rw_map *map)
{
    if (!map)
        return;
    rw_allocator allocator = map->allocator;
    rw_vector_free(&map->name, &allocator, 1);
    rw_vector_free(&map->ranges, &allocator, sizeof(rw_code_range));
    rw_vector_free(&map->steps, &allocator, sizeof(rw_step));
    rw_vector_free(&map->saves, &allocator, sizeof(rw_save));
    rw_vector_free(&map->descriptors, &allocator, sizeof(rw_map_descriptor));
    rw_vector_free(&map->roots, &allocator, sizeof(rw_root));
    rw_vector_free(&map->derived, &allocator, sizeof(rw_derived));
    rw_vector_free(&map->values, &allocator, sizeof(rw_value));
    rw_vector_free(&map->calls, &allocator, sizeof(rw_map_call));
    rw_vector_free(&map->call_names, &allocator, 1);
    rw_vector_free(&map->points, &allocator, sizeof(rw_map_point));
    rw_vector_free(&map->rules, &allocator, sizeof(rw_map_rule_entry));
    rw_release(&allocator, map, sizeof *map);
}

const rw_body *rw_map_body(const rw_map *map)
{
    return &map->body;
}

uint32_t rw_map_safepoint_count(const rw_map *map)
{
    return map->points.count;
}

rw_safepoint rw_map_safepoint(const rw_map *map, uint32_t index)
{
    if (index >= map->points.count)
        return (rw_safepoint){0};
    const rw_map_point *point = (const rw_map_point *)map->points.items + index;
    const rw_map_descriptor *shared =
        (const rw_map_descriptor *)map->descriptors.items + point->descriptor;
    const rw_root *roots = map->roots.items;
    const rw_derived *derived = map->derived.items;
    const rw_value *values = map->values.items;
    return (rw_safepoint){
        .offset = point->offset,
        .position = point->position,
        .step = (const rw_step *)map->steps.items + shared->step,
        .root_count = shared->root_count,
        .derived_count = shared->derived_count,
        .value_count = point->value_count,
        .inlined_count = point->call_count,
        .roots = shared->root_count ? roots + shared->first_root : NULL,
        .derived = shared->derived_count ? derived + shared->first_derived : NULL,
        .values = point->value_count ? values + point->first_value : NULL,
    };
}

rw_inlined rw_map_inlined(const rw_map *map, uint32_t safepoint, uint32_t level)
{
    if (safepoint >= map->points.count || level > rw_map_safepoint(map, safepoint).inlined_count)
        return (rw_inlined){0};
    const rw_map_point *point = (const rw_map_point *)map->points.items + safepoint;
    if (level == 0)
        return (rw_inlined){map->body.name, map->body.method, point->position};
    rw_map_call call = ((const rw_map_call *)map->calls.items)[point->first_call + level - 1];
    return (rw_inlined){(const char *)map->call_names.items + call.name, call.method,
                        call.position};
}

rw_step rw_frame_pointer_step(uint32_t frame_size, const rw_save *saves, uint32_t save_count)
{
    static const rw_save frame_pointer = {RW_ARCH_FP, RW_ARCH_FP_TO_CALLER_FP - RW_ARCH_FP_TO_CFA};
    return (rw_step){.base_register = RW_ARCH_FP,
                     .base_offset = RW_ARCH_FP_TO_CFA,
                     .frame_size = frame_size,
                     .return_offset = RW_ARCH_FP_TO_RETURN - RW_ARCH_FP_TO_CFA,
                     .save_count = save_count ? save_count : 1,
                     .saves = save_count ? saves : &frame_pointer};
}

uint32_t rw_map_rule_count(const rw_map *map)
{
    return map->rules.count;
}

rw_rule rw_map_rule(const rw_map *map, uint32_t index)
{
    if (index >= map->rules.count)
        return (rw_rule){0};
    const rw_map_rule_entry *rule = (const rw_map_rule_entry *)map->rules.items + index;
    return (rw_rule){rule->offset, (const rw_step *)map->steps.items + rule->step};
}

int rw_value_compare(const void *left, const void *right)
{
    const rw_value *a = left, *b = right;
    const uint32_t keys[][2] = {{a->role >= RW_ROLE_CLASS, b->role >= RW_ROLE_CLASS},
                                {a->owner, b->owner},
                                {a->role, b->role},
                                {a->index, b->index}};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (keys[i][0] != keys[i][1])
            return rw_compare(keys[i][0], keys[i][1]);
    return 0;
}

uint32_t rw_values_before(const rw_value *values, uint32_t count, rw_role role, uint32_t owner,
                          uint32_t index)
{
    const rw_value key = {.role = role, .owner = owner, .index = index};
    return RW_COUNT_BEFORE(count, i, rw_value_compare(&values[i], &key) < 0);
}

const rw_root *rw_safepoint_root(const rw_safepoint *safepoint, rw_location location)
{
    const rw_root *roots = safepoint->roots;
    uint64_t key = rw_location_key(location);
    uint32_t at =
        RW_COUNT_BEFORE(safepoint->root_count, i, rw_location_key(roots[i].location) < key);
    return at < safepoint->root_count && rw_location_key(roots[at].location) == key ? &roots[at]
                                                                                    : NULL;
}
