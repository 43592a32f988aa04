#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

static void *malloc_hook(void *context, size_t size)
{
    (void)context;
    return malloc(size);
}

static void free_hook(void *context, void *memory, size_t size)
{
    (void)context;
    (void)size;
    free(memory);
}

rw_allocator rw_allocator_or_default(const rw_allocator *allocator)
{
    return allocator ? *allocator : (rw_allocator){malloc_hook, free_hook, NULL};
}

void *rw_zeroed(const rw_allocator *allocator, size_t size)
{
    void *memory = allocator->allocate(allocator->context, size);
    return memory ? memset(memory, 0, size) : NULL;
}

void rw_release(const rw_allocator *allocator, void *memory, size_t size)
{
    if (memory)
        allocator->release(allocator->context, memory, size);
}

static bool reserve(rw_vector *vector, const rw_allocator *allocator, size_t count,
                    size_t item_size)
{
    if (count <= vector->capacity)
        return true;
    size_t capacity = 2 * (size_t)vector->capacity + 4;
    if (capacity < count)
        capacity = count;
    void *items = capacity <= UINT32_MAX
                      ? allocator->allocate(allocator->context, capacity * item_size)
                      : NULL;
    if (!items)
        return false;
    if (vector->items)
        memcpy(items, vector->items, vector->count * item_size);
    rw_release(allocator, vector->items, vector->capacity * item_size);
    vector->items = items;
    vector->capacity = (uint32_t)capacity;
    return true;
}

bool rw_vector_append(rw_vector *vector, const rw_allocator *allocator, const void *items,
                      size_t count, size_t item_size)
{
    if (count == 0)
        return true;
    if (!reserve(vector, allocator, vector->count + count, item_size))
        return false;
    char *end = (char *)vector->items + vector->count * item_size;
    if (items)
        memcpy(end, items, count * item_size);
    else
        memset(end, 0, count * item_size);
    vector->count += (uint32_t)count;
    return true;
}

void rw_vector_free(rw_vector *vector, const rw_allocator *allocator, size_t item_size)
{
    rw_release(allocator, vector->items, vector->capacity * item_size);
    *vector = (rw_vector){0};
}

uint64_t rw_hash(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return hash;
}
