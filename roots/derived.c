#include "roots/derived.h"

#include "roots/frame_roots.h"
#include "roots/runtime.h"

/* A pool's state counts the chunks taken in its low half, and their holders in its high half. While
 * the pool grows, it looks as if more had been taken than it can ever have. */
#define HOLDER (UINT64_C(1) << 32)
#define GROWING (UINT64_C(1) << 31)

enum { MOST_CHUNKS = 128 * RW_FIRST_CHUNKS, GROWTH = 4 };

void rw_derived_pool_start(rw_derived_pool *pool)
{
    pool->chunks = pool->first;
    pool->capacity = RW_FIRST_CHUNKS;
}

void rw_derived_pool_free(rw_derived_pool *pool, const rw_allocator *allocator)
{
    if (pool->chunks != pool->first)
        rw_release(allocator, pool->chunks, pool->capacity * sizeof *pool->chunks);
}

void rw_derived_pool_grow(rw_derived_pool *pool, const rw_allocator *allocator)
{
    if (!atomic_load_explicit(&pool->was_short, memory_order_relaxed) ||
        !atomic_compare_exchange_strong(&pool->state, &(uint64_t){0}, GROWING))
        return;
    size_t capacity = pool->capacity * GROWTH < MOST_CHUNKS ? pool->capacity * GROWTH : MOST_CHUNKS;
    rw_derived_chunk *chunks =
        capacity > pool->capacity
            ? allocator->allocate(allocator->context, capacity * sizeof *chunks)
            : NULL;
    if (chunks) {
        rw_derived_pool_free(pool, allocator);
        pool->chunks = chunks;
        pool->capacity = capacity;
    }
    pool->was_short = false;
    atomic_fetch_sub(&pool->state, GROWING);
}

/* A stack is a holder from its first request until it is settled, even if it gets nothing. */
rw_derived_chunk *rw_derived_extend(rw_unsettled *unsettled, rw_derived_pool *pool)
{
    if (unsettled->lacks_some)
        return NULL;
    uint64_t index = atomic_fetch_add(&pool->state, unsettled->newest ? 1 : HOLDER + 1) % HOLDER;
    if (index >= GROWING || index >= pool->capacity) {
        unsettled->lacks_some = true;
        pool->was_short = true;
        return NULL;
    }
    rw_derived_chunk *chunk = &pool->chunks[index];
    chunk->older = unsettled->newest;
    chunk->count = 0;
    return unsettled->newest = chunk;
}

void rw_derived_forget(rw_unsettled *unsettled, rw_derived_pool *pool)
{
    if (!unsettled->count)
        return;
    *unsettled = (rw_unsettled){0};
    uint64_t state = atomic_load(&pool->state);
    while (!atomic_compare_exchange_weak(&pool->state, &state,
                                         state < 2 * HOLDER ? state & GROWING : state - HOLDER))
        continue;
}

static void settle_listed(const rw_derived_chunk *chunk, const rw_format *format)
{
    enum { TYPE_BITS = 3 };
    for (; chunk; chunk = chunk->older) {
        for (const rw_derived_pair *at = chunk->pairs; at < chunk->pairs + chunk->count; at++)
            *at->derived += rw_slot_load(format, (rw_type)(at->base & TYPE_BITS),
                                         (rw_slot){(rw_word *)(at->base & ~(uintptr_t)TYPE_BITS)});
    }
}

typedef struct settler {
    rw_root_sink sink;
    const rw_format *format;
    size_t to_pass, left;
} settler;

static void add_base(rw_root_sink *sink, rw_word *derived, rw_slot base, rw_type base_type)
{
    settler *settle = (settler *)sink;
    if (settle->to_pass) {
        settle->to_pass--;
    } else if (settle->left) {
        *derived += rw_slot_load(settle->format, base_type, base);
        settle->left--;
    }
}

/* It stops at the last of them, so it never comes to a frame at which the scan failed. */
__attribute__((noinline)) static void settle_by_walking(const rw_stack_state *state)
{
    settler settle = {{.derived = add_base},
                      &state->runtime->format,
                      state->unsettled.passed_over,
                      state->unsettled.count};
    rw_frame_iter iter;
    rw_frame_batch batch;
    rw_iter_start(&iter, &state->stack);
    rw_frame_batch_start(&batch, &state->stack);
    iter.skips_interpreters = true;
    atomic_size_t *reading = rw_pool_enter(&state->runtime->index.pool);
    while (settle.left && rw_iter_next(&iter, &batch, NULL))
        if (iter.kind == RW_FRAME_COMPILED && batch.frames.summary.derived_count)
            rw_frames_derived(&iter.run, &batch.frames, &settle.sink);
    rw_pool_leave(reading);
}

void rw_derived_settle(rw_stack *stack)
{
    rw_stack_state *state = rw_state_of(stack);
    if (state->unsettled.lacks_some)
        settle_by_walking(state);
    else
        settle_listed(state->unsettled.newest, &state->runtime->format);
    rw_derived_forget(&state->unsettled, &state->runtime->derived);
}
