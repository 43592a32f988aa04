/* Logs of the slots that settling will need, so that settling need not walk the stack again.
 *
 * A scan may not allocate, so its logs take chunks from a pool that the runtime keeps. A log that
 * finds the pool empty becomes incomplete, and settling then walks its stack after all. The pool
 * grows when the world next resumes. */
#pragma once

#include <rootwalk/allocator.h>
#include <rootwalk/slot.h>
#include <stdatomic.h>

/* A chunk holds an even number of slots, so that a derived pointer and its base are never split. */
enum { RW_CHUNK_SLOTS = 14, RW_FIRST_CHUNKS = 256 };

typedef struct rw_log_chunk {
    struct rw_log_chunk *older;
    uint32_t count;
    rw_type type;
    rw_slot slots[RW_CHUNK_SLOTS];
} rw_log_chunk;

/* Any thread may take the next chunk. Chunks are not returned singly: the whole pool becomes free
 * again when the last log that holds any is cleared. */
typedef struct rw_log_pool {
    _Atomic(uint64_t) state; /* how many logs hold chunks, and how many chunks have been taken */
    atomic_bool was_short;
    rw_log_chunk *chunks;
    size_t capacity;
    rw_log_chunk first[RW_FIRST_CHUNKS];
} rw_log_pool;

/* Zeros make an empty log. */
typedef struct rw_scan_log {
    rw_log_chunk *newest;
    bool is_incomplete;
} rw_scan_log;

void rw_log_pool_start(rw_log_pool *pool);
/* Grows the pool, if it has run short, no log holds a chunk, and the allocator gives the memory.
 * Any thread may call this. */
void rw_log_pool_grow(rw_log_pool *pool, const rw_allocator *allocator);
void rw_log_pool_free(rw_log_pool *pool, const rw_allocator *allocator);

/* The slow path of rw_log_open. */
rw_log_chunk *rw_log_extend(rw_scan_log *log, rw_log_pool *pool, rw_type type);

/* Returns a chunk of the log that has this type and is not full, or NULL if the pool has run
 * out. */
static inline rw_log_chunk *rw_log_open(rw_scan_log *log, rw_log_pool *pool, rw_type type)
{
    rw_log_chunk *chunk = log->newest;
    bool has_room = chunk && chunk->count < RW_CHUNK_SLOTS && chunk->type == type;
    return has_room ? chunk : rw_log_extend(log, pool, type);
}

void rw_log_add(rw_scan_log *log, rw_log_pool *pool, rw_type type, const rw_slot *slots,
                size_t count);

/* Empties the log, without reading its slots, which may be gone. */
void rw_log_clear(rw_scan_log *log, rw_log_pool *pool);
