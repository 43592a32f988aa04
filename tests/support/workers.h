/* These functions give the fixture's runtime attached threads and fibers. */
#ifndef TESTS_SUPPORT_WORKERS_H
#define TESTS_SUPPORT_WORKERS_H

#include "tests/support/tracer.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct worker {
    rw_thread thread;
    void (*run)(struct worker *self);
    pthread_t id;
    uint32_t number; /* from 1; it may use the object with this number */
    char name[24];   /* "worker1" and so on */
    atomic_bool has_attached, has_detached;
} worker;

/* As add_fixture_case, but the runtime's allocator is one that threads can share. */
TCase *add_threaded_case(Suite *suite, const char *name);

/* Starts a thread that attaches, runs and detaches. The first returns once it has attached. */
worker *start_worker(void (*run)(worker *self));
worker *launch_worker(void (*run)(worker *self));

/* Set by finish_workers, which then joins them. */
extern atomic_bool workers_should_end;
void finish_workers(void);

void await_flag(const atomic_bool *flag);
/* Until so many threads are waiting for the stop that is under way to end. */
void await_held_threads(size_t count);

/* Stops the world, traces, and resumes. */
void stop_and_trace(void);

enum { FIBER_SIZE = 1 << 17 };

/* FIBER_SIZE bytes that last as long as the process. */
void *fiber_memory(void);
/* Gives it such memory. */
rw_stack *make_fiber(rw_fiber_options options);
/* Asserts success, and returns what the fiber yields or returns. */
rw_word resume(rw_stack *from, rw_stack *fiber, rw_word value);
/* Asserts success, and returns the next resume's value. */
rw_word yield(rw_stack *fiber, rw_word value);

#endif
