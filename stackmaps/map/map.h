/* A map in memory, as the builder and the decoder fill it in.
 *
 * Safepoints share frame descriptors, and descriptors and unwind rules share steps. Descriptors and
 * steps are numbered in the order of their first use, with safepoints before rules. Step 0 is the
 * body's. */
#pragma once

#include "base/vector.h"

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
    rw_body body;          /* rw_map_seal sets its step and ranges */
    rw_vector name;        /* char, with its terminator */
    rw_vector ranges;      /* rw_code_range */
    rw_vector steps;       /* rw_step; rw_map_seal points each at its saves */
    rw_vector saves;       /* rw_save, grouped by step and then sorted by register */
    rw_vector descriptors; /* rw_map_descriptor */
    rw_vector roots;       /* rw_root */
    rw_vector derived;     /* rw_derived */
    rw_vector values;      /* rw_value, grouped by safepoint */
    rw_vector calls;       /* rw_map_call, grouped by safepoint */
    rw_vector call_names;  /* char; each name has its terminator */
    rw_vector points;      /* rw_map_point */
    rw_vector rules;       /* rw_map_rule_entry */
    bool out_of_memory;
};

/* Returns an empty map with a copy of the name, or NULL for lack of memory. */
rw_map *rw_map_create(const rw_allocator *allocator, const char *name, size_t name_length);

/* Appends to one of the map's vectors, or sets `out_of_memory`. */
void rw_map_append(rw_map *map, rw_vector *vector, const void *items, size_t count,
                   size_t item_size);

/* Compares two rw_values for qsort, in the order that rw_safepoint describes. */
int rw_value_compare(const void *left, const void *right);

/* How many of the sorted values come before one with this role, owner and index. */
uint32_t rw_values_before(const rw_value *values, uint32_t count, rw_role role, uint32_t owner,
                          uint32_t index);

/* The root at exactly `location`, or NULL. */
const rw_root *rw_safepoint_root(const rw_safepoint *safepoint, rw_location location);
