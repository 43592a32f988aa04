/* When to collect, which kind, and the steps that both kinds share. */
#include "gc/heap.h"

enum {
    /* Between full collections, old and large objects may grow by this much at least. */
    LEAST_GROWTH = 8 << 20,
    /* A full collection comes at the latest when this many thresholds have been allocated, so that
     * a program that promotes nothing more still gives back what it has dropped. */
    DEADLINE_THRESHOLDS = 32,
    /* One collection in this many is full under RW_STRESS_MIXED. */
    MIXED_FULL_ODDS = 4,
};

void rw_heap_resize(rw_heap *heap)
{
    size_t live = rw_heap_tenured(heap);
    size_t growth = live / 4 * 3 > LEAST_GROWTH ? live / 4 * 3 : LEAST_GROWTH;
    /* The last of the room is for young objects, or minor collections would come ever faster. */
    size_t most_growth = (heap->options.limit - live) / 4 * 3;
    if (growth > most_growth)
        growth = most_growth;
    heap->full_threshold = live + growth;
    heap->full_deadline = heap->stats.bytes_allocated + DEADLINE_THRESHOLDS * heap->full_threshold;
    /* Keep what the old space will use again before the next full collection. */
    rw_space_trim(&heap->old, heap->old.used + growth + heap->nursery.capacity);
}

static bool minor_will_do(rw_heap *heap)
{
    return heap->options.stress != RW_STRESS_FULL && !heap->remembered.incomplete &&
           rw_heap_tenured(heap) <= heap->full_threshold &&
           heap->stats.bytes_allocated <= heap->full_deadline &&
           rw_space_commit(&heap->old, heap->old.used + heap->nursery.used);
}

static rw_status move_objects(rw_heap *heap, rw_collection collection, rw_error *error)
{
    if (collection == RW_COLLECT_MINOR) {
        rw_promote(heap);
        heap->stats.minor_collections++;
    } else {
        rw_mark_live(heap);
        if (!rw_compact(heap))
            return rw_heap_refused(error, "the objects that survive a collection");
        rw_heap_resize(heap);
        heap->stats.full_collections++;
    }
    heap->stats.scan = heap->roots.stats;
    rw_space_replace(&heap->nursery, 0);
    rw_mutators_reset(heap);
    return RW_OK;
}

static void observe(const rw_heap *heap, rw_heap_event event, rw_collection collection)
{
    if (heap->options.observe)
        heap->options.observe(heap->options.context, event, collection);
}

static rw_status refuse_reentry(rw_error *error)
{
    return rw_fail(error, RW_ERR_USAGE,
                   "a collection is under way; its callbacks must not allocate or collect");
}

rw_status rw_heap_collect(rw_heap *heap, rw_collection collection, rw_error *error)
{
    if (heap->collecting)
        return refuse_reentry(error);
    heap->collecting = true;
    rw_mutators_reset(heap);
    if (collection != RW_COLLECT_MINOR || !minor_will_do(heap))
        collection = RW_COLLECT_FULL;
    observe(heap, RW_BEFORE_COLLECTION, collection);
    rw_status status = rw_roots_find(heap, collection, error);
    if (status == RW_OK)
        status = move_objects(heap, collection, error);
    rw_settle(heap->runtime);
    observe(heap, RW_AFTER_COLLECTION, collection);
    heap->collecting = false;
    return status;
}

rw_status rw_heap_safepoint(rw_heap *heap, rw_error *error)
{
    if (heap->options.stress == RW_STRESS_OFF)
        return RW_OK;
    /* Knuth's linear congruential generator, whose high bits are the random ones. */
    heap->random = heap->random * 6364136223846793005U + 1442695040888963407U;
    bool is_full = (heap->random >> 48) % MIXED_FULL_ODDS == 0;
    return rw_heap_collect(heap, is_full ? RW_COLLECT_FULL : RW_COLLECT_MINOR, error);
}

static bool is_within_limit(const rw_heap *heap, size_t size)
{
    return size <= heap->options.limit - rw_heap_used(heap);
}

static rw_status collect_if_due(rw_heap *heap, size_t size, rw_error *error)
{
    if (heap->options.stress != RW_STRESS_OFF)
        return rw_heap_safepoint(heap, error);
    bool is_large = size > RW_MAX_SMALL_OBJECT;
    if (is_large && rw_heap_tenured(heap) + size > heap->full_threshold)
        return rw_heap_collect(heap, RW_COLLECT_FULL, error);
    if (!is_within_limit(heap, size) ||
        (!is_large && size > heap->nursery.capacity - heap->nursery.used))
        return rw_heap_collect(heap, RW_COLLECT_MINOR, error);
    return RW_OK;
}

rw_status rw_heap_make_room(rw_heap *heap, size_t size, rw_error *error)
{
    if (heap->collecting)
        return refuse_reentry(error);
    if (size > heap->options.limit)
        return rw_fail(error, RW_ERR_HEAP_FULL,
                       "an object of %zu bytes exceeds the heap's limit of %zu; raise the limit",
                       size, heap->options.limit);
    uint64_t full_collections = heap->stats.full_collections;
    rw_status status = collect_if_due(heap, size, error);
    if (status == RW_OK && !is_within_limit(heap, size) &&
        heap->stats.full_collections == full_collections)
        status = rw_heap_collect(heap, RW_COLLECT_FULL, error);
    if (status == RW_OK && !is_within_limit(heap, size))
        return rw_fail(error, RW_ERR_HEAP_FULL,
                       "the heap is full: %zu bytes are live, and %zu more would exceed its limit "
                       "of %zu; drop references or raise the limit",
                       rw_heap_used(heap), size, heap->options.limit);
    return status;
}
