/* The slow path of allocation: first under the lock, and failing that with the world stopped. */
#include "gc/heap.h"

#include <string.h>

/* Small enough to be in the cache still when objects are written over its zeros. */
enum { BUFFER_SIZE = RW_MAX_SMALL_OBJECT, FIRST_BUFFER_SIZE = 256 };

typedef struct request {
    rw_buffer *buffer;
    rw_word header;
    size_t size;
    bool was_refused;
    rw_word *tenured; /* the object, unless it is to come from the buffer */
} request;

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool refill(rw_heap *heap, rw_buffer *buffer, size_t size)
{
    rw_space *nursery = &heap->nursery;
    rw_word *memory = rw_space_find_room(nursery, size);
    if (!memory)
        return false;
    /* Under stress nothing is left over, so that the next allocation comes here too. */
    if (!heap->options.stress) {
        size_t room = least((uintptr_t)rw_space_limit(nursery, memory) - (uintptr_t)memory,
                            (heap->options.limit - rw_heap_used(heap)) & ~(sizeof(rw_word) - 1));
        /* Buffers start small and double, since a collection wastes the zeroing of what is left. */
        size = least(room, least(size + FIRST_BUFFER_SIZE + nursery->used, BUFFER_SIZE));
        if (!rw_space_commit(nursery, (uintptr_t)memory + size - nursery->start))
            return false;
    }
    rw_space_extend(nursery, memory, size);
    rw_note_header(nursery, memory);
    heap->stats.bytes_allocated += size;
    buffer->mutator.cursor = (uintptr_t)memory;
    buffer->mutator.limit = (uintptr_t)memory + size;
    buffer->user = pthread_self();
    return true;
}

static rw_word *allocate_old(rw_heap *heap, const request *wanted)
{
    rw_word *object = rw_space_find_room(&heap->old, wanted->size);
    if (!object)
        return NULL;
    rw_space_extend(&heap->old, object, wanted->size);
    heap->stats.bytes_allocated += wanted->size;
    memset(object, 0, wanted->size);
    *object = wanted->header;
    return object;
}

/* Under stress, the allocator's memory could not be made unreadable when an object leaves it. */
static bool is_for_the_allocator(const rw_heap *heap, const request *wanted)
{
    return wanted->size > RW_MAX_SMALL_OBJECT && !heap->options.stress;
}

static bool grant(rw_heap *heap, request *wanted)
{
    /* If pinned objects leave no gap for it in the nursery, a small object is born old. */
    if (wanted->size <= RW_MAX_SMALL_OBJECT && refill(heap, wanted->buffer, wanted->size))
        return true;
    wanted->tenured = is_for_the_allocator(heap, wanted) ? rw_large_allocate(heap, wanted->header)
                                                         : allocate_old(heap, wanted);
    /* Stores into a new object come without the barrier. */
    if (wanted->tenured)
        rw_remember_whole(heap, &wanted->buffer->remembered, wanted->tenured);
    return wanted->tenured;
}

/* Granting before the world resumes keeps other threads from taking the room. */
static rw_status collect_and_grant(rw_heap *heap, void *context, rw_error *error)
{
    request *wanted = context;
    rw_status status = RW_OK;
    if (!wanted->was_refused) {
        status = rw_make_room(heap, wanted->size, error);
        if (status != RW_OK || grant(heap, wanted))
            return status;
    }
    /* Dead objects may be holding what is lacking. */
    status = rw_collect_fully_for(heap, wanted->size, error);
    if (status != RW_OK || grant(heap, wanted))
        return status;
    if (!is_for_the_allocator(heap, wanted))
        return rw_space_has_room(&heap->old, wanted->size)
                   ? rw_heap_refused(error, "the heap to grow")
                   : rw_heap_fragmented(error, "a new object");
    return rw_fail(error, RW_ERR_MEMORY,
                   "the allocator refused an object of %zu bytes, even after a full collection; "
                   "free some memory and try again",
                   wanted->size);
}

static bool is_defined(const rw_heap *heap, const rw_class *of)
{
    if (of->id >= heap->shape_count)
        return false;
    const rw_class *own = &heap->model.shapes[of->id].of;
    return of->size == own->size && of->element_size == own->element_size;
}

static rw_status check_request(const rw_heap *heap, const rw_class *of, size_t size,
                               rw_error *error)
{
    if (!is_defined(heap, of))
        return rw_fail(error, RW_ERR_USAGE,
                       "class %u is not this heap's; use what rw_heap_define gave for it", of->id);
    if (size > heap->options.limit)
        return rw_fail(error, RW_ERR_HEAP_FULL,
                       "an object of %zu bytes exceeds the heap's limit of %zu; raise the limit",
                       size, heap->options.limit);
    return rw_check_not_collecting(heap, error);
}

static rw_status serve(request *wanted, const rw_class *of, rw_error *error)
{
    rw_heap *heap = wanted->buffer->heap;
    bool is_granted = false;
    rw_heap_lock(heap);
    rw_status status = check_request(heap, of, wanted->size, error);
    if (wanted->size <= RW_MAX_SMALL_OBJECT)
        rw_buffer_retire(wanted->buffer);
    if (status == RW_OK && !rw_must_collect(heap, wanted->size)) {
        is_granted = grant(heap, wanted);
        wanted->was_refused = !is_granted;
    }
    rw_heap_unlock(heap);
    if (status != RW_OK || is_granted)
        return status;
    return rw_with_world_stopped(heap, collect_and_grant, wanted, error);
}

void *rw_allocate_slow(rw_mutator *mutator, const rw_class *of, uint32_t length, rw_error *error)
{
    request wanted = {.buffer = (rw_buffer *)mutator,
                      .header = rw_object_header(of, length),
                      .size = rw_object_size(of, length)};
    if (wanted.size > mutator->limit - mutator->cursor) {
        if (serve(&wanted, of, error) != RW_OK)
            return NULL;
        if (wanted.tenured)
            return wanted.tenured + 1;
        /* This needs no lock: a collection waits for this thread's next safepoint. */
        memset((void *)mutator->cursor, 0, mutator->limit - mutator->cursor);
    }
    rw_word *header = (rw_word *)mutator->cursor;
    mutator->cursor += wanted.size;
    *header = wanted.header;
    return header + 1;
}
