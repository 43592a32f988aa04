/* A body's rules as a sample needs them, at about 5 bytes each: only what leads to the caller's
 * stack pointer, return address and frame pointer. */
#pragma once

#include <rootwalk/map.h>

typedef struct rw_unwind_row {
    rw_register base_register;
    int32_t base_offset;
    int32_t return_offset; /* or RW_IN_LINK_REGISTER */
    int32_t fp_offset;     /* 0 if the frame pointer is not saved */
} rw_unwind_row;

/* Returns the size of the packed rules, which is 0 unless they describe every instruction. `bytes`
 * may be NULL, to measure. */
size_t rw_unwind_table_pack(const rw_map *map, uint8_t *bytes);

/* Takes time in proportion to the number of rules before `offset`. Async-signal-safe. */
rw_unwind_row rw_unwind_table_find(const uint8_t *packed, uint32_t offset);
