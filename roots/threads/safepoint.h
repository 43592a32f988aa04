/* A thread's side of a stop: polling, and coming back from native code. */
#pragma once

#include "roots/threads/self.h"

/* The default for a stack's `poll`, which the host may replace. */
void rw_poll_thread(rw_stack *stack, rw_exit_record *record);

/* Makes the calling thread managed, after a jump has taken it out of native code. This is not a
 * safepoint, since the thread's frames may have no exit record: it waits only if a stop already
 * holds the thread. Accepts NULL. */
void rw_thread_reclaim(rw_thread_state *own);
