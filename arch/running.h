/* Access from C to rw_running_stack, the thread-local by which the stubs find the stack that they
 * run on.
 *
 * These functions are never inlined. A compiler may keep a thread-local's address across a call,
 * but a call that switches fibers may come back on another thread. Both are async-signal-safe. */
#pragma once

#include <rootwalk/stack.h>

rw_stack *rw_running(void);
void rw_set_running(rw_stack *stack);
