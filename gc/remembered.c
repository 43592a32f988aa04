/* The slow path of the write barrier. An object is listed once, by the first thread to write it. */
#include "gc/heap.h"

/* If the list cannot grow, the next collection is a full one, which needs none. */
void rw_remember_object(rw_heap *heap, rw_list *list, rw_word *header)
{
    if (!rw_flag_claim(header, RW_REMEMBERED))
        return;
    /* The statistics read every list's capacity. */
    bool grows = list->count == list->capacity;
    if (grows)
        rw_heap_lock(heap);
    (void)rw_list_push(list, header);
    if (grows)
        rw_heap_unlock(heap);
}

void rw_remember(rw_mutator *mutator, void *object, const void *slot)
{
    if ((uintptr_t)object - mutator->young_start < mutator->young_size)
        return;
    rw_buffer *buffer = (rw_buffer *)mutator;
    rw_word *header = rw_header_of((uintptr_t)object);
    uint8_t flags = rw_flags(header);
    if (flags & RW_HAS_CARDS)
        __atomic_store_n(rw_card(header, (size_t)((const rw_word *)slot - (rw_word *)object)), true,
                         __ATOMIC_RELAXED);
    if (!(flags & RW_REMEMBERED))
        rw_remember_object(buffer->heap, &buffer->remembered, header);
}

static void set_cards(const rw_heap *heap, rw_word *header, bool value)
{
    if (!(*header & RW_HAS_CARDS))
        return;
    size_t words = rw_words_of(rw_shape_of(&heap->model, header), header) - 1;
    for (size_t word = 0; word < words; word += RW_CARD_WORDS)
        *rw_card(header, word) = value;
}

void rw_remember_whole(rw_heap *heap, rw_list *list, rw_word *header)
{
    set_cards(heap, header, true);
    rw_remember_object(heap, list, header);
}

bool rw_remembered_all(const rw_heap *heap)
{
    for (const rw_buffer *buffer = heap->buffers; buffer; buffer = buffer->next)
        if (buffer->remembered.incomplete)
            return false;
    return !heap->remembered.incomplete;
}

void rw_forget_all(rw_heap *heap)
{
    for (size_t i = 0; i < heap->large.count; i++) {
        rw_word *header = heap->large.items[i];
        if (*header & RW_REMEMBERED)
            set_cards(heap, header, false);
        *header &= ~(rw_word)RW_REMEMBERED;
    }
    for (rw_buffer *buffer = heap->buffers; buffer; buffer = buffer->next)
        rw_list_clear(&buffer->remembered);
    rw_list_clear(&heap->remembered);
}
