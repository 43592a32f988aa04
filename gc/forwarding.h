/* Where a full collection puts the objects that move.
 *
 * They are packed in order: the old window, the nursery's window, then islands that are no longer
 * pinned. A word's *rank* is the number of words packed before it. With no island in the way, that
 * is also its place in the new window; otherwise the last island that it has passed says where. */
#pragma once

#include "gc/heap.h"

typedef struct rw_packing {
    rw_word *start, *top;    /* of the new window */
    size_t words;            /* that have been packed into it */
    const rw_island *passed; /* the old space's islands that it takes in */
    size_t passed_count;
} rw_packing;

/* Ranks what is marked and not pinned, and commits the memory for it. Moves nothing. */
rw_status rw_pack_plan(rw_heap *heap, rw_packing *plan, rw_error *error);
/* Moves it, and fills the gaps. Returns how many objects moved, if there are islands. */
uint64_t rw_pack(rw_heap *heap, const rw_packing *plan);
rw_word *rw_pack_destination(const rw_packing *plan, size_t rank);

/* In bytes. */
static inline size_t rw_packing_size(const rw_packing *plan)
{
    return (uintptr_t)plan->top - (uintptr_t)plan->start;
}

static inline bool rw_has_islands(const rw_heap *heap)
{
    return heap->old.island_count || heap->nursery.island_count;
}
