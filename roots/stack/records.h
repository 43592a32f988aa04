/* The chain of a stack's records, and the checks on it. */
#pragma once

#include <rootwalk/conservative.h>
#include <rootwalk/interpreter.h>
#include <rootwalk/scope.h>

typedef struct rw_conservative_record {
    rw_record record;
    uintptr_t end; /* the frames lie below this, down to the next entry record */
} rw_conservative_record;

/* Whether a record of this kind is an rw_exit_record. */
static inline bool rw_is_exit(rw_frame_kind kind)
{
    return kind == RW_FRAME_EXIT || kind == RW_FRAME_RESOLVE || kind == RW_FRAME_POLL;
}

/* A place in the chain. */
typedef struct rw_chain {
    rw_record *record, *newer;
    rw_record *entry;    /* the newer record at which the C frames around `record` end */
    rw_record *landmark; /* a newer record, which a chain that loops comes back to */
    size_t length;
} rw_chain;

/* The record that rw_chain_next will come to, which this does not read. A chain begins as zeros. */
static inline rw_record *rw_chain_peek(const rw_chain *chain, const rw_stack *stack)
{
    return chain->length == 0 ? stack->top : chain->record ? chain->record->older : NULL;
}

/* Moves to the next record, and returns it; or NULL at the bottom. */
static inline rw_record *rw_chain_next(rw_chain *chain, const rw_stack *stack)
{
    rw_record *newer = chain->record;
    chain->record = rw_chain_peek(chain, stack);
    if (newer && (newer->kind == RW_FRAME_ENTRY || newer->kind == RW_FRAME_CONSERVATIVE))
        chain->entry = newer;
    /* Brent's method of finding a cycle. */
    if ((chain->length & (chain->length - 1)) == 0)
        chain->landmark = newer;
    chain->newer = newer;
    chain->length++;
    return chain->record;
}

/* Whether the chain's record cannot be one, so that nothing more of it may be read. */
static inline bool rw_chain_is_damaged(const rw_chain *chain)
{
    return (uint32_t)chain->record->kind >= RW_FRAME_COMPILED || chain->record == chain->landmark;
}

/* Whether the chain is at an entry record whose run has left through no stub. */
static inline bool rw_chain_lacks_exit(const rw_chain *chain)
{
    return chain->record->kind == RW_FRAME_ENTRY &&
           !(chain->newer && rw_is_exit(chain->newer->kind));
}

/* Fails unless all the roots of the chain's record can be found. */
rw_status rw_chain_check(const rw_chain *chain, rw_error *error);

/* The words that the frames of the chain's conservative record can hold. */
rw_span rw_conservative_span(const rw_chain *chain);
