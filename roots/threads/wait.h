/* How a thread waits in a runtime's world. */
#pragma once

#include "roots/threads/world.h"

/* A call that holds a world's lock, and may wait. Embed it at the start of the call's state. */
typedef struct rw_waiter {
    rw_runtime *runtime;
    void (*work)(struct rw_waiter *waiter);
    /* For a `work` that stops the world: ends that stop, so that the work can be done again. */
    void (*undo)(struct rw_waiter *waiter);
    rw_status status;
    rw_error *error;
    /* rw_waiter_run sets the rest. */
    rw_world *world;
    rw_thread_state *self;          /* NULL if the thread is not attached */
    const rw_thread_state *unsaved; /* the next to have its registers saved, or NULL */
    int64_t interval;               /* the time limit of the next timed wait, in nanoseconds */
} rw_waiter;

/* Runs `work` under the world's lock, and returns the waiter's `status`. The thread cannot be
 * cancelled meanwhile. `saves_registers` lets a collector scan the thread's conservative frames;
 * it must be false if the thread's records may be in frames that are gone. */
rw_status rw_waiter_run(rw_waiter *waiter, bool saves_registers);

/* The rest are for `work` to call. Each releases the lock while it waits. */

/* Waits once for the condition. The thread counts as native meanwhile. */
void rw_wait_as_native(rw_waiter *waiter, rw_condition *condition);
/* Waits as native until the stop that is under way has ended. No other stop has begun by then. */
void rw_await_resumption(rw_waiter *waiter);
/* The same, but only if that stop has asked for the calling thread, which must be attached. */
void rw_await_release(rw_waiter *waiter);
/* For the stopper: waits until a thread arrives at a safepoint, or for a short while. */
void rw_await_arrival(rw_waiter *waiter);
