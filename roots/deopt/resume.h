/* Going on in a compiled frame that is not the newest. */
#ifndef ROOTS_LANDING_H
#define ROOTS_LANDING_H

#include "roots/walk/activation.h"

/* An exit record as if the frame had just made its call, with a return slot of its own. */
typedef struct rw_landing {
    rw_word pc;
    rw_exit_record exit;
} rw_landing;

/* For the frame that `run` is at, in the run below the record `above`. It copies the registers, so
 * no collection may come until it is on the chain or has been landed on. */
void rw_landing_prepare(rw_landing *landing, const rw_run *run, const rw_record *above);

/* Gives the frame below the record the result of its call. Where the callee preserves registers,
 * the frames may have a root in a result register that the call does not use; that one is left
 * alone. */
void rw_result_return(const rw_stack *stack, rw_exit_record *record, rw_result result);

#endif
