/* Marking, with an explicit mark stack. An object's header is marked when the object is reached,
 * and its other words when its slots are read.
 *
 * If the mark stack cannot grow, the object is dropped from it. The range of addresses that holds
 * the dropped objects is then searched for marks, and its marked objects are read again. */
#include "gc/mark.h"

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
    span *dropped; /* covers the objects for which the mark stack had no room */
} marker;

/* Marks an object that is large, or that a pin left behind. Returns as `claim` does. */
static bool claim_outside_regions(rw_heap *heap, uintptr_t reference)
{
    const rw_space *space = rw_space_of(heap, reference);
    if (space) {
        rw_pin *pin = rw_pins_find(&space->pins, (uintptr_t)rw_header_of(reference));
        if (!pin || pin->is_marked)
            return false;
        pin->is_marked = true;
        return true;
    }
    rw_word *header = rw_large_find(&heap->large, reference);
    if (!header || *header & RW_MARKED)
        return false;
    *header |= RW_MARKED;
    return true;
}

/* Marks an object. Returns false if the object was marked already, or is not the heap's. */
RW_ALWAYS_INLINE bool claim(const marker *mark, uintptr_t reference)
{
    if (rw_space_holds(&mark->old, reference))
        return rw_mark_claim(&mark->old, rw_header_of(reference));
    if (rw_space_holds(&mark->nursery, reference))
        return rw_mark_claim(&mark->nursery, rw_header_of(reference));
    return reference && claim_outside_regions(mark->heap, reference);
}

static void widen(span *range, uintptr_t header)
{
    if (header < range->low)
        range->low = header;
    if (header > range->high)
        range->high = header;
}

RW_ALWAYS_INLINE void mark_slot(void *context, rw_slot slot, rw_type type)
{
    const marker *mark = context;
    uintptr_t reference = rw_slot_load(&mark->model.format, type, slot);
    if (claim(mark, reference) && !rw_list_push(&mark->heap->mark_stack, rw_header_of(reference)))
        widen(mark->dropped, (uintptr_t)rw_header_of(reference));
}

static void mark_roots(void *mark, const rw_batch *batch)
{
    rw_each_root(batch, mark_slot, mark);
}

/* Reads the slots of a marked object, and then of all the objects on the mark stack. `mark` is
 * passed by value so that it can stay in registers. */
static void trace(marker mark, rw_word *header)
{
    rw_list *stack = &mark.heap->mark_stack;
    for (;; header = rw_list_items(stack)[--stack->vector.count]) {
        if (*header & RW_OWNER)
            rw_roots_find_in(mark.heap, header);
        size_t words = rw_each_slot(&mark.model, header, mark_slot, &mark);
        if (rw_space_holds(&mark.old, rw_reference_to(header)))
            rw_mark_words(&mark.old, header, words);
        else if (rw_space_holds(&mark.nursery, rw_reference_to(header)))
            rw_mark_words(&mark.nursery, header, words);
        if (!stack->vector.count)
            return;
    }
}

static bool includes(span range, const rw_word *header)
{
    return (uintptr_t)header >= range.low && (uintptr_t)header <= range.high;
}

static void retrace_space(const marker *mark, const rw_space *space, span range)
{
    for (rw_pin *pin = rw_pins_from(&space->pins, 0); pin; pin = rw_pin_after(&space->pins, pin))
        if (pin->is_marked && includes(range, pin->start))
            trace(*mark, pin->start);
    size_t word = range.low > space->start ? rw_word_index(space, (rw_word *)range.low) : 0;
    while ((word = rw_next_word(space, word, true)) < rw_used_words(space)) {
        rw_word *header = (rw_word *)space->start + word;
        if ((uintptr_t)header > range.high)
            return;
        trace(*mark, header);
        word += rw_words_of(&mark->model, header);
    }
}

/* Reads every marked object in `range`. Reading an object a second time does no harm. */
static void retrace(const marker *mark, span range)
{
    retrace_space(mark, &mark->heap->old, range);
    retrace_space(mark, &mark->heap->nursery, range);
    const rw_list *large = &mark->heap->large.objects;
    for (size_t i = 0; i < large->vector.count; i++) {
        rw_word *header = rw_list_items(large)[i];
        if (includes(range, header) && *header & RW_MARKED)
            trace(*mark, header);
    }
}

rw_status rw_mark_live(rw_heap *heap, rw_error *error)
{
    /* The old space's allocated region is extended over the objects that earlier pins left behind.
     * Any that is no longer pinned then slides like other objects, and is not in their way. With
     * quarantine those objects are too far off to be taken in. */
    rw_space *old = &heap->old;
    if (!old->quarantines)
        rw_space_extend(old, (rw_word *)rw_pins_end(&old->pins, old->start + old->used), 0);
    rw_space_unpin(old);
    rw_blocks_clear(old);
    rw_large_prepare(&heap->large);

    span dropped = no_span;
    marker mark = {heap->model, heap->old, heap->nursery, heap, &dropped};
    rw_roots_find(heap, RW_COLLECT_FULL, mark_roots, &mark, error);
    rw_fibers_keep_active(&heap->owners, RW_COLLECT_FULL, mark_slot, &mark);
    if (heap->mark_stack.vector.count)
        trace(mark, rw_list_items(&heap->mark_stack)[--heap->mark_stack.vector.count]);
    while (dropped.low <= dropped.high) {
        span range = dropped;
        dropped = no_span;
        retrace(&mark, range);
    }
    rw_list_clear(&heap->mark_stack);
    return rw_roots_status(heap);
}
