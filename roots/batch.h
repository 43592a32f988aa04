/* Gathers slot addresses by type, filters them, and hands them to a visitor. */
#ifndef ROOTS_BATCH_H
#define ROOTS_BATCH_H

#include "stackmaps/site.h"
#include "stackmaps/types.h"

#include <rootwalk/cursor.h>
#include <rootwalk/scan.h>

/* A batch is flushed once it is full. The slack after the plain references takes the slots of all
 * the pending windows at once. */
enum {
    RW_BATCH_SIZE = 128,
    RW_PENDING_WINDOWS = 64,
    RW_BATCH_SLACK = RW_PENDING_WINDOWS * RW_WINDOW_SLOTS,
    RW_RARE_BATCH_SIZE = 64,
};

typedef struct rw_batcher {
    const rw_visitor *visitor;
    rw_scan_stats *stats, unwanted_stats; /* the visitor's, or else the latter */
    const rw_format *format;
    rw_expander *expand;
    /* Whether words can be ruled out by their low halves, which must be at most `probe_span` above
     * that of `low`. */
    bool can_probe;
    uint32_t probe_span;
    uintptr_t low, size;             /* of the references to report; null is not among them */
    uint64_t seen, in_registers;     /* roots so far, and how many of them were registers */
    rw_type unhandled;               /* RW_REF, or a type that the visitor should have asked for */
    uintptr_t stack_low, stack_size; /* references in this range are left out */
    bool has_matched;                /* a root may have been in the range */
    size_t counts[RW_ROOT_TYPE_COUNT];
    rw_slot plain[RW_BATCH_SIZE + RW_BATCH_SLACK];
    rw_slot rare[RW_ROOT_TYPE_COUNT - 1][RW_RARE_BATCH_SIZE];
    size_t pending_count;
    rw_placed_window pending[RW_PENDING_WINDOWS];
} rw_batcher;

/* Whether the slot refers to the `size` bytes from `low`. An ambiguous word may have a tag. */
static inline bool rw_refers_to(const rw_format *format, rw_type type, rw_slot slot, uintptr_t low,
                                uintptr_t size)
{
    return rw_slot_load(format, type, slot) - low < size ||
           (type == RW_AMBIGUOUS && rw_slot_load(format, RW_TAGGED, slot) - low < size);
}

rw_status rw_visitor_check(const rw_visitor *visitor, rw_error *error);

/* The visitor has been checked. */
void rw_batcher_start(rw_batcher *batcher, const rw_visitor *visitor, const rw_runtime *runtime);
void rw_batcher_flush(rw_batcher *batcher, rw_type type);
/* Flushes every type, and adds to the visitor's counts of roots. Returns `status`, unless that is
 * RW_OK and a type was unhandled. */
rw_status rw_batcher_finish(rw_batcher *batcher, rw_status status, rw_error *error);

static inline rw_slot *rw_batcher_slots(rw_batcher *batcher, rw_type type)
{
    return type == RW_REF ? batcher->plain : batcher->rare[type - 1];
}

static inline void rw_batcher_add(rw_batcher *batcher, rw_type type, rw_slot slot)
{
    batcher->seen++;
    rw_batcher_slots(batcher, type)[batcher->counts[type]++] = slot;
    if (batcher->counts[type] >= (type == RW_REF ? RW_BATCH_SIZE : RW_RARE_BATCH_SIZE))
        rw_batcher_flush(batcher, type);
}

void rw_batcher_add_array(rw_batcher *batcher, void *slots, size_t count, rw_type type);
/* For words of C frames, which sanitizers would not let a collector read. */
void rw_batcher_add_copies(rw_batcher *batcher, const rw_word *words, size_t count);

/* An rw_root_callback, whose context is a batcher. */
void rw_batcher_add_root(void *context, const rw_frame_root *root);

/* Turns the pending windows into slots. Whoever adds a window counts its slots as `seen`. */
void rw_batcher_expand(rw_batcher *batcher);

static inline void rw_batcher_add_window(rw_batcher *batcher, rw_placed_window window)
{
    if (batcher->pending_count == RW_PENDING_WINDOWS)
        rw_batcher_expand(batcher);
    batcher->pending[batcher->pending_count++] = window;
}

#endif
