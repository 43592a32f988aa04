/* Mutators and their buffers. */
#include "gc/heap.h"

void rw_buffer_retire(rw_buffer *buffer)
{
    rw_heap *heap = buffer->heap;
    rw_mutator *mutator = &buffer->mutator;
    size_t unused = mutator->limit - mutator->cursor;
    heap->stats.bytes_allocated -= unused;
    heap->nursery.occupied -= unused;
    if (mutator->limit == (uintptr_t)rw_space_top(&heap->nursery))
        heap->nursery.used -= unused;
    else
        rw_fill((rw_word *)mutator->cursor, (rw_word *)mutator->limit);
    mutator->cursor = mutator->limit = 0;
}

static void free_buffer(rw_buffer *buffer)
{
    rw_list_destroy(&buffer->remembered);
    rw_heap_release(buffer->heap, buffer, sizeof *buffer);
}

static rw_buffer *add_buffer(rw_heap *heap)
{
    rw_buffer *buffer = rw_heap_obtain(heap, sizeof *buffer);
    if (!buffer)
        return NULL;
    *buffer = (rw_buffer){.heap = heap, .next = heap->buffers};
    if (!rw_list_create(&buffer->remembered, &heap->allocator)) {
        free_buffer(buffer);
        return NULL;
    }
    buffer->mutator.young_start = heap->nursery.base;
    /* The extra word takes in the address of an empty object at the very end. */
    buffer->mutator.young_size = heap->nursery.end - heap->nursery.base + sizeof(rw_word);
    heap->buffers = buffer;
    return buffer;
}

rw_status rw_mutator_create(rw_heap *heap, rw_mutator **mutator, rw_error *error)
{
    rw_heap_lock(heap);
    rw_buffer *buffer = heap->buffers;
    while (buffer && !buffer->is_spare)
        buffer = buffer->next;
    if (!buffer)
        buffer = add_buffer(heap);
    if (buffer) {
        buffer->is_spare = false;
        *mutator = &buffer->mutator;
    }
    rw_heap_unlock(heap);
    return buffer ? RW_OK : rw_heap_refused(error, "a mutator");
}

/* The next collection needs the remembered list, and moving that elsewhere could fail. */
void rw_mutator_destroy(rw_mutator *mutator)
{
    if (!mutator)
        return;
    rw_buffer *buffer = (rw_buffer *)mutator;
    rw_heap *heap = buffer->heap;
    rw_heap_lock(heap);
    rw_buffer_retire(buffer);
    buffer->is_spare = true;
    rw_heap_unlock(heap);
}

void rw_buffers_retire(rw_heap *heap)
{
    for (rw_buffer *buffer = heap->buffers; buffer; buffer = buffer->next)
        rw_buffer_retire(buffer);
}

void rw_buffers_destroy(rw_heap *heap)
{
    while (heap->buffers) {
        rw_buffer *buffer = heap->buffers;
        heap->buffers = buffer->next;
        free_buffer(buffer);
    }
}

void rw_buffers_count(const rw_heap *heap, rw_heap_stats *stats)
{
    for (const rw_buffer *buffer = heap->buffers; buffer; buffer = buffer->next) {
        stats->bytes_committed += rw_list_bytes(&buffer->remembered);
        /* Another thread's cursor moves without the lock. */
        if (!pthread_equal(buffer->user, pthread_self()))
            continue;
        size_t unused = buffer->mutator.limit - buffer->mutator.cursor;
        stats->bytes_used -= unused;
        stats->bytes_allocated -= unused;
    }
}
