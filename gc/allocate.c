/* Mutators, their buffers, and the slow path of allocation. */
#include "gc/heap.h"

#include <string.h>

/* Small enough to be in the cache still when objects are written over its zeros. */
enum { BUFFER_SIZE = RW_MAX_SMALL_OBJECT };

static void retire(rw_heap *heap, rw_mutator *mutator)
{
    size_t unused = mutator->limit - mutator->cursor;
    heap->stats.bytes_allocated -= unused;
    /* Any other remainder stays as a gap, which is harmless: nothing walks the nursery. */
    if (mutator->limit == (uintptr_t)rw_space_top(&heap->nursery))
        heap->nursery.used -= unused;
    /* The extra word takes in the address of an empty object at the very end. */
    *mutator = (rw_mutator){.young_start = heap->nursery.start,
                            .young_size = heap->nursery.capacity + sizeof(rw_word)};
}

void rw_mutators_reset(rw_heap *heap)
{
    for (rw_buffer *buffer = heap->buffers; buffer; buffer = buffer->next)
        retire(heap, &buffer->mutator);
}

rw_status rw_mutator_create(rw_heap *heap, rw_mutator **mutator, rw_error *error)
{
    rw_buffer *buffer = rw_heap_obtain(heap, sizeof *buffer);
    if (!buffer)
        return rw_heap_refused(error, "a mutator");
    *buffer = (rw_buffer){.heap = heap, .next = heap->buffers};
    heap->buffers = buffer;
    retire(heap, &buffer->mutator);
    *mutator = &buffer->mutator;
    return RW_OK;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Zeroed bytes from the top of a space, or NULL. */
static rw_word *take(rw_heap *heap, rw_space *space, size_t size, rw_error *error)
{
    if (!rw_space_commit(space, space->used + size)) {
        rw_heap_refused(error, "the heap to grow");
        return NULL;
    }
    rw_word *memory = rw_space_top(space);
    space->used += size;
    heap->stats.bytes_allocated += size;
    return memset(memory, 0, size);
}

static bool refill(rw_heap *heap, rw_mutator *mutator, size_t needed, rw_error *error)
{
    size_t room = least(heap->nursery.capacity - heap->nursery.used,
                        (heap->options.limit - rw_heap_used(heap)) & ~(sizeof(rw_word) - 1));
    /* With nothing left over, the next allocation comes here too. */
    size_t size = heap->options.stress ? needed : least(room, BUFFER_SIZE);
    rw_word *memory = take(heap, &heap->nursery, size, error);
    if (!memory)
        return false;
    mutator->cursor = (uintptr_t)memory;
    mutator->limit = mutator->cursor + size;
    return true;
}

static rw_word *allocate_small(rw_heap *heap, rw_mutator *mutator, rw_word header, size_t size,
                               rw_error *error)
{
    if (size > mutator->limit - mutator->cursor) {
        retire(heap, mutator);
        if (rw_heap_make_room(heap, size, error) != RW_OK || !refill(heap, mutator, size, error))
            return NULL;
    }
    rw_word *object = (rw_word *)mutator->cursor;
    mutator->cursor += size;
    *object = header;
    return object;
}

static rw_word *allocate_large(rw_heap *heap, rw_word header, size_t size, rw_error *error)
{
    if (rw_heap_make_room(heap, size, error) != RW_OK)
        return NULL;
    /* The allocator's memory could not be made unreadable when the object leaves it. */
    if (heap->options.stress) {
        rw_word *object = take(heap, &heap->old, size, error);
        if (object)
            *object = header;
        return object;
    }
    rw_word *object = rw_large_allocate(heap, header);
    if (object)
        return object;
    /* Dead large objects may be holding what the allocator lacks. */
    if (rw_heap_collect(heap, RW_COLLECT_FULL, error) != RW_OK)
        return NULL;
    object = rw_large_allocate(heap, header);
    if (!object)
        rw_fail(error, RW_ERR_MEMORY,
                "the allocator refused an object of %zu bytes, even after a full collection; free "
                "some memory and try again",
                size);
    return object;
}

void *rw_allocate_slow(rw_mutator *mutator, const rw_class *of, uint32_t length, rw_error *error)
{
    rw_heap *heap = ((rw_buffer *)mutator)->heap;
    if (of->id >= heap->shape_count) {
        rw_fail(error, RW_ERR_USAGE, "this heap has no class %u; define it with rw_heap_define",
                of->id);
        return NULL;
    }
    rw_word header = rw_object_header(of, length);
    size_t size = rw_object_size(of, length);
    bool is_large = size > RW_MAX_SMALL_OBJECT;
    rw_word *object = is_large ? allocate_large(heap, header, size, error)
                               : allocate_small(heap, mutator, header, size, error);
    if (!object)
        return NULL;
    if (is_large)
        rw_remember_whole(heap, object);
    return object + 1;
}
