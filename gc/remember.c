/* The slow path of the write barrier. An object is listed once, however often it is written. */
#include "gc/heap.h"

static void list_once(rw_heap *heap, rw_word *header)
{
    if (*header & RW_REMEMBERED)
        return;
    *header |= RW_REMEMBERED;
    /* If this fails, the next collection is a full one, which needs no list. */
    (void)rw_list_push(&heap->remembered, header);
}

void rw_remember(rw_mutator *mutator, void *object, rw_word *slot)
{
    rw_heap *heap = ((rw_buffer *)mutator)->heap;
    if (rw_space_holds(&heap->nursery, (uintptr_t)object))
        return;
    rw_word *header = rw_header_of((uintptr_t)object);
    if (*header & RW_HAS_CARDS)
        *rw_card(header, (size_t)(slot - (rw_word *)object)) = true;
    list_once(heap, header);
}

static void set_cards(const rw_heap *heap, rw_word *header, bool value)
{
    if (!(*header & RW_HAS_CARDS))
        return;
    size_t words = rw_words_of(rw_shape_of(&heap->model, header), header) - 1;
    for (size_t word = 0; word < words; word += RW_CARD_WORDS)
        *rw_card(header, word) = value;
}

void rw_remember_whole(rw_heap *heap, rw_word *header)
{
    set_cards(heap, header, true);
    list_once(heap, header);
}

void rw_forget_all(rw_heap *heap)
{
    for (size_t i = 0; i < heap->large.count; i++) {
        rw_word *header = heap->large.items[i];
        if (*header & RW_REMEMBERED)
            set_cards(heap, header, false);
        *header &= ~(rw_word)RW_REMEMBERED;
    }
    rw_list_clear(&heap->remembered);
}
