/* Epoch-based reclamation: memory that readers use without a lock, while a writer replaces it.
 *
 * The writer unlinks a block and *retires* it. The block is freed later, once every reader that
 * might have found it has left.
 *
 * A reader counts itself in one of two counters, chosen by the current epoch, which is 0 or 1. The
 * epoch turns only when the other counter is 0. So after two turns, every reader that began before
 * a block was retired has left; and a stream of new readers cannot hold up the next turn.
 *
 * All but rw_epoch_enter and rw_epoch_leave need the lock that serialises the writers. */
#pragma once

#include <rootwalk/allocator.h>
#include <stdatomic.h>
#include <stdint.h>

/* Begins every block. `next` is the owner's until the block is retired. */
typedef struct rw_block {
    struct rw_block *next;
    size_t size;
} rw_block;

struct rw_epoch_pool;

/* Work that must wait for the readers as a retired block does, such as unmapping a file. */
typedef struct rw_cleanup {
    struct rw_cleanup *next;
    void (*run)(struct rw_epoch_pool *pool, struct rw_cleanup *cleanup);
} rw_cleanup;

typedef struct rw_epoch_pool {
    rw_allocator allocator;
    size_t bytes;            /* in all blocks that have not been freed */
    rw_block *retired[2];    /* the blocks retired since the last turn, and in the epoch before */
    rw_cleanup *deferred[2]; /* likewise */
    atomic_uint epoch;
    atomic_size_t readers[2];
} rw_epoch_pool;

/* A zeroed block of `size` bytes, header included, or NULL. */
void *rw_epoch_allocate(rw_epoch_pool *pool, size_t size);
/* For a block that no reader can hold. */
void rw_epoch_free(rw_epoch_pool *pool, rw_block *block);
void rw_epoch_retire(rw_epoch_pool *pool, rw_block *block);
/* Runs the clean-up when a block that was retired now would be freed. */
void rw_epoch_defer(rw_epoch_pool *pool, rw_cleanup *cleanup);
/* Frees what it can without waiting: with no readers, everything retired. */
void rw_epoch_reclaim(rw_epoch_pool *pool);

/* Makes the caller a reader, until it gives the result to rw_epoch_leave. Both functions are
 * async-signal-safe. */
static inline atomic_size_t *rw_epoch_enter(rw_epoch_pool *pool)
{
    atomic_size_t *readers = &pool->readers[atomic_load(&pool->epoch)];
    atomic_fetch_add(readers, 1);
    return readers;
}

static inline void rw_epoch_leave(atomic_size_t *readers)
{
    atomic_fetch_sub_explicit(readers, 1, memory_order_release);
}
