/* A heap, and what the collector's files offer one another. */
#pragma once

#include "gc/list.h"
#include "gc/object.h"
#include "gc/space.h"

#include <pthread.h>
#include <rootwalk/thread.h>
#include <rootwalk/verify.h>
#include <stdatomic.h>

/* A mutator's buffer is a piece of the nursery, counted as occupied and as allocated until it is
 * retired. */
typedef struct rw_buffer {
    rw_mutator mutator;
    rw_heap *heap;
    struct rw_buffer *next;
    rw_list remembered;
    pthread_t user; /* the thread that last filled it */
    bool is_spare;  /* destroyed, and kept for the next rw_mutator_create */
} rw_buffer;

/* What the scans of a collection found. */
typedef struct rw_root_log {
    rw_collection collection;
    rw_visitor visitor;
    rw_scan_stats stats; /* the heap's, if the collection succeeds */
    rw_batch_action *reach;
    void *context;
    rw_status scan_status;
    rw_error *error;
    bool was_refused; /* by the allocator */
    bool has_narrow;
    rw_list slots[RW_TAGGED + 1]; /* by type */
} rw_root_log;

/* Invariants:
 * - rw_heap_used is at most the limit, and the old space is larger. So whatever survives a
 *   collection fits there, unless the gaps before pinned objects waste the difference.
 * - An object that is not young but refers to a young one is in a remembered list, with the slot's
 *   card set if it has cards; or else a list is incomplete, and the next collection is full.
 * - A collection leaves only pinned objects in the nursery, and empties the mutators' lists.
 *
 * `lock` guards all that changes here, and a collection holds it too, against threads that are
 * native or not attached. No one reaches a safepoint while holding it. A buffer's mutator and the
 * items of its list are its thread's, except while the world is stopped. */
struct rw_heap {
    rw_space nursery, old;
    rw_list large;
    size_t large_bytes, card_bytes;
    rw_list remembered;  /* the objects that the last collection left referring to young ones */
    rw_list interiors;   /* for each RW_INTERIOR root, its slot and then its object */
    rw_list grey;        /* marked objects whose slots are yet to be read */
    rw_list owners;      /* the objects with RW_OWNER */
    size_t old_owners;   /* so many of the first are not young, and minor collections skip them */
    size_t orphan_count; /* stacks of dead owners, yet to be released */
    rw_buffer *buffers;

    rw_model model;
    uint32_t shape_count;
    size_t shape_capacity;

    /* A full collection is due when old and large objects outgrow the first, or when
     * stats.bytes_allocated passes the second. */
    size_t full_threshold;
    uint64_t full_deadline;
    uint64_t allocated_before; /* the last collection */
    uint64_t random;
    bool collecting;
    pthread_mutex_t lock;    /* recursive, for the sake of callbacks */
    _Atomic(uint64_t) forks; /* twice rw_runtime_forks, less 1 while the lock is being renewed */
    bool is_torn;            /* by a fork while another thread held the lock */

    rw_runtime *runtime;
    rw_verifier *verifier; /* made by the first collection that needs it */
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

/* In the child of a fork, it first mends what the lost threads have left. */
void rw_heap_lock(const rw_heap *heap);

static inline void rw_heap_unlock(const rw_heap *heap)
{
    pthread_mutex_unlock((pthread_mutex_t *)&heap->lock);
}

static inline size_t rw_heap_tenured(const rw_heap *heap)
{
    return heap->old.occupied + heap->large_bytes;
}

static inline size_t rw_heap_used(const rw_heap *heap)
{
    return heap->nursery.occupied + rw_heap_tenured(heap);
}

/* NULL for a large object, or a pointer out of the heap. */
static inline rw_space *rw_space_of(rw_heap *heap, uintptr_t reference)
{
    if (rw_space_spans(&heap->old, reference))
        return &heap->old;
    return rw_space_spans(&heap->nursery, reference) ? &heap->nursery : NULL;
}

/* heap.c */

/* These fail with RW_ERR_MEMORY and RW_ERR_HEAP_FULL. */
rw_status rw_heap_refused(rw_error *error, const char *what);
rw_status rw_heap_fragmented(rw_error *error, const char *what);
/* Replaces a full array, which may be empty, by a longer one; or returns NULL. */
void *rw_heap_grow(const rw_heap *heap, void *items, size_t *capacity, size_t item_size);

/* find.c */

/* The object that includes the byte at `address`, header and padding counted, or NULL. Only before
 * anything has moved, and in a minor collection only among the young. */
rw_word *rw_object_at(rw_heap *heap, rw_collection collection, uintptr_t address);
/* Shortens the search for the objects that follow this one. */
void rw_note_header(const rw_space *space, rw_word *header);

/* verify.c */
rw_status rw_heap_verify(rw_heap *heap, rw_error *error);

/* layout.c */
void rw_shapes_destroy(rw_heap *heap);

/* mutator.c */

/* Takes back what is left of a buffer. */
void rw_buffer_retire(rw_buffer *buffer);
void rw_buffers_retire(rw_heap *heap);
void rw_buffers_destroy(rw_heap *heap);
/* Corrects the statistics for what mutators hold. */
void rw_buffers_count(const rw_heap *heap, rw_heap_stats *stats);

/* stop.c */

typedef rw_status rw_stopped_work(rw_heap *heap, void *context, rw_error *error);

/* Calls `work` with the world stopped and the lock held. The caller must not hold the lock. */
rw_status rw_with_world_stopped(rw_heap *heap, rw_stopped_work *work, void *context,
                                rw_error *error);
/* With the lock held, fails only in a collection's callback. */
rw_status rw_check_not_collecting(const rw_heap *heap, rw_error *error);

/* fibers.c */

/* Makes every adopted fiber a root of this collection. */
void rw_fibers_claim(const rw_heap *heap);
/* Calls `keep` for a copy of the reference to each owner that could die, if its fiber is active. */
void rw_fibers_keep_active(const rw_heap *heap, rw_collection collection, rw_slot_action *keep,
                           void *context);
/* Updates the list, while the dead owners can still be read. */
void rw_fibers_sweep(rw_heap *heap, rw_collection collection, rw_fate *fate, void *context);
/* Hands the stacks of the dead to the host. */
void rw_fibers_release(rw_heap *heap);

/* large.c */

/* A zeroed object with the given header, or NULL if the allocator refuses. */
rw_word *rw_large_allocate(rw_heap *heap, rw_word header);
/* Lets the next two work, until another is allocated. */
void rw_large_sort(rw_heap *heap);
/* The large object that includes the byte at `address`, or NULL. */
rw_word *rw_large_at(const rw_heap *heap, uintptr_t address);
/* The large object that `reference` refers to, or NULL. */
rw_word *rw_large_find(const rw_heap *heap, uintptr_t reference);
void rw_large_unmark(rw_heap *heap);
/* Frees those that are not marked. */
void rw_large_sweep(rw_heap *heap);

/* remember.c */

/* Lists an object that is not young, unless it is listed. The second also sets all its cards. */
void rw_remember_object(rw_heap *heap, rw_list *list, rw_word *header);
void rw_remember_whole(rw_heap *heap, rw_list *list, rw_word *header);
/* Whether every remembered list is complete. */
bool rw_remembered_all(const rw_heap *heap);
/* Clears the flag and the cards of every large object, and empties the lists. */
void rw_forget_all(rw_heap *heap);

/* roots.c */

/* Scans for the roots that a collection needs, pins what they pin, and calls `reach`, if there is
 * one, with them. It moves nothing, so a failure does no harm. */
void rw_roots_find(rw_heap *heap, rw_collection collection, rw_batch_action *reach, void *context,
                   rw_error *error);
/* Goes on to the fiber of an owner, unless that has been scanned. */
void rw_roots_find_in(rw_heap *heap, const rw_word *owner);
/* Whether those two have found every root. */
rw_status rw_roots_status(const rw_heap *heap);
/* Calls `update` with the roots that were found, and whose objects may move. */
void rw_roots_update(rw_heap *heap, rw_batch_action *update, void *context);
/* Updates or clears the weak handles and the list of owners. */
void rw_weak_update(rw_heap *heap, rw_fate *fate, void *context);

/* Each of these three moves nothing if it fails. */

/* promote.c: copies the live young objects that are not pinned to the old space, which must have
 * room committed. */
rw_status rw_promote(rw_heap *heap, rw_error *error);
/* mark.c: sets the live bits of both windows, the marks of islands, and RW_MARKED. */
rw_status rw_mark_live(rw_heap *heap, rw_error *error);
/* compact.c: packs the marked objects into the old space. */
rw_status rw_compact(rw_heap *heap, rw_error *error);

/* collect.c */

/* Sizes the heap for what is in it now. */
void rw_heap_resize(rw_heap *heap);
/* Whether a collection must come before a new object of this size. */
bool rw_must_collect(const rw_heap *heap, size_t size);
/* With the world stopped, these collect, the first only as needed, and fail unless the limit then
 * allows the new object. */
rw_status rw_make_room(rw_heap *heap, size_t size, rw_error *error);
rw_status rw_collect_fully_for(rw_heap *heap, size_t size, rw_error *error);
