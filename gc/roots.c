/* A collection's roots. A scan can fail half way, so it moves nothing, but logs their slots for
 * later. Only if the allocator refuses the log room is there a second scan. */
#include "gc/heap.h"

static void log_batch(rw_root_log *log, const rw_batch *batch)
{
    if (batch->type == RW_NARROW) {
        log->has_narrow = true;
        return;
    }
    rw_list_append(&log->slots[batch->type], batch->slots, batch->count);
    if (log->reach)
        log->reach(log->context, batch);
}

/* For a reference that is in no root's slot. */
static rw_word act_on_copy(const rw_heap *heap, rw_batch_action *action, void *context,
                           rw_word reference)
{
    action(context, &(rw_batch){RW_REF, 1, &(rw_slot){&reference}, &heap->model.format});
    return reference;
}

static void keep_alive(const rw_heap *heap, rw_word reference)
{
    if (heap->roots.reach)
        act_on_copy(heap, heap->roots.reach, heap->roots.context, reference);
}

static bool add_island(const rw_heap *heap, rw_space *space, rw_word *header)
{
    if (space->island_count == space->island_capacity) {
        rw_island *longer =
            rw_heap_grow(heap, space->islands, &space->island_capacity, sizeof *longer);
        if (!longer)
            return false;
        space->islands = longer;
    }
    rw_word *end = header + rw_words_of(rw_shape_of(&heap->model, header), header);
    space->islands[space->island_count++] =
        (rw_island){.start = header, .end = end, .is_pinned = true};
    return true;
}

/* This and the next three return false if the allocator refuses. */
static bool pin(rw_heap *heap, uintptr_t reference)
{
    keep_alive(heap, reference);
    rw_space *space = rw_space_of(heap, reference);
    rw_word *header = rw_header_of(reference);
    if (!space || *header & RW_STAYS)
        return true;
    rw_island *island = rw_island_at(space, (uintptr_t)header);
    if (island)
        island->is_pinned = true;
    else if (!add_island(heap, space, header))
        return false;
    *header |= RW_STAYS;
    return true;
}

/* The end of one object is the header of the next, and C code may hold either. */
static bool pin_around(rw_heap *heap, uintptr_t address)
{
    const rw_word *before = rw_object_at(heap, heap->roots.collection, address - sizeof(rw_word));
    const rw_word *at = rw_object_at(heap, heap->roots.collection, address);
    return (!before || pin(heap, rw_reference_to(before))) &&
           (!at || pin(heap, rw_reference_to(at)));
}

/* The object is found now, since it cannot be once objects have moved. */
static bool note_interior(rw_heap *heap, rw_slot slot)
{
    rw_word *header = rw_object_at(heap, heap->roots.collection, *slot.word - 1);
    if (!header)
        return true;
    keep_alive(heap, rw_reference_to(header));
    return rw_list_push(&heap->interiors, slot.word) && rw_list_push(&heap->interiors, header);
}

static bool note_rare_root(rw_heap *heap, rw_slot slot, rw_type type)
{
    if (type == RW_INTERIOR)
        return note_interior(heap, slot);
    if (type == RW_PINNED)
        return pin(heap, *slot.word);
    uintptr_t untagged = rw_slot_load(&heap->model.format, RW_TAGGED, slot);
    return pin_around(heap, *slot.word) && (untagged == *slot.word || pin_around(heap, untagged));
}

static void note_batch(void *context, const rw_batch *batch)
{
    rw_heap *heap = context;
    rw_root_log *log = &heap->roots;
    if (batch->type <= RW_NARROW) {
        log_batch(log, batch);
        return;
    }
    for (size_t i = 0; i < batch->count && !log->was_refused; i++)
        log->was_refused = !note_rare_root(heap, batch->slots[i], batch->type);
}

/* Under stress it is narrow, so that even a shallow stack has a watermark, and often passes it. */
static uint32_t watermark_gap(const rw_heap *heap)
{
    enum { WIDEST_STRESS_GAP = 4 };
    if (!heap->options.uses_watermarks)
        return 0;
    return heap->options.stress ? 1 + (uint32_t)(heap->random >> 40) % WIDEST_STRESS_GAP
                                : RW_DEFAULT_WATERMARK_GAP;
}

void rw_roots_find(rw_heap *heap, rw_collection collection, rw_batch_action *reach, void *context,
                   rw_error *error)
{
    rw_root_log *log = &heap->roots;
    log->was_refused = log->has_narrow = false;
    rw_list_reuse(&log->slots[RW_REF]);
    rw_list_reuse(&log->slots[RW_TAGGED]);
    rw_list_clear(&heap->interiors);
    log->collection = collection;
    log->stats = heap->stats.scan;
    log->visitor = (rw_visitor){
        .visit = note_batch, .context = heap, .stats = &log->stats, .types = RW_ALL_ROOTS};
    log->reach = reach;
    log->context = context;
    log->error = error;
    if (collection == RW_COLLECT_MINOR) {
        /* From the first header to a tagged reference to an empty object at the very end. */
        log->visitor.low = heap->nursery.base;
        log->visitor.high = heap->nursery.end + sizeof(rw_word);
        log->visitor.watermark_gap = watermark_gap(heap);
        /* Without watermarks, nothing says which fibers have come by young references. */
        if (!log->visitor.watermark_gap)
            rw_fibers_claim(heap);
    }
    log->scan_status = rw_scan(heap->runtime, &log->visitor, error);
}

void rw_roots_find_in(rw_heap *heap, const rw_word *owner)
{
    rw_root_log *log = &heap->roots;
    rw_stack *stack = rw_stack_of(owner);
    if (log->scan_status == RW_OK && stack && rw_stack_claim(stack))
        log->scan_status = rw_scan_stack(stack, &log->visitor, log->error);
}

rw_status rw_roots_status(const rw_heap *heap)
{
    const rw_root_log *log = &heap->roots;
    if (log->scan_status != RW_OK)
        return log->scan_status;
    if (log->has_narrow)
        return rw_fail(log->error, RW_ERR_USAGE,
                       "a root has type RW_NARROW, which this collector does not support; keep "
                       "references in RW_REF or RW_TAGGED slots");
    return log->was_refused ? rw_heap_refused(log->error, "the pinned and interior roots") : RW_OK;
}

/* One that reports the same references as the first scan did. */
static rw_visitor visitor_for(const rw_heap *heap, rw_batch_action *visit, void *context)
{
    const rw_visitor *first = &heap->roots.visitor;
    return (rw_visitor){.visit = visit,
                        .context = context,
                        .low = first->low,
                        .high = first->high,
                        .types = RW_TYPE_BIT(RW_REF) | RW_TYPE_BIT(RW_TAGGED),
                        .watermark_gap = first->watermark_gap};
}

static void update_interiors(const rw_heap *heap, rw_batch_action *update, void *context)
{
    const rw_list *interiors = &heap->interiors;
    for (size_t i = 0; i < interiors->count; i += 2) {
        rw_word before = rw_reference_to(interiors->items[i + 1]);
        *interiors->items[i] += act_on_copy(heap, update, context, before) - before;
    }
}

void rw_roots_update(rw_heap *heap, rw_batch_action *update, void *context)
{
    update_interiors(heap, update, context);
    const rw_list *slots = heap->roots.slots;
    if (slots[RW_REF].incomplete || slots[RW_TAGGED].incomplete) {
        rw_visitor visitor = visitor_for(heap, update, context);
        /* The same frames have been scanned once, so this cannot fail. */
        (void)rw_scan(heap->runtime, &visitor, NULL);
        return;
    }
    for (rw_type type = RW_REF; type <= RW_TAGGED; type++)
        if (slots[type].count)
            update(context, &(rw_batch){type, slots[type].count, (const rw_slot *)slots[type].items,
                                        &heap->model.format});
}

typedef struct weak_action {
    rw_fate *fate;
    void *context;
} weak_action;

static void update_weak_batch(void *context, const rw_batch *batch)
{
    const weak_action *action = context;
    for (size_t i = 0; i < batch->count; i++)
        *batch->slots[i].word = action->fate(action->context, *batch->slots[i].word);
}

void rw_weak_update(rw_heap *heap, rw_fate *fate, void *context)
{
    weak_action each = {fate, context};
    rw_visitor visitor = visitor_for(heap, update_weak_batch, &each);
    (void)rw_scan_weak(heap->runtime, &visitor, NULL);
    rw_fibers_sweep(heap, heap->roots.collection, fate, context);
}
