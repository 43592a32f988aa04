/* The first half of a full collection. An object is marked by its header's bit when it is reached,
 * and gets the rest of its bits when its slots are read.
 *
 * If the grey list cannot grow, the object is dropped, and found again by its mark. */
#include "gc/heap.h"
#include "gc/mark_bits.h"

/* The headers from `low` to `high`, both included; none if low > high. */
typedef struct span {
    uintptr_t low, high;
} span;

static const span no_span = {UINTPTR_MAX, 0};

typedef struct marker {
    rw_model model;
    rw_space old, nursery;
    rw_heap *heap;
    span *dropped;
} marker;

static rw_word *claim_island(const rw_space *space, uintptr_t reference)
{
    rw_island *island = rw_island_at(space, (uintptr_t)rw_header_of(reference));
    if (!island || island->is_marked)
        return NULL;
    island->is_marked = true;
    return island->start;
}

static rw_word *claim_outside_windows(rw_heap *heap, uintptr_t reference)
{
    const rw_space *space = rw_space_of(heap, reference);
    if (space)
        return claim_island(space, reference);
    rw_word *header = rw_large_find(heap, reference);
    if (!header || *header & RW_MARKED)
        return NULL;
    *header |= RW_MARKED;
    return header;
}

RW_INLINE rw_word *claim_in(const rw_space *space, uintptr_t reference)
{
    rw_word *header = rw_header_of(reference);
    return rw_live_claim(space, rw_word_index(space, header)) ? header : NULL;
}

/* Marks an object and returns it; or NULL, if it was marked already or is not the heap's. */
RW_INLINE rw_word *claim(const marker *mark, uintptr_t reference)
{
    if (rw_space_holds(&mark->old, reference))
        return claim_in(&mark->old, reference);
    if (rw_space_holds(&mark->nursery, reference))
        return claim_in(&mark->nursery, reference);
    return reference ? claim_outside_windows(mark->heap, reference) : NULL;
}

static void widen(span *range, uintptr_t header)
{
    if (header < range->low)
        range->low = header;
    if (header > range->high)
        range->high = header;
}

RW_INLINE void mark_slot(void *context, rw_slot slot, rw_type type)
{
    const marker *mark = context;
    rw_word *header = claim(mark, rw_slot_load(&mark->model.format, type, slot));
    if (header && !rw_list_push(&mark->heap->grey, header))
        widen(mark->dropped, (uintptr_t)header);
}

static void mark_roots(void *mark, const rw_batch *batch)
{
    rw_each_root(batch, mark_slot, mark);
}

/* Reads a marked object, and all that are grey. `mark` comes by value to stay in registers. */
static void trace(marker mark, rw_word *header)
{
    rw_list *grey = &mark.heap->grey;
    for (;; header = grey->items[--grey->count]) {
        if (*header & RW_OWNER)
            rw_roots_find_in(mark.heap, header);
        size_t words = rw_each_slot(&mark.model, header, mark_slot, &mark);
        if (rw_space_holds(&mark.old, rw_reference_to(header)))
            rw_live_fill(&mark.old, rw_word_index(&mark.old, header), words);
        else if (rw_space_holds(&mark.nursery, rw_reference_to(header)))
            rw_live_fill(&mark.nursery, rw_word_index(&mark.nursery, header), words);
        if (!grey->count)
            return;
    }
}

static bool includes(span range, const rw_word *header)
{
    return (uintptr_t)header >= range.low && (uintptr_t)header <= range.high;
}

static void retrace_space(const marker *mark, const rw_space *space, span range)
{
    for (size_t i = 0; i < space->sorted_count; i++)
        if (space->islands[i].is_marked && includes(range, space->islands[i].start))
            trace(*mark, space->islands[i].start);
    size_t word = range.low > space->start ? rw_word_index(space, (rw_word *)range.low) : 0;
    while ((word = rw_live_next(space, word, true)) < rw_used_words(space)) {
        rw_word *header = (rw_word *)space->start + word;
        if ((uintptr_t)header > range.high)
            return;
        trace(*mark, header);
        word += rw_words_of(rw_shape_of(&mark->model, header), header);
    }
}

/* Reads every marked object in `range`; reading one again does no harm. */
static void retrace(const marker *mark, span range)
{
    retrace_space(mark, &mark->heap->old, range);
    retrace_space(mark, &mark->heap->nursery, range);
    const rw_list *large = &mark->heap->large;
    for (size_t i = 0; i < large->count; i++) {
        rw_word *header = large->items[i];
        if (includes(range, header) && *header & RW_MARKED)
            trace(*mark, header);
    }
}

rw_status rw_mark_live(rw_heap *heap, rw_error *error)
{
    /* In the window, an island that is no longer pinned slides like any object, and is not in the
     * way of others. A roaming space's islands are too far off for that. */
    rw_space *old = &heap->old;
    if (!old->roams && rw_island_from(old, (uintptr_t)rw_space_top(old)))
        rw_space_extend(old, old->islands[old->island_count - 1].end, 0);
    rw_islands_reset(old);
    rw_chunks_clear(old);
    rw_large_unmark(heap);
    rw_large_sort(heap);

    span dropped = no_span;
    marker mark = {heap->model, heap->old, heap->nursery, heap, &dropped};
    rw_roots_find(heap, RW_COLLECT_FULL, mark_roots, &mark, error);
    rw_fibers_keep_active(heap, RW_COLLECT_FULL, mark_slot, &mark);
    if (heap->grey.count)
        trace(mark, heap->grey.items[--heap->grey.count]);
    while (dropped.low <= dropped.high) {
        span range = dropped;
        dropped = no_span;
        retrace(&mark, range);
    }
    rw_list_clear(&heap->grey);
    return rw_roots_status(heap);
}
