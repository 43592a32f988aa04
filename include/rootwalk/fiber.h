/* A fiber is a stack that can be parked, scanned where it lies, and resumed by any thread.
 * Code on a fiber must not keep the address of a thread-local, or an rw_thread, across a yield. */
#ifndef ROOTWALK_FIBER_H
#define ROOTWALK_FIBER_H

#include <rootwalk/stack.h>

RW_BEGIN_DECLS

enum { RW_MIN_FIBER_SIZE = 1024 };

typedef struct rw_fiber_options {
    /* The host's until the fiber is destroyed. Nothing guards its end. Collections that the fiber
     * starts run on it. */
    void *memory;
    size_t size;
    /* Takes the first resume's value as its one argument, and returns one word. */
    const void *start;
    void *context;    /* the stack's */
    bool is_compiled; /* rather than C */
    /* While it is parked, it is scanned only if the collector claims it: see rw_stack_claim. */
    bool is_owned;
    uint64_t reserved[4];
} rw_fiber_options;

/* Makes a parked fiber, which rw_stack_destroy frees, finished or not, unless it is running.
 * Not during a collection. Fails with RW_ERR_USAGE or RW_ERR_MEMORY. */
rw_status rw_fiber_create(rw_runtime *runtime, const rw_fiber_options *options, rw_stack **fiber,
                          rw_error *error);

/* From the running stack `from`, runs `fiber` until it yields or returns. `*value` goes in and
 * comes out, with no collection on the way. The caller is managed. Fails with RW_ERR_USAGE unless
 * the fiber is parked; of two threads that race, one wins. */
rw_status rw_fiber_resume(rw_stack *from, rw_stack *fiber, rw_word *value, rw_error *error);

/* Parks the running fiber, and hands `*value` to its resumer; the next resume's value comes back
 * there. Fails with RW_ERR_USAGE if the stack is not a running fiber. */
rw_status rw_fiber_yield(rw_stack *fiber, rw_word *value, rw_error *error);

/* The same for compiled code on a fiber, which calls it at a safepoint, with the value as its one
 * argument and its result. */
void rw_yield_stub(void);
/* Where a host's own copy of that stub jumps; only that copy names it. */
void rw_yield_in_library(void);

/* For a collector, as it makes the fiber part of an object. Fails with RW_ERR_USAGE unless the
 * fiber `is_owned`, and this is the first time. */
rw_status rw_fiber_adopt(rw_stack *fiber, rw_error *error);

typedef enum rw_fiber_state {
    /* Running, or waiting for one that it resumed. So is a stack that is no fiber. */
    RW_FIBER_ACTIVE = 0,
    RW_FIBER_PARKED = 1,
    RW_FIBER_FINISHED = 2,
} rw_fiber_state;

/* For any thread, though another may change it at once. Async-signal-safe. */
rw_fiber_state rw_fiber_state_of(const rw_stack *fiber);

/* The stack that waits for an active fiber; NULL for any other stack. For the thread that runs it,
 * or while that is stopped. Async-signal-safe. */
rw_stack *rw_fiber_resumer(const rw_stack *fiber);

/* Copies a parked fiber to other memory, which must not overlap its own, and repoints all that
 * points into it. The old memory is then the host's again. Not during a collection.
 * Fails with RW_ERR_USAGE if it has C frames or a body without `is_movable`, RW_ERR_LIMIT if the
 * memory is too small, or as a scan does. */
rw_status rw_fiber_move(rw_stack *fiber, void *memory, size_t size, rw_error *error);

RW_END_DECLS

#endif
