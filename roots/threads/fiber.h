#pragma once

#include "roots/stack/state.h"

enum { RW_FIBER_ALIGNMENT = 64 };

/* Where a fiber in this memory begins. */
static inline uintptr_t rw_fiber_high(const void *memory, size_t size)
{
    return ((uintptr_t)memory + size) & -(uintptr_t)RW_FIBER_ALIGNMENT;
}

/* Makes a parked fiber active, so that no one else can resume or move it. */
rw_status rw_fiber_take(rw_stack *fiber, rw_error *error);

/* Empties an active stack whose frames will never run again. A fiber has then finished. */
void rw_stack_abandon(rw_stack_state *state);

/* Finishes the fibers that the stack is waiting for, which a longjmp or its thread's end has left.
 */
void rw_fibers_finish_above(rw_stack_state *state);

/* Has the sanitizers forget a fiber that is being destroyed, with whatever frames it still has. */
void rw_fiber_abandon(const rw_stack_state *fiber);
