/* A stack's watermark. It is at a compiled frame, by the patch that the stack keeps for it, or at
 * an interpreter frame, by its record. It never shares a return slot: it passes over those that are
 * patched, and gives way to a patch that comes later.
 *
 * To take it away needs a walk, so it is only made invalid. Its barrier goes when it is met. */
#pragma once

#include "roots/scan/placement.h"
#include "roots/scan/scan_log.h"

#include <rootwalk/scan.h>
#include <rootwalk/watermark.h>

typedef struct rw_watermark {
    uintptr_t low, high; /* the young range */
    uint32_t gap;
    uint32_t step_down; /* frames by which it is lowered next */
    /* The stack is not active, and no root in it refers to that range. */
    atomic_bool is_clean;
    bool is_to_raise; /* settling is to raise it */
    rw_record *open;  /* the newest open record below it */
    /* The survey that the latest scan took along, which assumed that no young object survives. It
     * stands unless the patches have changed since, or a slot still refers to the young range. */
    rw_placement placement;
    uint64_t barriers_version;
    rw_scan_log young_slots; /* those that scans have found in that range since the last settling */
    bool has_unlogged;       /* a scan may have found others */
} rw_watermark;

static inline bool rw_watermark_holds(const rw_stack *stack)
{
    return rw_state_of(stack)->barriers.watermark_state == RW_WATERMARK_VALID;
}

/* Before a scan: makes the watermark invalid unless it holds for this visitor. Returns the survey
 * that the scan must take along, or NULL if settling will not raise the watermark. */
rw_placement *rw_watermark_validate(rw_stack *stack, const rw_visitor *visitor);

/* The last step of settling. */
void rw_watermark_raise(rw_stack *stack);

/* Lists the roots of the open records below the watermark, which the iterator is at, and returns
 * how many interpreter frames those have. The iterator's status tells of a failure. */
uint64_t rw_open_roots(rw_frame_iter *iter, rw_root_sink *sink, rw_error *error);

/* Before control comes back to the compiled frame at `sp`: keeps the watermark below that. */
void rw_watermark_pass(rw_stack *stack, uintptr_t sp);
