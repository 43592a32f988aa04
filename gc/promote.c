/* The minor collection: Cheney's algorithm, from the nursery to the top of the old space. */
#include "gc/heap.h"

#include <string.h>

typedef struct copier {
    rw_model model;
    rw_space nursery;
    rw_word *top; /* where the next copy goes */
} copier;

/* Most objects are too short to pay for a call, or for a loop that ends unpredictably. */
RW_INLINE void copy_words(rw_word *to, const rw_word *from, size_t count)
{
    enum { PAIR = 2 * sizeof(rw_word) };
    if (count == 1) {
        *to = *from;
    } else if (count <= 4) {
        memcpy(to, from, PAIR);
        memcpy(to + count - 2, from + count - 2, PAIR);
    } else {
        memcpy(to, from, count * sizeof(rw_word));
    }
}

RW_INLINE void promote_slot(void *context, rw_slot slot, rw_type type)
{
    copier *copy = context;
    uintptr_t reference = rw_slot_load(&copy->model.format, type, slot);
    if (!rw_space_holds(&copy->nursery, reference))
        return;
    rw_word *header = rw_header_of(reference);
    if (!(*header & RW_FORWARDED)) {
        size_t words = rw_words_of(rw_shape_of(&copy->model, header), header);
        copy_words(copy->top, header, words);
        *header = rw_reference_to(copy->top) | RW_FORWARDED;
        copy->top += words;
    }
    rw_slot_store(&copy->model.format, type, slot, *header & ~(rw_word)RW_FORWARDED);
}

static void promote_from_cards(copier *copy, rw_word *header)
{
    const rw_shape *shape = rw_shape_of(&copy->model, header);
    size_t words = rw_words_of(shape, header) - 1;
    for (size_t from = 0; from < words; from += RW_CARD_WORDS) {
        if (!*rw_card(header, from))
            continue;
        *rw_card(header, from) = false;
        size_t to = words - from < RW_CARD_WORDS ? words : from + RW_CARD_WORDS;
        rw_each_slot_in(shape, header, from, to, promote_slot, copy);
    }
}

static void promote_from_remembered(copier *copy, rw_list *remembered)
{
    for (size_t i = 0; i < remembered->count; i++) {
        rw_word *header = remembered->items[i];
        *header &= ~(rw_word)RW_REMEMBERED;
        if (*header & RW_HAS_CARDS)
            promote_from_cards(copy, header);
        else
            rw_each_slot(&copy->model, header, promote_slot, copy);
    }
    rw_list_clear(remembered);
}

/* The copies are their own queue. `copy` comes by value so that it can stay in registers. */
static void promote_from_copies(rw_heap *heap, copier copy)
{
    uint64_t count = 0;
    for (rw_word *next = rw_space_top(&heap->old); next < copy.top; count++)
        next += rw_each_slot(&copy.model, next, promote_slot, &copy);
    heap->old.used = (uintptr_t)copy.top - heap->old.start;
    heap->stats.objects_moved += count;
}

static uintptr_t fate(void *context, uintptr_t reference)
{
    const copier *copy = context;
    if (!rw_space_holds(&copy->nursery, reference))
        return reference;
    rw_word header = *rw_header_of(reference);
    return header & RW_FORWARDED ? header & ~(rw_word)RW_FORWARDED : 0;
}

rw_status rw_promote(rw_heap *heap, rw_error *error)
{
    rw_roots_find(heap, RW_COLLECT_MINOR, NULL, NULL, error);
    if (heap->roots.status != RW_OK)
        return heap->roots.status;
    copier copy = {heap->model, heap->nursery, rw_space_top(&heap->old)};
    rw_roots_update(heap, promote_slot, &copy);
    rw_fibers_keep_active(heap, promote_slot, &copy);
    for (rw_buffer *buffer = heap->buffers; buffer; buffer = buffer->next)
        promote_from_remembered(&copy, &buffer->remembered);
    promote_from_copies(heap, copy);
    rw_weak_update(heap, fate, &copy);
    return RW_OK;
}
