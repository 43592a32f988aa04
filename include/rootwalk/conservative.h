/* Conservative scanning, for C code that holds references and cannot be changed to use scopes. A
 * scan reports every word of those frames and of their registers as RW_AMBIGUOUS, so an object that
 * such a word points at or into does not move. The rest of the stack is still scanned precisely.
 *
 * A thread that runs such code is managed, as <rootwalk/thread.h> defines it. */
#ifndef ROOTWALK_CONSERVATIVE_H
#define ROOTWALK_CONSERVATIVE_H

#include <rootwalk/stack.h>

RW_BEGIN_DECLS

/* Calls `function`. Its frame, and those of the C functions that it calls, are scanned
 * conservatively. */
void rw_call_conservative(rw_stack *stack, void (*function)(void *context), void *context);

/* Saves the registers of the conservative frames at the top of `stack`, and calls `function`, whose
 * own frames are not scanned. If conservative code can call a collector, the collector must scan
 * from inside this call. rw_enter, polls and librootwalk-gc save those registers themselves.
 * If there are no such frames, or `stack` is NULL, this just calls `function`. */
void rw_call_precise(rw_stack *stack, void (*function)(void *context), void *context);

RW_END_DECLS

#endif
