/* Cheney's algorithm, copying from the nursery to the top of the old space. A pinned object stays
 * young, so whatever refers to it has to stay remembered. */
#include "gc/minor.h"
#include "base/fail.h"

#include "gc/remembered.h"

typedef struct copier {
    rw_model model;
    rw_space nursery;
    rw_word *top, *limit; /* where the next copy goes, and the next pinned object */
    size_t skipped;       /* words of the old space passed over to get around pinned objects */
    uint64_t count;       /* of objects copied */
    bool met_pinned;      /* the object or card being read refers to a pinned young object */
    rw_heap *heap;
} copier;

/* Most objects are too short to pay for a call, or for a loop that ends unpredictably. */
RW_ALWAYS_INLINE void copy_words(rw_word *to, const rw_word *from, size_t count)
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

RW_ALWAYS_INLINE void copy_object(copier *copy, rw_word *header)
{
    size_t words = rw_words_of(&copy->model, header);
    if (__builtin_expect(copy->top + words > copy->limit, 0)) {
        const rw_space *old = &copy->heap->old;
        rw_word *beyond = rw_pins_fit(&old->pins, copy->top, words * sizeof(rw_word));
        rw_pins_fill_gaps(&old->pins, copy->top, beyond);
        copy->skipped += (size_t)(beyond - copy->top);
        copy->top = beyond;
        copy->limit = rw_space_limit(old, beyond);
    }
    copy_words(copy->top, header, words);
    *header = rw_reference_to(copy->top) | RW_FORWARDED;
    copy->top += words;
    copy->count++;
}

RW_ALWAYS_INLINE void promote_slot(void *context, rw_slot slot, rw_type type)
{
    copier *copy = context;
    uintptr_t reference = rw_slot_load(&copy->model.format, type, slot);
    if (!rw_space_spans(&copy->nursery, reference))
        return;
    rw_word *header = rw_header_of(reference);
    if (!(*header & (RW_FORWARDED | RW_IS_PINNED))) {
        copy_object(copy, header);
    } else if (!(*header & RW_FORWARDED)) {
        copy->met_pinned = true;
        return;
    }
    rw_slot_store(&copy->model.format, type, slot, *header & ~(rw_word)RW_FORWARDED);
}

/* The loop works on a local copy of the copier, which can stay in registers. */
static void promote_roots(void *context, const rw_batch *batch)
{
    copier copy = *(copier *)context;
    rw_each_root(batch, promote_slot, &copy);
    *(copier *)context = copy;
}

/* Promotes what an old object refers to, and returns that object's size in words. */
RW_ALWAYS_INLINE size_t promote_from(copier *copy, rw_word *header)
{
    copy->met_pinned = false;
    size_t words = rw_each_slot(&copy->model, header, promote_slot, copy);
    if (__builtin_expect(copy->met_pinned, 0))
        rw_remember_object(copy->heap, &copy->heap->remembered, header);
    return words;
}

static void promote_from_cards(copier *copy, rw_word *header)
{
    const rw_trace_info *info = rw_info_of(&copy->model, header);
    size_t words = rw_words_of(&copy->model, header) - 1;
    uint8_t *first = rw_card(header, 0), *last = rw_card(header, words - 1);
    for (uint8_t *card = first + 1; (card = memrchr(last, true, (size_t)(card - last)));) {
        size_t from = (size_t)(first - card) * RW_CARD_WORDS;
        size_t to = words - from < RW_CARD_WORDS ? words : from + RW_CARD_WORDS;
        copy->met_pinned = false;
        rw_each_slot_in(info, header, from, to, promote_slot, copy);
        *card = copy->met_pinned;
        if (copy->met_pinned)
            rw_remember_object(copy->heap, &copy->heap->remembered, header);
    }
}

/* Empties a remembered set, and promotes what its objects refer to. The objects that must stay
 * remembered go to the heap's set. */
static void promote_from_set(copier *copy, rw_list *set)
{
    rw_word *const *headers = rw_list_items(set);
    size_t count = set->vector.count;
    set->vector.count = 0;
    for (size_t i = 0; i < count; i++) {
        rw_word *header = headers[i];
        *header &= ~(rw_word)RW_REMEMBERED;
        if (*header & RW_HAS_CARDS)
            promote_from_cards(copy, header);
        else
            promote_from(copy, header);
    }
}

/* Cheney's scan: the copies are their own queue. The scan also reads any pinned old objects that
 * lie among the copies, which does no harm. `copy` is passed by value so that it can stay in
 * registers. */
static void promote_from_copies(copier copy)
{
    rw_space *old = &copy.heap->old;
    rw_word *first = rw_space_top(old);
    for (rw_word *next = first; next < copy.top;)
        next += *next & RW_FILLER ? rw_filler_words(next) : promote_from(&copy, next);
    old->used = (uintptr_t)copy.top - old->start;
    old->occupied += ((size_t)(copy.top - first) - copy.skipped) * sizeof(rw_word);
    copy.heap->stats.objects_moved += copy.count;
}

static uintptr_t forward(void *nursery, uintptr_t reference)
{
    if (!rw_space_spans(nursery, reference))
        return reference;
    rw_word header = *rw_header_of(reference);
    if (header & RW_FORWARDED)
        return header & ~(rw_word)RW_FORWARDED;
    return header & RW_IS_PINNED ? reference : 0;
}

rw_status rw_promote(rw_heap *heap, rw_error *error)
{
    rw_roots_find(heap, RW_COLLECT_MINOR, NULL, NULL, error);
    RW_TRY(rw_roots_status(heap));
    rw_space *nursery = &heap->nursery;
    rw_pins_sort(&nursery->pins);
    rw_word *top = rw_space_top(&heap->old);
    copier copy = {heap->model, *nursery, top, rw_space_limit(&heap->old, top), .heap = heap};
    rw_roots_update(heap, promote_roots, &copy);
    rw_fibers_keep_active(&heap->owners, RW_COLLECT_MINOR, promote_slot, &copy);
    for (size_t i = 0; i < nursery->pins.vector.count; i++)
        if (rw_pin_at(&nursery->pins, i)->is_held)
            rw_each_slot(&copy.model, rw_pin_at(&nursery->pins, i)->start, promote_slot, &copy);
    /* The heap's own set comes first, and is refilled behind the place where it is being read. */
    promote_from_set(&copy, &heap->remembered);
    for (rw_tlab *tlab = heap->tlabs; tlab; tlab = tlab->next) {
        promote_from_set(&copy, &tlab->remembered);
        rw_list_clear(&tlab->remembered);
    }
    promote_from_copies(copy);
    rw_weak_update(heap, forward, nursery);
    return RW_OK;
}
