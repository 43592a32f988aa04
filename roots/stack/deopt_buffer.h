/* Deoptimisation buffers, as a scan sees them. A buffer holds the values of a compiled frame that
 * is to be deoptimised, and some of those are roots. A marked frame's buffer belongs to its return
 * barrier; once the frame has been captured, a record on the stack leads to the buffer. */
#pragma once

#include "roots/stack/return_barrier.h"
#include "roots/stack/root_sink.h"
#include "stackmaps/index/code_info.h"

/* The record of a deoptimisation that is under way. The host sees the rw_deopt. */
typedef struct rw_deopt_state {
    rw_deopt deopt;
    uint32_t value_count;
    rw_captured *values;
    rw_stack *stack;
    rw_barrier *barrier; /* that owns `values`; or NULL, if they are on the stack */
} rw_deopt_state;

static inline size_t rw_deopt_buffer_size(const rw_code_entry *safepoint)
{
    return safepoint->value_count * sizeof(rw_captured) +
           (safepoint->call_count + (size_t)1) * sizeof(rw_deopt_level);
}

/* Lists the references among the captured values, and the result if that is one. */
void rw_deopt_roots(rw_deopt_state *state, rw_root_sink *sink);

/* Lists the references among the locals that a debugger has written to a marked frame. The first is
 * for one barrier, which may be NULL, and the second for all of a stack's, lifted or not. */
void rw_barrier_roots(rw_barrier *barrier, rw_root_sink *sink);
void rw_barriers_roots(const rw_barriers *barriers, rw_root_sink *sink);
