/* Large objects. Each is one block from the allocator, its cards and then itself, and stays there.
 * Their list, which a full collection sorts, tells a reference to one from a pointer out of the
 * heap. */
#include "gc/heap.h"

#include <stdlib.h>
#include <string.h>

typedef struct extent {
    size_t cards, object; /* bytes */
} extent;

static extent measure(const rw_heap *heap, const rw_word *header)
{
    const rw_shape *shape = rw_shape_of(&heap->model, header);
    size_t words = rw_words_of(shape, header);
    size_t card_words = rw_has_slots(shape) ? words / RW_CARD_WORDS / sizeof(rw_word) + 1 : 0;
    return (extent){card_words * sizeof(rw_word), words * sizeof(rw_word)};
}

/* The last object whose header is not above `address`, or NULL. */
static rw_word *nearest(const rw_list *large, uintptr_t address)
{
    size_t low = 0;
    size_t high = large->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)large->items[middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? large->items[low - 1] : NULL;
}

rw_word *rw_large_allocate(rw_heap *heap, rw_word header)
{
    rw_list *large = &heap->large;
    extent size = measure(heap, &header);
    uint8_t *block = rw_list_reserve(large) ? rw_heap_obtain(heap, size.cards + size.object) : NULL;
    if (!block)
        return NULL;
    memset(block, 0, size.cards + size.object);
    rw_word *object = (rw_word *)(block + size.cards);
    *object = size.cards ? header | RW_HAS_CARDS : header;
    rw_list_push(large, object);
    heap->large_bytes += size.object;
    heap->card_bytes += size.cards;
    heap->stats.bytes_allocated += size.object;
    return object;
}

void rw_large_sort(rw_heap *heap)
{
    qsort(heap->large.items, heap->large.count, sizeof(rw_word *), rw_compare_addresses);
}

rw_word *rw_large_at(const rw_heap *heap, uintptr_t address)
{
    rw_word *header = nearest(&heap->large, address);
    return header && address - (uintptr_t)header < measure(heap, header).object ? header : NULL;
}

rw_word *rw_large_find(const rw_heap *heap, uintptr_t reference)
{
    rw_word *header = nearest(&heap->large, reference);
    return header && rw_reference_to(header) == reference ? header : NULL;
}

void rw_large_unmark(rw_heap *heap)
{
    for (size_t i = 0; i < heap->large.count; i++)
        *heap->large.items[i] &= ~(rw_word)RW_MARKED;
}

void rw_large_sweep(rw_heap *heap)
{
    rw_list *large = &heap->large;
    size_t kept = 0;
    for (size_t i = 0; i < large->count; i++) {
        rw_word *object = large->items[i];
        if (*object & RW_MARKED) {
            large->items[kept++] = object;
            continue;
        }
        extent size = measure(heap, object);
        heap->large_bytes -= size.object;
        heap->card_bytes -= size.cards;
        rw_heap_release(heap, (uint8_t *)object - size.cards, size.cards + size.object);
    }
    large->count = kept;
}
