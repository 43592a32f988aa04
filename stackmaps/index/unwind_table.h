/* A body's unwind rules, packed for the sampling profiler at about 5 bytes each. A row keeps only
 * what leads to the caller's stack pointer, return address and frame pointer. */
#pragma once

#include <rootwalk/map.h>

/* The CFA is `base_register` plus `base_offset`. The other offsets are from the CFA. */
typedef struct rw_unwind_row {
    rw_register base_register;
    int32_t base_offset;
    int32_t return_offset; /* or RW_IN_LINK_REGISTER */
    int32_t fp_offset;     /* 0 if the frame pointer is not saved */
} rw_unwind_row;

/* Packs the map's rules into `bytes`, which may be NULL to measure. Returns their size, which is 0
 * unless the rules describe every instruction of the body. */
size_t rw_unwind_table_pack(const rw_map *map, uint8_t *bytes);

/* The row for the instruction at `offset`. Takes time in proportion to the number of rows before
 * it. Async-signal-safe. */
rw_unwind_row rw_unwind_table_find(const uint8_t *packed, uint32_t offset);
