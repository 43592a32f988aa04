/* A thread's side of a stop: polling, and coming back from native code. */
#pragma once

#include "roots/threads/self.h"

/* What a stack's `poll` is, until the host replaces it. */
void rw_poll_thread(rw_stack *stack, rw_exit_record *record);

/* Makes the calling thread managed, after it has left native code without saying so. This is no
 * safepoint, since its frames may have no exit record: it waits only if a stop holds the thread
 * already. Accepts NULL. */
void rw_thread_reclaim(rw_thread_state *own);
