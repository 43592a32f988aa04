#include "base/vector.h"

#include <stdlib.h>
#include <string.h>

bool rw_vector_set_capacity(rw_vector *vector, const rw_allocator *allocator, size_t capacity,
                            size_t item_size)
{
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
    size_t needed = vector->count + count, doubled = 2 * (size_t)vector->capacity + 4;
    if (needed > vector->capacity &&
        !rw_vector_set_capacity(vector, allocator, needed > doubled ? needed : doubled, item_size))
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

void rw_vector_sort(rw_vector *vector, size_t item_size, int (*compare)(const void *, const void *))
{
    if (vector->count)
        qsort(vector->items, vector->count, item_size, compare);
}
