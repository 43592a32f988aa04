/* Carrying on in the child of a fork, where only the thread that forked is left.
 *
 * The library has no list of its runtimes, so each world finds out for itself that it is in another
 * process, when its lock is next taken or its stacks are next listed. */
#pragma once

#include <rootwalk/runtime.h>

/* The first call in a child renews the world's locks, and forgets the threads that the fork has
 * lost. Any other call takes no lock. */
void rw_catch_up_with_fork(rw_runtime *runtime);

/* Calls rw_catch_up_with_fork, and then takes the world's lock. */
void rw_world_lock(rw_runtime *runtime);
