/* What a compiler has said so far, as it came. */
#pragma once

#include "base/intern.h"
#include "stackmaps/map/map.h"

#include <rootwalk/builder.h>

/* A safepoint or a rule. Steps are counted from 1; 0 stands for the body's. */
typedef struct rw_note {
    uint32_t offset, position;
    rw_map_descriptor parts;
    uint32_t first_value, value_count;
    uint32_t first_call, call_count;
} rw_note;

typedef struct rw_noted_step {
    rw_step step;
    uint32_t first_save;
} rw_noted_step;

struct rw_builder {
    rw_allocator allocator;
    rw_vector points, rules; /* rw_note */
    rw_vector steps;         /* rw_noted_step */
    rw_vector saves, roots, derived, values, calls;
    rw_interner names;     /* of inlined calls */
    rw_vector name_starts; /* uint32_t, by a name's number */
    bool has_objects;
    rw_status status;   /* the first failure: RW_ERR_MEMORY, RW_ERR_USAGE or RW_ERR_LIMIT */
    const char *misuse; /* for RW_ERR_USAGE */
};
