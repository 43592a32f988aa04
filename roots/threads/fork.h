/* Going on in the child of a fork, where only the thread that forked is left.
 *
 * The library has no list of its runtimes, so each world finds out for itself that it is in another
 * process, when its lock is next taken or its stacks are next listed. */
#pragma once

#include <rootwalk/runtime.h>

/* If this is a child that has not done so yet: renews the world's locks, and forgets the threads
 * that the fork has lost. Otherwise it takes no lock. */
void rw_catch_up_with_fork(rw_runtime *runtime);

/* Catches up, and then takes the world's lock. */
void rw_world_lock(rw_runtime *runtime);
