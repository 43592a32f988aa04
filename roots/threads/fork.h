/* Going on in the child of a fork, where only the thread that forked is left.
 *
 * The library has no list of its runtimes, so each finds out for itself, when one of its locks is
 * next taken, that it is in another process. */
#pragma once

#include <rootwalk/runtime.h>
#include <sys/types.h>

/* Take the runtime's lock and its world's. The second also forgets the threads that a fork lost. */
void rw_runtime_lock(rw_runtime *runtime);
void rw_world_lock(rw_runtime *runtime);

/* Forgets those threads, if that is still to be done. Otherwise it takes no lock. */
void rw_catch_up_with_fork(rw_runtime *runtime);

/* Fails if a fork came while a thread that it lost was changing the runtime or its stacks. */
rw_status rw_check_whole(const rw_runtime *runtime, rw_error *error);
