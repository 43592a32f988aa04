/* Going on in a compiled frame that is not the newest. */
#pragma once

#include "roots/walk/activation.h"

/* An exit record as if the frame had just made its call, with a return slot of its own. */
typedef struct rw_resume_context {
    rw_word pc;
    rw_exit_record exit;
} rw_resume_context;

/* For the frame that `run` is at, in the run below the record `above`. It copies the registers, so
 * no collection may come until it is on the chain or has been landed on. */
void rw_resume_prepare(rw_resume_context *resume, const rw_activation *act, const rw_record *above);

/* Gives the frame below the record the result of its call. Where the callee preserves registers,
 * the frames may have a root in a result register that the call does not use; that one is left
 * alone. */
void rw_result_return(const rw_stack *stack, rw_exit_record *record, rw_result result);
