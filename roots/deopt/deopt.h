/* Deoptimising a frame, and what the module keeps for a runtime. */
#pragma once

#include "roots/stack/deopt_buffer.h"
#include "roots/stack/state.h"

typedef struct rw_deoptimizer {
    /* The host's handlers, from rw_runtime_options. */
    void (*deoptimize)(void *context, rw_stack *stack, rw_deopt *deopt, rw_result *result);
    void (*frame_popped)(void *context, rw_stack *stack, rw_result *result);
    void *context;
    struct rw_rewrite *rewrites; /* those that are prepared; under the runtime's lock */
} rw_deoptimizer;

/* Captures the frame below the stack's newest record, has the host's handler finish its work, and
 * goes on in its caller. It returns only if the frame cannot be captured, after telling the
 * handler. */
void rw_deoptimize(rw_deopt_state *state);
