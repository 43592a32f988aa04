/* Changes to frames that a rewrite has prepared, but not yet committed. They are listed with their
 * stack, so that they follow a fiber that moves, and are dropped with frames that are unwound. */
#pragma once

#include "base/vector.h"
#include "roots/stack/state.h"

#include <rootwalk/rewrite.h>

/* What is to happen to the frame that `at` returns to. A change that marks the frame has a hold on
 * its barrier. One that moves it to code which has since been unregistered has an empty decision.
 */
typedef struct rw_frame_change {
    rw_return at;
    rw_decision decision;
    const rw_code *code; /* in which the decision's `pc` lies */
} rw_frame_change;

/* One rewrite's changes to one stack. */
typedef struct rw_pending {
    struct rw_pending *next;         /* of the same rewrite */
    RW_LINK(struct rw_pending) link; /* of the same stack */
    rw_stack *stack;                 /* NULL once all these frames are gone */
    rw_vector changes;               /* rw_frame_change, newest frame first */
    uint32_t gone;                   /* so many of the first were for frames that are gone */
} rw_pending;

static inline rw_frame_change *rw_pending_at(const rw_pending *pending, uint32_t index)
{
    return (rw_frame_change *)pending->changes.items + index;
}

/* Discards the pending changes and the barriers of the frames at or below `sp`, which are gone.
 * After a call with UINTPTR_MAX, the stack itself may be freed. */
void rw_forget_frames(rw_stack *stack, uintptr_t sp);
/* Discards only the pending changes. */
void rw_pending_forget(rw_stack *stack, uintptr_t sp);

/* Follows a fiber to its new memory. */
void rw_pending_move(rw_stack *stack, uintptr_t distance);
