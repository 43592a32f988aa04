/* Deoptimising a frame, and the state that deoptimisation keeps for a runtime. */
#pragma once

#include "roots/stack/deopt_buffer.h"
#include "roots/stack/state.h"

typedef struct rw_deoptimizer {
    /* The host's handlers, from rw_runtime_options. */
    void (*deoptimize)(void *context, rw_stack *stack, rw_deopt *deopt, rw_result *result);
    void (*frame_popped)(void *context, rw_stack *stack, rw_result *result);
    void *context;
    struct rw_rewrite *rewrites; /* the prepared ones; under the runtime's lock */
} rw_deoptimizer;

/* Captures the frame below the stack's newest record, has the host's handler finish that frame's
 * work, and resumes the frame's caller. It returns only if the frame cannot be captured, after
 * reporting that to the handler. */
void rw_deoptimize(rw_deopt_state *state);
