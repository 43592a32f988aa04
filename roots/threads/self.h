/* Attached threads. A runtime keeps a *member* for each, apart from the host's rw_thread, whose
 * memory goes with the thread if that ends or is lost in a fork. */
#pragma once

#include "arch/running.h"
#include "os/os.h"

#include <rootwalk/thread.h>
#include <stdatomic.h>
#include <sys/queue.h>

/* The world's lock guards it, but for the members that are atomic or are its own thread's. */
typedef struct rw_thread_state {
    struct rw_thread_state *next;         /* in its world */
    LIST_ENTRY(rw_thread_state) own_link; /* among those of its thread */
    rw_runtime *runtime;
    rw_thread *thread; /* not to be followed unless the member is alive */
    rw_stack *stack;   /* the thread's own */
    pthread_t id;
    pid_t process;
    atomic_bool is_held; /* by the stop that is under way */
    atomic_bool has_ended;
    atomic_bool waits_elsewhere; /* its thread is waiting in another runtime's world */
    bool is_lent;                /* that wait has made it native here: see roots/threads/wait.c */
    uint8_t exit_rounds;
    char name[];
} rw_thread_state;

/* What a thread knows of itself. */
typedef struct rw_self {
    LIST_HEAD(, rw_thread_state) members;
    LIST_HEAD(, rw_world) stops; /* the worlds that it has stopped, or is stopping */
    pid_t process;               /* or 0 until it is needed */
} rw_self;

/* The calling thread's. Like rw_running and rw_set_running, which are for rw_running_stack, it is
 * never inlined: a compiler would keep the variable's address across a call that switches fibers,
 * and may come back on another thread. All are async-signal-safe. */
rw_self *rw_this_thread(void);

/* The calling thread's member of the runtime, or NULL. */
rw_thread_state *rw_own_state(const rw_runtime *runtime);

static inline bool rw_is_requested(const rw_thread_state *member)
{
    return __atomic_load_n(&member->thread->request, __ATOMIC_RELAXED) & RW_STOP_REQUESTED;
}

static inline bool rw_is_native(const rw_thread_state *member)
{
    return __atomic_load_n(&member->thread->is_native, __ATOMIC_ACQUIRE);
}

/* rw_native_enter, seen by ThreadSanitizer however the library was built. */
void rw_go_native(rw_thread *thread);

/* Fails with RW_ERR_USAGE, for a member that `has_ended`. */
rw_status rw_fail_ended(const rw_thread_state *member, rw_error *error);

/* With the world's lock: frees the member and its stack, and finishes the fibers that it ran. */
void rw_thread_remove(rw_thread_state *member);

/* Makes the calling thread managed, after it has left native code without saying so. This is no
 * safepoint, since its frames may have no exit record. It waits only if a stop holds it already. */
void rw_thread_reclaim(rw_thread_state *member);
