/* What a runtime keeps of a registered body besides its sites: all that a scan does not read. */
#ifndef STACKMAPS_BODY_H
#define STACKMAPS_BODY_H

#include "stackmaps/site.h"

#include <rootwalk/code.h>

/* Ascending by offset. The value is a safepoint's position, or a rule's site. */
typedef struct rw_body_entry {
    uint64_t offset, value;
} rw_body_entry;

struct rw_code {
    rw_block block;
    uintptr_t start;
    rw_globals *held; /* the runtime's */
    uint32_t range_count, position_count;
    uint32_t rule_count; /* not 0 exactly if the body holds no references */
    rw_range ranges[] __attribute__((aligned(8))); /* then positions, rules and the name */
};

/* NULL for lack of memory. */
rw_code *rw_body_create(rw_shapes *shapes, rw_pool *pool, uintptr_t start, const rw_map *map);
void rw_body_retire(rw_shapes *shapes, rw_pool *pool, rw_code *code);

size_t rw_body_cold_size(const rw_code *code);

/* For the safepoint whose call returns to `pc`. */
uint32_t rw_body_position(const rw_code *code, uintptr_t pc);
/* For any call that returns to `pc`, if the body holds no references; else 0. */
rw_site rw_body_rule(const rw_code *code, uintptr_t pc);

#endif
