/* The index's memory. Readers take no lock, so a block that has been unlinked is only retired,
 * and is freed once no reader can still hold it.
 *
 * Readers count themselves in one of two counters, by the epoch. The epoch turns only when the
 * other counter is 0, so a block that has seen two turns has outlived every reader that began
 * before it was retired; and new readers never hold up the turn that they come before.
 *
 * All but rw_pool_enter and rw_pool_leave need the writers' lock. */
#ifndef STACKMAPS_POOL_H
#define STACKMAPS_POOL_H

#include <rootwalk/allocator.h>
#include <stdatomic.h>
#include <stdint.h>

/* Begins every block. `next` is the owner's until the block is retired. */
typedef struct rw_block {
    struct rw_block *next;
    size_t size;
} rw_block;

typedef struct rw_pool {
    rw_allocator allocator;
    size_t bytes;
    rw_block *retired[2]; /* those that have seen no turn, and one */
    atomic_uint epoch;
    atomic_size_t readers[2];
} rw_pool;

/* A zeroed block of `size` bytes, header included, or NULL. */
void *rw_pool_allocate(rw_pool *pool, size_t size);
/* For a block that no reader can hold. */
void rw_pool_free(rw_pool *pool, rw_block *block);
void rw_pool_retire(rw_pool *pool, rw_block *block);
/* Frees what it can without waiting: with no readers, everything retired. */
void rw_pool_reclaim(rw_pool *pool);

/* Returns what rw_pool_leave needs. Both are async-signal-safe. */
static inline atomic_size_t *rw_pool_enter(rw_pool *pool)
{
    atomic_size_t *readers = &pool->readers[atomic_load(&pool->epoch)];
    atomic_fetch_add(readers, 1);
    return readers;
}

static inline void rw_pool_leave(atomic_size_t *readers)
{
    atomic_fetch_sub_explicit(readers, 1, memory_order_release);
}

#endif
