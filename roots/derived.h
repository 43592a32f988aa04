/* Derived pointers between a scan and settling. A scan replaces each by its distance from its base,
 * and settling adds the base back, wherever that has moved to.
 *
 * The scan lists the pairs, so that settling need not walk. It may not allocate, so the lists come
 * from a pool that the runtime keeps. A stack that finds the pool empty is walked again instead,
 * and the pool grows when the world next resumes. */
#ifndef ROOTS_DERIVED_H
#define ROOTS_DERIVED_H

#include <rootwalk/stack.h>
#include <stdatomic.h>

typedef struct rw_derived_pair {
    rw_word *derived;
    uintptr_t base; /* its slot's address, plus the ordinary type that it is read as */
} rw_derived_pair;

enum { RW_CHUNK_PAIRS = 7, RW_FIRST_CHUNKS = 256 };

typedef struct rw_derived_chunk {
    struct rw_derived_chunk *older;
    size_t count;
    rw_derived_pair pairs[RW_CHUNK_PAIRS];
} rw_derived_chunk;

/* Chunks are taken in order, by any thread, and all come back once no stack holds any. */
typedef struct rw_derived_pool {
    _Atomic(uint64_t) state; /* how many stacks hold chunks, and how many chunks have been taken */
    atomic_bool was_short;
    rw_derived_chunk *chunks;
    size_t capacity;
    rw_derived_chunk first[RW_FIRST_CHUNKS];
} rw_derived_pool;

/* A stack's derived pointers that hold distances: `count` of them in the order of a walk, after
 * the first `passed_over`. Zeros make none. */
typedef struct rw_unsettled {
    size_t count, passed_over;
    rw_derived_chunk *newest;
    bool lacks_some; /* the chunks do not have them all */
} rw_unsettled;

void rw_derived_pool_start(rw_derived_pool *pool);
/* For any thread. It does nothing unless the pool was short and is idle, or if memory is refused.
 */
void rw_derived_pool_grow(rw_derived_pool *pool, const rw_allocator *allocator);
void rw_derived_pool_free(rw_derived_pool *pool, const rw_allocator *allocator);

/* The slow path of rw_derived_list. Returns an empty chunk, or NULL. */
rw_derived_chunk *rw_derived_extend(rw_unsettled *unsettled, rw_derived_pool *pool);

static inline void rw_derived_list(rw_unsettled *unsettled, rw_derived_pool *pool, rw_word *derived,
                                   rw_slot base, rw_type base_type)
{
    rw_derived_chunk *chunk = unsettled->newest;
    if (!chunk || chunk->count == RW_CHUNK_PAIRS)
        chunk = rw_derived_extend(unsettled, pool);
    if (chunk)
        chunk->pairs[chunk->count++] = (rw_derived_pair){
            derived, (uintptr_t)base.word + (base_type <= RW_NARROW ? base_type : RW_REF)};
}

/* Gives the stack's derived pointers their bases back. */
void rw_derived_settle(rw_stack *stack);
/* For a stack that is being destroyed, whose frames may be gone. */
void rw_derived_forget(rw_unsettled *unsettled, rw_derived_pool *pool);

#endif
