/* The table of a bytecode function's live slots, as a scan reads it: each position names a row, and
 * a row points at its bitmaps. The table is computed in three stages.
 *
 * cfg.c finds the instructions, and gives every read the type that its slot has on one path from
 * the start. In valid bytecode all paths agree, so one is enough.
 *
 * dataflow.c carries each read's type backwards to the writes that reach it. That gives liveness,
 * and a write of another type shows that the paths do not agree.
 *
 * liveness.c lays the bitmaps out in the table. */
#pragma once

#include "stackmaps/map/types.h"

#include <assert.h>
#include <rootwalk/liveness.h>

static_assert((int)RW_NO_REFERENCE == (int)RW_ORDINARY_TYPE_COUNT, "bitmaps go by type");

enum { RW_INLINE_SLOTS = 20, RW_INLINE_ROW_BITS = 10 };

/* The table's entry for one position. It gives the row's index plus 1, or 0 where no instruction
 * starts. At most positions, the roots are words of one type among the first few slots. The entry
 * then holds their bitmap *inline* as well, which saves a scan two cache misses for each frame. */
typedef union rw_liveness_entry {
    struct {
        uint32_t is_inline : 1, is_tagged : 1, inline_row : RW_INLINE_ROW_BITS,
                                                            bitmap : RW_INLINE_SLOTS;
    };
    struct {
        uint32_t : 1, row : 31;
    };
} rw_liveness_entry;

/* One block: this header, the entries, the rows, then the bitmaps. */
struct rw_liveness {
    rw_allocator allocator;
    size_t size;
    size_t length;
    rw_liveness_entry entries[];
};

static inline rw_live_slots *rw_liveness_rows(const rw_liveness *liveness)
{
    return (rw_live_slots *)(liveness->entries + liveness->length + liveness->length % 2);
}

/* The live slots at `position`, or NULL if no instruction starts there. */
static inline const rw_live_slots *rw_liveness_row(const rw_liveness *liveness, uint32_t position)
{
    if (position >= liveness->length)
        return NULL;
    rw_liveness_entry entry = liveness->entries[position];
    uint32_t row = entry.is_inline ? entry.inline_row : entry.row;
    return row ? &rw_liveness_rows(liveness)[row - 1] : NULL;
}
