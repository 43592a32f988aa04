/* The second half of a full collection. Live old objects slide to the start of the old space, in
 * order, and live young ones follow them. New addresses come from the live bits alone, so objects
 * move a run at a time, and their slots are updated afterwards. */
#include "gc/heap.h"
#include "gc/live.h"

#include <string.h>

typedef struct compactor {
    rw_model model;
    rw_space old, nursery;
    /* The old words below this stay where they are. Long-lived objects gather there. */
    size_t settled;
    rw_heap *heap;
} compactor;

static size_t count_live_words(const rw_space *space)
{
    size_t words = 0;
    for (size_t i = 0; i < rw_used_chunks(space); i++)
        words += (size_t)__builtin_popcountll(space->chunks[i].live);
    return words;
}

static rw_word *plan(const rw_space *space, rw_word *destination)
{
    for (size_t i = 0; i < rw_used_chunks(space); i++) {
        space->chunks[i].destination = destination;
        destination += __builtin_popcountll(space->chunks[i].live);
    }
    return destination;
}

/* Moves the live words to `to`, and returns the end of them. */
static rw_word *slide(const rw_space *space, rw_word *to)
{
    const rw_word *words = (const rw_word *)space->start;
    for (size_t first = rw_live_next(space, 0, true); first < rw_used_words(space);) {
        size_t end = rw_live_next(space, first, false);
        if (to != &words[first])
            memmove(to, &words[first], (end - first) * sizeof(rw_word));
        to += end - first;
        first = rw_live_next(space, end, true);
    }
    return to;
}

RW_INLINE void update_slot(void *context, rw_slot slot, rw_type type)
{
    const compactor *compact = context;
    uintptr_t reference = rw_slot_load(&compact->model.format, type, slot);
    const rw_word *header;
    if (rw_space_holds(&compact->old, reference)) {
        size_t word = rw_word_index(&compact->old, rw_header_of(reference));
        if (word < compact->settled)
            return;
        header = rw_live_destination(&compact->old, word);
    } else if (rw_space_holds(&compact->nursery, reference)) {
        size_t word = rw_word_index(&compact->nursery, rw_header_of(reference));
        header = rw_live_destination(&compact->nursery, word);
    } else {
        return;
    }
    rw_slot_store(&compact->model.format, type, slot, rw_reference_to(header));
}

/* Returns how many objects there are. `compact` comes by value to stay in registers. */
static uint64_t update_objects(compactor compact, rw_word *header, const rw_word *end)
{
    uint64_t count = 0;
    for (; header < end; count++) {
        if (*header & RW_REMEMBERED)
            *header &= ~(rw_word)RW_REMEMBERED;
        header += rw_each_slot(&compact.model, header, update_slot, &compact);
    }
    return count;
}

static uintptr_t fate(void *context, uintptr_t reference)
{
    const compactor *compact = context;
    const rw_space *space =
        rw_space_holds(&compact->old, reference) ? &compact->old : &compact->nursery;
    if (!rw_space_holds(space, reference)) {
        const rw_word *large = rw_large_find(compact->heap, reference);
        return large && !(*large & RW_MARKED) ? 0 : reference;
    }
    size_t word = rw_word_index(space, rw_header_of(reference));
    return rw_is_live(space, word) ? rw_reference_to(rw_live_destination(space, word)) : 0;
}

rw_status rw_compact(rw_heap *heap, rw_error *error)
{
    size_t words = count_live_words(&heap->old) + count_live_words(&heap->nursery);
    rw_word *start = rw_space_prepare(&heap->old, words * sizeof(rw_word));
    if (!start)
        return rw_heap_refused(error, "the objects that survive a collection");
    compactor compact = {heap->model, heap->old, heap->nursery, 0, heap};
    if ((uintptr_t)start == heap->old.start)
        compact.settled = rw_live_next(&heap->old, 0, false);
    plan(&heap->nursery, plan(&heap->old, start));
    rw_weak_update(heap, fate, &compact);
    rw_word *end = slide(&heap->nursery, slide(&heap->old, start));

    rw_roots_update(heap, update_slot, &compact);
    update_objects(compact, start, start + compact.settled);
    heap->stats.objects_moved += update_objects(compact, start + compact.settled, end);
    rw_large_sweep(heap);
    for (size_t i = 0; i < heap->large.count; i++)
        rw_each_slot(&compact.model, heap->large.items[i], update_slot, &compact);
    rw_forget_all(heap);
    rw_space_replace(&heap->old, words * sizeof(rw_word));
    return RW_OK;
}
