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
    if (vector->items) {
        memcpy(items, vector->items, vector->count * item_size);
        rw_release(allocator, vector->items, vector->capacity * item_size);
    }
    vector->items = items;
    vector->capacity = (uint32_t)capacity;
    return true;
}

bool rw_vector_grow(rw_vector *vector, const rw_allocator *allocator, size_t needed,
                    size_t item_size)
{
    size_t doubled = 2 * (size_t)vector->capacity + 4;
    return rw_vector_set_capacity(vector, allocator, needed > doubled ? needed : doubled,
                                  item_size);
}

void rw_vector_sort(rw_vector *vector, size_t item_size, int (*compare)(const void *, const void *))
{
    const char *item = vector->items;
    for (uint32_t i = 1; i < vector->count; i++, item += item_size) {
        if (compare(item, item + item_size) > 0) {
            qsort(vector->items, vector->count, item_size, compare);
            return;
        }
    }
}
