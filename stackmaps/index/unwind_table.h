/* A body's rules as a sample needs them, at about 5 bytes each: only what leads to the caller's
 * stack pointer, return address and frame pointer. */
#ifndef STACKMAPS_RULES_H
#define STACKMAPS_RULES_H

#include <rootwalk/map.h>

typedef struct rw_brief_step {
    rw_register base_register;
    int32_t base_offset;
    int32_t return_offset; /* or RW_IN_LINK_REGISTER */
    int32_t fp_offset;     /* 0 if the frame pointer is not saved */
} rw_brief_step;

/* Returns the size of the packed rules, which is 0 unless they describe every instruction. `bytes`
 * may be NULL, to measure. */
size_t rw_rules_pack(const rw_map *map, uint8_t *bytes);

/* Takes time in proportion to the number of rules before `offset`. Async-signal-safe. */
rw_brief_step rw_rules_find(const uint8_t *packed, uint32_t offset);

#endif
