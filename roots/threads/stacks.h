/* A stack's life: it is made, runs on one thread after another, and is abandoned or destroyed.
 *
 * A stack's rw_fiber_state goes by these steps. A thread's own stack is always ACTIVE.
 *
 *     PARKED  --resumed, or taken to be moved-->  ACTIVE  --returns, or is abandoned-->  FINISHED
 *             <--yields, or has been moved------
 *
 * Invariant: only an ACTIVE stack has a thread, a resumer or a resumee. A PARKED one has an exit
 * record as its newest, and a FINISHED one has no records. Whoever makes a fiber ACTIVE, by an
 * atomic exchange, is the only one who may change it until it is PARKED or FINISHED again. */
#pragma once

#include "roots/scan/state.h"
#include "roots/threads/self.h"

/* A stack as it is allocated: the shared part, what switching needs, and the scan's part. */
typedef struct rw_switchable {
    rw_stack_state shared;
    rw_stack *resumee; /* the active fiber that this stack is waiting for, or NULL */
    atomic_bool is_adopted;
    void *tsan_fiber; /* ThreadSanitizer's, for a fiber */
    rw_stack_scan scan;
} rw_switchable;

static inline rw_switchable *rw_switchable_of(const rw_stack *stack)
{
    return (rw_switchable *)stack;
}

/* Makes a stack whose shared part begins as `initial`, and adds it to that one's runtime. */
rw_status rw_stack_insert(const rw_stack_state *initial, rw_stack **stack, rw_error *error);

/* Says on which thread the stack is active, and which stack waits for it. Either may be NULL. */
void rw_stack_run_on(rw_stack *stack, rw_thread_state *thread, rw_stack *resumer);

/* Ends a fiber's being ACTIVE: it is PARKED if it has records, and otherwise FINISHED. */
void rw_fiber_release(rw_stack *fiber);

/* Empties an active stack whose frames will never run again. A fiber has then finished. */
void rw_stack_abandon(rw_stack *stack);

/* Abandons the fibers that the stack is waiting for, which a longjmp or its thread's end has left.
 */
void rw_fibers_finish_above(rw_stack *stack);
