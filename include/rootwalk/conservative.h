/* For C code that holds references and cannot be changed to use scopes. Every word of just those
 * frames, and of their registers, is reported as RW_AMBIGUOUS, so what they point at or into stays
 * put. The rest of the stack stays precise. Such code counts as managed. */
#ifndef ROOTWALK_CONSERVATIVE_H
#define ROOTWALK_CONSERVATIVE_H

#include <rootwalk/stack.h>

RW_BEGIN_DECLS

/* Calls `function`, whose frames and those of its C callees are scanned conservatively. */
void rw_call_conservative(rw_stack *stack, void (*function)(void *context), void *context);

/* Calls `function` above any conservative frames, having saved their registers. A collector that
 * such frames can call must scan from inside this; rw_enter, polls and librootwalk-gc do it
 * themselves. With no such frames, or a NULL stack, it is a plain call. */
void rw_call_precise(rw_stack *stack, void (*function)(void *context), void *context);

RW_END_DECLS

#endif
