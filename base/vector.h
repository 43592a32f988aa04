/* Growable arrays. */
#pragma once

#include "base/alloc.h"

#include <string.h>

/* An array of fewer than 2^32 items. It stores neither their size nor its allocator, so every call
 * is given both. A zeroed vector is empty. */
typedef struct rw_vector {
    void *items;
    uint32_t count, capacity;
} rw_vector;

/* Moves the items to an array of exactly `capacity`, which is at least their count. Fails, changing
 * nothing, for lack of memory or if `capacity` is 2^32 or more. */
bool rw_vector_set_capacity(rw_vector *vector, const rw_allocator *allocator, size_t capacity,
                            size_t item_size);
/* Makes the capacity at least `needed`, and at least twice what it was. Fails as above. */
bool rw_vector_grow(rw_vector *vector, const rw_allocator *allocator, size_t needed,
                    size_t item_size);

static inline void rw_vector_free(rw_vector *vector, const rw_allocator *allocator,
                                  size_t item_size)
{
    if (vector->items)
        allocator->release(allocator->context, vector->items, vector->capacity * item_size);
    *vector = (rw_vector){0};
}

/* Makes room for `count` more items. Fails, changing nothing, for lack of memory. */
static inline bool rw_vector_reserve(rw_vector *vector, const rw_allocator *allocator, size_t count,
                                     size_t item_size)
{
    size_t needed = vector->count + count;
    return __builtin_expect(needed <= vector->capacity, true) ||
           rw_vector_grow(vector, allocator, needed, item_size);
}

/* Adds `count` items, which is not 0, and returns the first for the caller to set. Returns NULL,
 * changing nothing, for lack of memory. */
static inline void *rw_vector_extend(rw_vector *vector, const rw_allocator *allocator, size_t count,
                                     size_t item_size)
{
    if (!rw_vector_reserve(vector, allocator, count, item_size))
        return NULL;
    void *added = (char *)vector->items + vector->count * item_size;
    vector->count += (uint32_t)count;
    return added;
}

/* Adds `count` items, copied from `items` or else zeroed. Fails, changing nothing, for lack of
 * memory. */
static inline bool rw_vector_append(rw_vector *vector, const rw_allocator *allocator,
                                    const void *items, size_t count, size_t item_size)
{
    if (count == 0)
        return true;
    void *added = rw_vector_extend(vector, allocator, count, item_size);
    if (added && items)
        memcpy(added, items, count * item_size);
    else if (added)
        memset(added, 0, count * item_size);
    return added != NULL;
}

/* As qsort, but quick if the items are in order already. */
void rw_vector_sort(rw_vector *vector, size_t item_size,
                    int (*compare)(const void *, const void *));
