/* A heap, and what the collector's files offer one another. */
#ifndef GC_HEAP_H
#define GC_HEAP_H

#include "gc/list.h"
#include "gc/object.h"
#include "gc/space.h"

/* A mutator's buffer is a piece of the nursery, counted as used and as allocated until retired. */
typedef struct rw_buffer {
    rw_mutator mutator;
    rw_heap *heap;
    struct rw_buffer *next;
} rw_buffer;

enum { RW_LOGGED_ROOTS = 4096 };

/* What the first scan of a collection found, by type. A count beyond RW_LOGGED_ROOTS means that the
 * log is incomplete. */
typedef struct rw_root_log {
    uintptr_t low, high;
    size_t counts[RW_ROOT_TYPES];
    rw_scan_stats stats;
    rw_slot slots[RW_TAGGED + 1][RW_LOGGED_ROOTS];
} rw_root_log;

/* Invariants:
 * - rw_heap_used is at most the limit, which is the old space's capacity. So whatever survives a
 *   collection fits there.
 * - An object that is not young but refers to a young one is in `remembered`, with the slot's card
 *   set if it has cards; or else that list is incomplete, and the next collection is full.
 * - Every collection empties the nursery, and so `remembered` too. */
struct rw_heap {
    rw_space nursery, old;
    rw_list large; /* ascending */
    size_t large_bytes, card_bytes;
    rw_list remembered;
    rw_list grey; /* marked objects whose slots are yet to be read */
    rw_buffer *buffers;

    rw_model model;
    uint32_t shape_count, shape_capacity;

    /* A full collection is due when old and large objects outgrow the first, or when
     * stats.bytes_allocated passes the second. */
    size_t full_threshold;
    uint64_t full_deadline;
    uint64_t random;
    bool collecting;

    rw_runtime *runtime;
    rw_allocator allocator;
    rw_heap_options options; /* with the defaults filled in */
    rw_heap_stats stats;
    rw_root_log roots;
};

static inline void *rw_heap_obtain(const rw_heap *heap, size_t size)
{
    return heap->allocator.allocate(heap->allocator.context, size);
}

static inline void rw_heap_release(const rw_heap *heap, void *memory, size_t size)
{
    if (memory)
        heap->allocator.release(heap->allocator.context, memory, size);
}

static inline size_t rw_heap_tenured(const rw_heap *heap)
{
    return heap->old.used + heap->large_bytes;
}

static inline size_t rw_heap_used(const rw_heap *heap)
{
    return heap->nursery.used + rw_heap_tenured(heap);
}

/* heap.c: fails with RW_ERR_MEMORY. */
rw_status rw_heap_refused(rw_error *error, const char *what);

/* layout.c */
void rw_shapes_destroy(rw_heap *heap);

/* allocate.c: takes back every buffer, and tells each mutator where the nursery is. */
void rw_mutators_reset(rw_heap *heap);

/* large.c */

/* A zeroed object with the given header, or NULL if the allocator refuses. */
rw_word *rw_large_allocate(rw_heap *heap, rw_word header);
/* The large object that `reference` refers to, or NULL. */
rw_word *rw_large_find(const rw_heap *heap, uintptr_t reference);
void rw_large_unmark(rw_heap *heap);
/* Frees those that are not marked. */
void rw_large_sweep(rw_heap *heap);

/* remember.c */

/* Lets the host store into all of a new object, which is not young, without the barrier. */
void rw_remember_whole(rw_heap *heap, rw_word *header);
/* Clears the flag and the cards of every large object, and empties the list. */
void rw_forget_all(rw_heap *heap);

/* roots.c */

/* Scans for the roots that a collection needs. It moves nothing, so a failure does no harm. */
rw_status rw_roots_find(rw_heap *heap, rw_collection collection, rw_error *error);
/* Calls `action` for each root that was found. */
void rw_roots_each(rw_heap *heap, rw_slot_action *action, void *context);

/* These follow rw_roots_find. */

/* promote.c: copies the live young objects to the old space, which must have room committed. */
void rw_promote(rw_heap *heap);
/* mark.c: sets the live bits of both spaces, and RW_MARKED. */
void rw_mark_live(rw_heap *heap);
/* compact.c: packs the marked objects into the old space. Fails, with nothing moved, if the system
 * refuses memory. */
bool rw_compact(rw_heap *heap);

/* collect.c */

/* Sizes the heap for what is in it now. */
void rw_heap_resize(rw_heap *heap);
/* Collects as needed until the limit, and the nursery if it is small, allow a new object. */
rw_status rw_heap_make_room(rw_heap *heap, size_t size, rw_error *error);

#endif
