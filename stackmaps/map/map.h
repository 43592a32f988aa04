/* A map in memory. While it is a *draft* (draft.h), each of its vectors grows by itself. A map that
 * a host is given is one block, with the vectors' items after the struct.
 *
 * Safepoints share frame descriptors, and descriptors and unwind rules share steps. Descriptors and
 * steps are numbered in the order of their first use, with safepoints before rules. Step 0 is the
 * body's. */
#pragma once

#include "base/vector.h"
#include "stackmaps/map/lookup.h"

#include <rootwalk/map.h>

/* A frame descriptor: an index into the map's `steps`, and parts of its `roots` and `derived`. */
typedef struct rw_map_descriptor {
    uint32_t step;
    uint32_t first_root, root_count;
    uint32_t first_derived, derived_count;
} rw_map_descriptor;

/* A safepoint: an index into the map's `descriptors`, and parts of its `values` and `calls`. */
typedef struct rw_map_point {
    uint32_t offset, position, descriptor;
    uint32_t first_value, value_count;
    uint32_t first_call, call_count;
} rw_map_point;

/* An inlined call. Its name is an offset into `call_names`. */
typedef struct rw_map_call {
    uint32_t name, method, position;
} rw_map_call;

typedef struct rw_map_rule_entry {
    uint32_t offset, step;
} rw_map_rule_entry;

struct rw_map {
    rw_allocator allocator;
    rw_body body;          /* rw_map_link sets its step and ranges */
    rw_vector name;        /* char, with its terminator */
    rw_vector ranges;      /* rw_code_range */
    rw_vector steps;       /* rw_step; rw_map_link points each at its saves */
    rw_vector saves;       /* rw_save, grouped by step and then sorted by register */
    rw_vector descriptors; /* rw_map_descriptor */
    rw_vector roots;       /* rw_root */
    rw_vector derived;     /* rw_derived */
    rw_vector values;      /* rw_value, grouped by safepoint */
    rw_vector calls;       /* rw_map_call, grouped by safepoint */
    rw_vector call_names;  /* char; each name has its terminator */
    rw_vector points;      /* rw_map_point */
    rw_vector rules;       /* rw_map_rule_entry */
    bool out_of_memory;    /* of a draft: some item could not be added */
};

/* Applies the macro to the name and item type of each vector, those most strictly aligned first. */
#define RW_EACH_MAP_VECTOR(apply)                                                                  \
    apply(steps, rw_step);                                                                         \
    apply(values, rw_value);                                                                       \
    apply(ranges, rw_code_range);                                                                  \
    apply(saves, rw_save);                                                                         \
    apply(descriptors, rw_map_descriptor);                                                         \
    apply(roots, rw_root);                                                                         \
    apply(derived, rw_derived);                                                                    \
    apply(calls, rw_map_call);                                                                     \
    apply(points, rw_map_point);                                                                   \
    apply(rules, rw_map_rule_entry);                                                               \
    apply(call_names, char);                                                                       \
    apply(name, char)

/* Points the steps and the body at the vectors' items, wherever those are now. */
static inline void rw_map_link(rw_map *map)
{
    rw_step *steps = map->steps.items;
    const rw_save *saves = map->saves.items;
    map->body.step = steps[0];
    for (uint32_t i = 0, used = 0, count = map->steps.count; i < count;
         used += steps[i++].save_count)
        steps[i].saves = steps[i].save_count ? saves + used : NULL;
    map->body.step.saves = steps[0].saves;
    map->body.name = map->name.items;
    map->body.range_count = map->ranges.count;
    map->body.ranges = map->ranges.count ? map->ranges.items : NULL;
}

/* As rw_map_safepoint, for an index that is in range. */
static inline rw_safepoint rw_map_safepoint_at(const rw_map *map, uint32_t index)
{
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

/* Copies a valid draft to one block, which rw_map_destroy frees. Fails with RW_ERR_MEMORY. */
rw_status rw_map_copy(const rw_map *draft, const rw_allocator *allocator, rw_map **map,
                      rw_error *error);
