/* A runtime's world: its attached threads, and the stop that is under way.
 *
 * Stops take turns. While one is under way, no thread attaches, and none that it asks for detaches.
 */
#pragma once

#include "roots/threads/self.h"

typedef enum rw_stop_state {
    RW_NO_STOP,
    RW_GATHERING, /* the stopper is waiting for threads to arrive */
    RW_HOLDS_ONE,
    RW_HOLDS_ALL,
} rw_stop_state;

typedef struct rw_world {
    pthread_mutex_t lock;
    pthread_cond_t arrived, resumed, drained;
    rw_thread_state *members;
    _Atomic(pid_t) process; /* in which all those were attached */
    /* While there are members: its destructor tells of a thread that ends. */
    pthread_key_t exit_key;
    bool has_exit_key;
    uint64_t stops_wanted, stops_ended;
    /* Threads that wait for this stop to end, and those that have yet to wake from the last. The
     * next stop waits for those, or a thread that stops the world in a loop would starve them. */
    size_t waiting, waking;
    rw_stop_state stop;
    LIST_ENTRY(rw_world) own_link; /* among the stopper's `stops` */
    pid_t stoppers_process;
    atomic_bool stopper_waits_elsewhere; /* in another world */
} rw_world;

/* Whether the calling thread has a stop of this world under way. */
bool rw_is_stopper(const rw_world *world);

/* With the lock, by the stopper, or in the child of a fork that has lost the stopper. */
void rw_world_end_stop(rw_world *world);
