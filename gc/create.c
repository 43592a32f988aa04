/* A heap's creation, statistics and end. */
#include "gc/heap.h"

#include <inttypes.h>
#include <string.h>

enum { DEFAULT_NURSERY_SIZE = 8 << 20, LEAST_DEFAULT_LIMIT = 64 << 20 };

static const size_t default_limit = (size_t)16 << 30;
/* A space that roams reserves more than three times its capacity. */
static const size_t default_stress_limit = (size_t)1 << 30;

rw_status rw_heap_refused(rw_error *error, const char *what)
{
    return rw_fail(error, RW_ERR_MEMORY, "no memory for %s; free some and try again", what);
}

rw_status rw_heap_fragmented(rw_error *error, const char *what)
{
    return rw_fail(error, RW_ERR_HEAP_FULL,
                   "the gaps between pinned objects are too small for %s; unpin some or raise the "
                   "heap's limit",
                   what);
}

void *rw_heap_grow(const rw_heap *heap, void *items, size_t *capacity, size_t item_size)
{
    size_t longer = *capacity ? 2 * *capacity : 16;
    void *copy = rw_heap_obtain(heap, longer * item_size);
    if (!copy)
        return NULL;
    if (items)
        memcpy(copy, items, *capacity * item_size);
    rw_heap_release(heap, items, *capacity * item_size);
    *capacity = longer;
    return copy;
}

static rw_status check_options(const rw_heap_options *options, rw_error *error)
{
    rw_status status =
        rw_check_reserved("rw_heap_options", options->reserved, sizeof options->reserved, error);
    if (status != RW_OK)
        return status;
    if (options->limit > RW_MAX_HEAP_SIZE || options->nursery_size > RW_MAX_HEAP_SIZE)
        return rw_fail(error, RW_ERR_LIMIT,
                       "a heap's limit (%zu) and nursery size (%zu) can be at most %zu bytes",
                       options->limit, options->nursery_size, RW_MAX_HEAP_SIZE);
    if ((unsigned)options->stress > RW_STRESS_FULL)
        return rw_fail(error, RW_ERR_USAGE, "stress mode %d is unknown; use an rw_stress value",
                       (int)options->stress);
    return RW_OK;
}

static bool reserve_nursery(rw_heap *heap)
{
    size_t size = heap->options.nursery_size ? heap->options.nursery_size : DEFAULT_NURSERY_SIZE;
    size = size < RW_MAX_SMALL_OBJECT ? RW_MAX_SMALL_OBJECT : size & ~(sizeof(rw_word) - 1);
    heap->options.nursery_size = size;
    return rw_space_create(&heap->nursery, size, heap->options.stress != RW_STRESS_OFF);
}

static bool reserve_for_the_limit(rw_heap *heap)
{
    /* The extra quarter is for gaps before pinned objects. */
    size_t capacity = (heap->options.limit + heap->options.limit / 4) & ~(sizeof(rw_word) - 1);
    return rw_space_create(&heap->old, capacity, heap->options.stress != RW_STRESS_OFF);
}

static bool reserve_old_space(rw_heap *heap)
{
    size_t *limit = &heap->options.limit;
    if (*limit)
        return reserve_for_the_limit(heap);
    /* Under `ulimit -v` or valgrind, addresses are scarce. */
    for (*limit = heap->options.stress ? default_stress_limit : default_limit;; *limit /= 2) {
        if (reserve_for_the_limit(heap))
            return true;
        if (*limit == LEAST_DEFAULT_LIMIT)
            return false;
    }
}

/* Tries the address that has every bit that one of the heap's can have. */
static rw_status check_format(const rw_heap *heap, rw_error *error)
{
    const rw_format *format = &heap->model.format;
    uintptr_t seen = heap->nursery.end | heap->old.end | (uintptr_t)heap;
    uintptr_t address = UINTPTR_MAX >> __builtin_clzl(seen) & ~(sizeof(rw_word) - 1);
    rw_word tagged = address | format->tag_min;
    if (rw_slot_load(format, RW_TAGGED, (rw_slot){&tagged}) == address)
        return RW_OK;
    return rw_fail(error, RW_ERR_USAGE,
                   "the runtime's format cannot tag the address %#" PRIxPTR
                   "; this heap's objects are aligned to 8 and may lie that high, so keep the tags "
                   "out of those bits",
                   address);
}

static rw_status set_up(rw_heap *heap, rw_error *error)
{
    if (!rw_list_create(&heap->large, &heap->allocator) ||
        !rw_list_create(&heap->remembered, &heap->allocator) ||
        !rw_list_create(&heap->interiors, &heap->allocator) ||
        !rw_list_create(&heap->owners, &heap->allocator) ||
        !rw_list_create(&heap->roots.slots[RW_REF], &heap->allocator) ||
        !rw_list_create(&heap->roots.slots[RW_TAGGED], &heap->allocator) ||
        !rw_list_create(&heap->grey, &heap->allocator))
        return rw_heap_refused(error, "a heap");
    if (!reserve_nursery(heap) || !reserve_old_space(heap))
        return rw_fail(error, RW_ERR_MEMORY,
                       "the system refused address space for a heap; lower its limit or its "
                       "nursery size, or raise `ulimit -v`");
    /* Even an empty space has a chunk, which marking clears. */
    if (!rw_space_commit(&heap->nursery, 0) || !rw_space_commit(&heap->old, 0))
        return rw_heap_refused(error, "a heap");
    rw_heap_resize(heap);
    return check_format(heap, error);
}

rw_status rw_heap_create(rw_runtime *runtime, const rw_heap_options *options, rw_heap **heap,
                         rw_error *error)
{
    rw_heap_options chosen = options ? *options : (rw_heap_options){0};
    rw_status status = check_options(&chosen, error);
    if (status != RW_OK)
        return status;
    const rw_allocator *allocator = rw_runtime_allocator(runtime);
    rw_heap *made = allocator->allocate(allocator->context, sizeof *made);
    if (!made)
        return rw_heap_refused(error, "a heap");
    memset(made, 0, sizeof *made);
    made->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    made->forks = 2 * rw_runtime_forks(runtime);
    made->runtime = runtime;
    made->allocator = *allocator;
    made->model.format = *rw_runtime_format(runtime);
    made->options = chosen;
    made->random = chosen.seed;
    status = set_up(made, error);
    if (status == RW_OK)
        *heap = made;
    else
        rw_heap_destroy(made);
    return status;
}

static uintptr_t dies(void *context, uintptr_t reference)
{
    (void)context;
    (void)reference;
    return 0;
}

static void destroy_space(const rw_heap *heap, const rw_space *space)
{
    rw_heap_release(heap, space->islands, space->island_capacity * sizeof(rw_island));
    rw_space_destroy(space);
}

void rw_heap_destroy(rw_heap *heap)
{
    if (!heap)
        return;
    heap->collecting = true;
    rw_fibers_sweep(heap, RW_COLLECT_FULL, dies, NULL);
    rw_fibers_release(heap);
    rw_large_unmark(heap);
    rw_large_sweep(heap);
    rw_buffers_destroy(heap);
    rw_shapes_destroy(heap);
    rw_verifier_destroy(heap->verifier);
    rw_list_destroy(&heap->large);
    rw_list_destroy(&heap->remembered);
    rw_list_destroy(&heap->owners);
    rw_list_destroy(&heap->grey);
    rw_list_destroy(&heap->interiors);
    rw_list_destroy(&heap->roots.slots[RW_REF]);
    rw_list_destroy(&heap->roots.slots[RW_TAGGED]);
    destroy_space(heap, &heap->nursery);
    destroy_space(heap, &heap->old);
    rw_heap_release(heap, heap, sizeof *heap);
}

static size_t space_bytes(const rw_space *space)
{
    return space->behind + space->committed + space->ahead + space->chunks_committed +
           space->island_capacity * sizeof(rw_island);
}

rw_heap_stats rw_heap_stats_of(const rw_heap *heap)
{
    rw_heap_lock(heap);
    rw_heap_stats stats = heap->stats;
    stats.bytes_used = rw_heap_used(heap);
    stats.bytes_committed = space_bytes(&heap->nursery) + space_bytes(&heap->old) +
                            heap->large_bytes + heap->card_bytes + rw_list_bytes(&heap->large) +
                            rw_list_bytes(&heap->remembered) + rw_list_bytes(&heap->interiors) +
                            rw_list_bytes(&heap->grey) + rw_list_bytes(&heap->owners) +
                            rw_list_bytes(&heap->roots.slots[RW_REF]) +
                            rw_list_bytes(&heap->roots.slots[RW_TAGGED]);
    rw_buffers_count(heap, &stats);
    rw_heap_unlock(heap);
    return stats;
}
