/* Claims, by which the workers of a collection share out its stacks.
 *
 * rw_settle ends every claim. A collector that only ever calls rw_settle_stack must not find the
 * stacks still taken in its next collection, so settling a stack *releases* its claim. But a worker
 * may settle each stack as it goes, while others have yet to come to it. Such a release holds only
 * for that worker, until the world has resumed. */
#ifndef ROOTS_CLAIM_H
#define ROOTS_CLAIM_H

#include <rootwalk/stack.h>
#include <stdatomic.h>

/* Zeros make none. Collections are counted from 1. */
typedef struct rw_claim {
    _Atomic(uint64_t) made_in, released_in;   /* a collection's number */
    _Atomic(const struct rw_self *) claimant; /* NULL once it is released for all */
    _Atomic(uint64_t) stops_before;           /* how many had ended when it was released */
} rw_claim;

void rw_claim_release(rw_stack *stack);

#endif
