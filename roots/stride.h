/* The tuned walk's inner loops. Each takes a stretch of common frames, with no branch that depends
 * on the frame. */
#ifndef ROOTS_STRIDE_H
#define ROOTS_STRIDE_H

#include "roots/run.h"

enum { RW_STRETCH = 64, RW_PREFETCH_DISTANCE = 1024 };

typedef struct rw_totals {
    uint64_t slots, tally, saved_registers;
} rw_totals;

static inline void rw_totals_add(rw_totals *totals, const rw_shape *shape, int slots)
{
    totals->slots += (uint64_t)slots;
    totals->tally += shape->tally;
    totals->saved_registers |= shape->saved_registers;
}

typedef struct rw_stretch {
    size_t count;
    rw_totals totals;                /* of all its frames */
    uintptr_t edges[RW_STRETCH + 1]; /* each frame's stack pointer, and then its base */
    const rw_shape *shapes[RW_STRETCH];
    uint16_t bitmaps[RW_STRETCH];
} rw_stretch;

/* Whether a frame at `sp` with this frame pointer is common, chained, and as its map says. */
static inline bool rw_chain_fits(const rw_shape *shape, uintptr_t sp, uintptr_t fp)
{
    return fp - sp - shape->to_fp <= shape->slack && fp % sizeof(rw_word) == 0;
}

/* What one stride has learnt for the next. Zeros at first. */
typedef struct rw_pace {
    const rw_table *region;
    uint32_t setback; /* the last scout went in vain, so the next goes this much less far */
    bool repeats;     /* the last stretch looked like recursion */
    bool varies;      /* a frame has been met whose size does */
} rw_pace;

/* Takes frames of one kind, chained or not, that fit their maps. It moves the run's `pc`, `sp` and
 * return slot, and with a chain its frame pointer. Returns false if it took none. */
bool rw_stride(rw_run *run, const rw_index *index, bool is_wide, rw_pace *pace, rw_stretch *taken);

#endif
