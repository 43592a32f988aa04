/* Allocation helpers for the library's own structures. */
#ifndef STACKMAPS_MEMORY_H
#define STACKMAPS_MEMORY_H

#include <rootwalk/allocator.h>
#include <stdbool.h>
#include <stdint.h>

/* A copy of `*allocator`, or malloc and free if it is NULL. */
rw_allocator rw_allocator_or_default(const rw_allocator *allocator);

/* Zeroed memory, or NULL. */
void *rw_zeroed(const rw_allocator *allocator, size_t size);
/* Accepts NULL. */
void rw_release(const rw_allocator *allocator, void *memory, size_t size);

/* A growing array of fewer than 2^32 items of one size, which every call is told. Zeros make an
 * empty one. */
typedef struct rw_vector {
    void *items;
    uint32_t count, capacity;
} rw_vector;

/* Adds `count` items, copied from `items` or else zeroed. Fails, changing nothing, for lack of
 * memory. */
bool rw_vector_append(rw_vector *vector, const rw_allocator *allocator, const void *items,
                      size_t count, size_t item_size);
void rw_vector_free(rw_vector *vector, const rw_allocator *allocator, size_t item_size);

#define RW_HASH_SEED UINT64_C(0xcbf29ce484222325)

/* Continues `hash` over more bytes, by 64-bit FNV-1a. Stored maps depend on it. */
uint64_t rw_hash(uint64_t hash, const void *bytes, size_t size);

#endif
