/* A map in memory, as the builder and the loader fill it in.
 *
 * Safepoints share descriptors, and descriptors and rules share steps. Both are numbered in the
 * order of their first use, safepoints before rules; step 0 is the body's. */
#pragma once

#include "base/fail.h"
#include "base/hash.h"
#include "base/vector.h"

#include <rootwalk/map.h>

typedef struct rw_map_descriptor {
    uint32_t step;
    uint32_t first_root, root_count;
    uint32_t first_derived, derived_count;
} rw_map_descriptor;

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
    rw_body body;          /* rw_map_seal sets its name, step and ranges */
    rw_vector name;        /* char, with its terminator */
    rw_vector ranges;      /* rw_code_range */
    rw_vector steps;       /* rw_step; rw_map_seal points each at its saves */
    rw_vector saves;       /* rw_save, step after step, each by register */
    rw_vector descriptors; /* rw_map_descriptor */
    rw_vector roots;       /* rw_root */
    rw_vector derived;     /* rw_derived */
    rw_vector values;      /* rw_value, point after point */
    rw_vector calls;       /* rw_map_call, point after point */
    rw_vector call_names;  /* char; each name has its terminator */
    rw_vector points;      /* rw_map_point */
    rw_vector rules;       /* rw_map_rule_entry */
    bool out_of_memory;
};

/* An empty map, or NULL. */
rw_map *rw_map_create(const rw_allocator *allocator, const char *name, size_t name_length);

/* Appends to one of the map's vectors, or sets `out_of_memory`. */
void rw_map_append(rw_map *map, rw_vector *vector, const void *items, size_t count,
                   size_t item_size);

/* Ends the filling in. Gives the map to `sealed` if it is whole and valid, else destroys it. */
rw_status rw_map_seal(rw_map *map, rw_map **sealed, rw_error *error);

rw_status rw_map_validate(const rw_map *map, rw_error *error);

/* Orders locations as rw_safepoint describes. */
static inline uint64_t rw_location_key(rw_location location)
{
    return (uint64_t)location.is_slot << 48 | (uint64_t)location.reg << 32 |
           ((uint32_t)location.offset ^ 0x80000000);
}

/* Orders values as rw_safepoint describes. */
int rw_value_compare(const void *left, const void *right);

/* How many of the sorted values come before one with this role, owner and index. */
uint32_t rw_values_before(const rw_value *values, uint32_t count, rw_role role, uint32_t owner,
                          uint32_t index);

/* The one spelling that a map uses for `location`, so that two names for a slot compare equal. */
rw_location rw_location_canonical(const rw_step *step, rw_location location);

/* The root at exactly `location`, or NULL. */
const rw_root *rw_safepoint_root(const rw_safepoint *safepoint, rw_location location);
