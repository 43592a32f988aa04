/* A body's step and its unwind rules, packed at about 4 bytes a rule. The sampling profiler reads
 * them, and they are read back whole when a map file is unpacked. docs/map-format.md specifies the
 * bytes. */
#pragma once

#include "base/bytes.h"

#include <rootwalk/map.h>
#include <rootwalk/transition.h>

/* The most bytes that the map's table can take. */
size_t rw_unwind_table_room(const rw_map *map);
/* Writes the table, and returns its size. */
size_t rw_unwind_table_pack(const rw_map *map, uint8_t *bytes);

/* A reader of the rows: first the body's step, and then each rule. It begins with only `rest`
 * set. */
typedef struct rw_unwind_reader {
    rw_bytes rest;
    uint32_t offset;
    rw_step step;   /* with no `saves` */
    rw_bytes saves; /* for rw_unwind_take_save, `step.save_count` times */
} rw_unwind_reader;

/* Returns false after the last row, and also sets `rest.overrun` if the table is damaged. */
bool rw_unwind_table_next(rw_unwind_reader *reader);
rw_save rw_unwind_take_save(rw_bytes *saves);

/* What leads to the caller's stack pointer, return address and frame pointer. The CFA is
 * `base_register` plus `base_offset`. The other offsets are from the CFA. */
typedef struct rw_unwind_row {
    rw_register base_register;
    int32_t base_offset;
    int32_t return_offset; /* or RW_IN_LINK_REGISTER */
    int32_t fp_offset;     /* 0 if the frame pointer is not saved */
} rw_unwind_row;

/* Finds the row for the instruction at `offset`. Returns false unless the rules describe every
 * instruction. Takes time in proportion to the number of rows before it. Safe on any bytes, and
 * async-signal-safe. */
bool rw_unwind_table_find(rw_bytes table, uint32_t offset, rw_unwind_row *row);
