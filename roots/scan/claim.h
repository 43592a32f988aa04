/* Claims, by which the workers of a collection share out its stacks.
 *
 * Each stack can be claimed once in a *round*, and rw_settle ends the round. A collector that calls
 * only rw_settle_stack would find its stacks still taken in its next collection, and skip them. So
 * once a claimed stack has been settled, these signs of a new collection end the round too:
 *
 *   - the world resumes;
 *   - the global roots, or a stack that is neither owned nor claimed, are scanned for a second
 * time;
 *   - a settled stack that is not owned is claimed again. That is no sign if its claimant settled
 * it and another thread asks, since that may be a worker that has only now come to it.
 *
 * For rw_scan, a stack counts as claimed until rw_settle, in whichever round that was. */
#pragma once

#include <rootwalk/stack.h>
#include <stdatomic.h>

/* A stack's. Zeros make none, since collections and rounds are counted from 1. */
typedef struct rw_claim {
    _Atomic(uint64_t) collection, round, settled_in;
    atomic_uintptr_t claimant; /* its rw_os_thread; 0 once another thread has settled it */
} rw_claim;

/* A runtime's present round, and the latest in which each of these things happened. */
typedef struct rw_rounds {
    _Atomic(uint64_t) now;
    _Atomic(uint64_t) claim_settled, globals_scanned, settled_refused;
} rw_rounds;

/* Fails if this is a new collection, and it may have skipped stacks already. */
rw_status rw_rounds_note_globals(rw_rounds *rounds, rw_error *error);

/* Ends the round if a claimed stack has been settled in it. */
void rw_rounds_end_if_settled(rw_rounds *rounds);
