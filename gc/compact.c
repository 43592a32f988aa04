/* The second half of a full collection: the marked objects are packed into the old space, and then
 * every slot is updated. New addresses come from the live bits, not from the objects.
 *
 * Updating comes in two forms, so that only a heap with pinned objects pays for them. */
#include "gc/forwarding.h"
#include "gc/mark_bits.h"

typedef struct compactor {
    rw_model model;
    rw_space old, nursery;
    rw_packing plan;
    /* The old words below this stay where they are. Long-lived objects gather there. */
    size_t unmoved;
    rw_heap *heap;
    bool met_young;
} compactor;

RW_INLINE void update_slot(void *context, rw_slot slot, rw_type type)
{
    const compactor *compact = context;
    uintptr_t reference = rw_slot_load(&compact->model.format, type, slot);
    size_t rank;
    if (rw_space_holds(&compact->old, reference)) {
        size_t word = rw_word_index(&compact->old, rw_header_of(reference));
        if (word < compact->unmoved)
            return;
        rank = rw_live_rank(&compact->old, word);
    } else if (rw_space_holds(&compact->nursery, reference)) {
        size_t word = rw_word_index(&compact->nursery, rw_header_of(reference));
        rank = rw_live_rank(&compact->nursery, word);
    } else {
        return;
    }
    rw_slot_store(&compact->model.format, type, slot, rw_reference_to(compact->plan.start + rank));
}

static void update_roots(void *compact, const rw_batch *batch)
{
    rw_each_root(batch, update_slot, compact);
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

static void move_freely(compactor *compact)
{
    rw_heap *heap = compact->heap;
    rw_word *start = compact->plan.start;
    if ((uintptr_t)start == heap->old.start)
        compact->unmoved = rw_live_next(&heap->old, 0, false);
    rw_pack(heap, &compact->plan);
    rw_roots_update(heap, update_roots, compact);
    update_objects(*compact, start, start + compact->unmoved);
    heap->stats.objects_moved +=
        update_objects(*compact, start + compact->unmoved, compact->plan.top);
    for (size_t i = 0; i < heap->large.count; i++)
        rw_each_slot(&compact->model, heap->large.items[i], update_slot, compact);
}

static uintptr_t fate_in(const compactor *compact, const rw_space *space, uintptr_t reference)
{
    const rw_word *header = rw_header_of(reference);
    size_t word = rw_word_index(space, header);
    if (rw_space_holds(space, reference) && rw_is_live(space, word))
        return rw_reference_to(rw_pack_destination(&compact->plan, rw_live_rank(space, word)));
    const rw_island *island = rw_island_at(space, (uintptr_t)header);
    if (island && island->is_pinned)
        return reference;
    if (island && island->is_marked)
        return rw_reference_to(rw_pack_destination(&compact->plan, island->rank));
    return 0;
}

static uintptr_t fate(void *context, uintptr_t reference)
{
    const compactor *compact = context;
    const rw_space *space = rw_space_of(compact->heap, reference);
    if (space)
        return fate_in(compact, space, reference);
    const rw_word *large = rw_large_find(compact->heap, reference);
    return large && !(*large & RW_MARKED) ? 0 : reference;
}

RW_INLINE void update_slot_among_islands(void *context, rw_slot slot, rw_type type)
{
    compactor *compact = context;
    uintptr_t reference = rw_slot_load(&compact->model.format, type, slot);
    const rw_space *space = rw_space_of(compact->heap, reference);
    if (!space)
        return;
    reference = fate_in(compact, space, reference);
    compact->met_young |= rw_space_spans(&compact->nursery, reference);
    rw_slot_store(&compact->model.format, type, slot, reference);
}

static void update_roots_among_islands(void *compact, const rw_batch *batch)
{
    rw_each_root(batch, update_slot_among_islands, compact);
}

/* Returns the size in words of the object or filler. */
static size_t update_among_islands(compactor *compact, rw_word *header)
{
    if (*header & RW_FILLER)
        return rw_filler_words(header);
    *header &= ~(rw_word)RW_REMEMBERED;
    compact->met_young = false;
    size_t words = rw_each_slot(&compact->model, header, update_slot_among_islands, compact);
    if (compact->met_young && !rw_space_spans(&compact->nursery, rw_reference_to(header)))
        rw_remember_whole(compact->heap, &compact->heap->remembered, header);
    return words;
}

/* Those that the new window takes in are updated with it. */
static void update_islands(compactor *compact, const rw_space *space)
{
    for (size_t i = 0; i < space->island_count; i++) {
        rw_word *header = space->islands[i].start;
        if ((uintptr_t)header - (uintptr_t)compact->plan.start >= rw_packing_size(&compact->plan))
            update_among_islands(compact, header);
    }
}

static void move_among_islands(compactor *compact)
{
    rw_heap *heap = compact->heap;
    heap->stats.objects_moved += rw_pack(heap, &compact->plan);
    rw_roots_update(heap, update_roots_among_islands, compact);
    for (rw_word *header = compact->plan.start; header < compact->plan.top;)
        header += update_among_islands(compact, header);
    update_islands(compact, &heap->old);
    update_islands(compact, &heap->nursery);
    for (size_t i = 0; i < heap->large.count; i++)
        update_among_islands(compact, heap->large.items[i]);
}

rw_status rw_compact(rw_heap *heap, rw_error *error)
{
    rw_packing plan;
    rw_status status = rw_pack_plan(heap, &plan, error);
    if (status != RW_OK)
        return status;
    compactor compact = {heap->model, heap->old, heap->nursery, plan, 0, heap, false};
    rw_weak_update(heap, fate, &compact);
    rw_large_sweep(heap);
    rw_forget_all(heap);
    if (rw_has_islands(heap))
        move_among_islands(&compact);
    else
        move_freely(&compact);
    rw_space_replace(&heap->old, (uintptr_t)plan.start, rw_packing_size(&plan),
                     plan.words * sizeof(rw_word));
    return RW_OK;
}
