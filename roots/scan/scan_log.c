/* The scan's logs, and the lock-free pool of their chunks. */
#include "roots/scan/scan_log.h"

#include "base/alloc.h"

/* The low half of a pool's `state` counts the chunks that have been taken, and the high half counts
 * the logs that hold them. While the pool grows, GROWING makes the low half exceed any capacity, so
 * that no chunk can be taken. */
#define HOLDER (UINT64_C(1) << 32)
#define GROWING (UINT64_C(1) << 31)

enum { MOST_CHUNKS = 128 * RW_FIRST_CHUNKS, GROWTH = 4 };

void rw_log_pool_start(rw_log_pool *pool)
{
    pool->chunks = pool->first;
    pool->capacity = RW_FIRST_CHUNKS;
}

void rw_log_pool_free(rw_log_pool *pool, const rw_allocator *allocator)
{
    if (pool->chunks != pool->first)
        rw_release(allocator, pool->chunks, pool->capacity * sizeof *pool->chunks);
}

void rw_log_pool_grow(rw_log_pool *pool, const rw_allocator *allocator)
{
    if (!atomic_load_explicit(&pool->was_short, memory_order_relaxed) ||
        !atomic_compare_exchange_strong(&pool->state, &(uint64_t){0}, GROWING))
        return;
    size_t capacity = pool->capacity * GROWTH < MOST_CHUNKS ? pool->capacity * GROWTH : MOST_CHUNKS;
    rw_log_chunk *chunks = capacity > pool->capacity
                               ? allocator->allocate(allocator->context, capacity * sizeof *chunks)
                               : NULL;
    if (chunks) {
        rw_log_pool_free(pool, allocator);
        pool->chunks = chunks;
        pool->capacity = capacity;
    }
    pool->was_short = false;
    atomic_fetch_sub(&pool->state, GROWING);
}

/* A log counts as a holder from its first request until it is cleared, even if it gets no chunk. */
rw_log_chunk *rw_log_extend(rw_scan_log *log, rw_log_pool *pool, rw_type type)
{
    if (log->is_incomplete)
        return NULL;
    uint64_t index = atomic_fetch_add(&pool->state, log->newest ? 1 : HOLDER + 1) % HOLDER;
    if (index >= GROWING || index >= pool->capacity) {
        log->is_incomplete = true;
        pool->was_short = true;
        return NULL;
    }
    rw_log_chunk *chunk = &pool->chunks[index];
    chunk->older = log->newest;
    chunk->count = 0;
    chunk->type = type;
    return log->newest = chunk;
}

void rw_log_add(rw_scan_log *log, rw_log_pool *pool, rw_type type, const rw_slot *slots,
                size_t count)
{
    const rw_slot *end = slots + count;
    for (rw_log_chunk *chunk; slots < end && (chunk = rw_log_open(log, pool, type));) {
        uint32_t filled = chunk->count;
        while (slots < end && filled < RW_CHUNK_SLOTS)
            chunk->slots[filled++] = *slots++;
        chunk->count = filled;
    }
}

void rw_log_clear(rw_scan_log *log, rw_log_pool *pool)
{
    if (!log->newest && !log->is_incomplete)
        return;
    *log = (rw_scan_log){0};
    uint64_t state = atomic_load(&pool->state);
    while (!atomic_compare_exchange_weak(&pool->state, &state,
                                         state < 2 * HOLDER ? state & GROWING : state - HOLDER))
        continue;
}
