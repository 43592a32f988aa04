/* Growable arrays. */
#pragma once

#include "base/alloc.h"

/* An array of fewer than 2^32 items. It stores neither their size nor its allocator, so every call
 * is given both. A zeroed vector is empty. */
typedef struct rw_vector {
    void *items;
    uint32_t count, capacity;
} rw_vector;

/* Adds `count` items, copied from `items` or else zeroed. Fails, changing nothing, for lack of
 * memory. */
bool rw_vector_append(rw_vector *vector, const rw_allocator *allocator, const void *items,
                      size_t count, size_t item_size);
/* Moves the items to an array of exactly `capacity`, which is at least their count. Fails, changing
 * nothing, for lack of memory or if `capacity` is 2^32 or more. */
bool rw_vector_set_capacity(rw_vector *vector, const rw_allocator *allocator, size_t capacity,
                            size_t item_size);
void rw_vector_free(rw_vector *vector, const rw_allocator *allocator, size_t item_size);

void rw_vector_sort(rw_vector *vector, size_t item_size,
                    int (*compare)(const void *, const void *));
