/* The insides of a runtime, its stacks and its global roots. */
#ifndef ROOTS_RUNTIME_H
#define ROOTS_RUNTIME_H

#include "roots/derived.h"
#include "roots/patch.h"
#include "roots/unloaded.h"
#include "roots/watermark.h"
#include "stackmaps/index.h"
#include "stackmaps/map.h"

#include <assert.h>
#include <pthread.h>
#include <rootwalk/fiber.h>
#include <rootwalk/thread.h>
#include <stdio.h>
#include <sys/queue.h>

struct rw_globals {
    LIST_ENTRY(rw_globals) link;
    void *slots;
    size_t count;
    rw_type type;
};

LIST_HEAD(rw_globals_list, rw_globals);

/* What an rw_stack is the start of. */
typedef struct rw_stack_state {
    rw_stack stack;
    /* The stubs read these five. */
    uint64_t vector_size; /* room that rw_poll_stub needs for vector registers */
    rw_thread *thread;    /* the attached thread on which it is active, or NULL */
    rw_stack *resumer;    /* of an active fiber */
    void (*arrive)(rw_thread *thread);
    void (*divert)(rw_stack *stack, rw_exit_record *record);
    LIST_ENTRY(rw_stack_state) link, awake_link;
    rw_runtime *runtime;
    rw_unsettled unsettled;
    rw_guess_method guess_method; /* as the last scan left it */
    _Atomic(uint64_t) claimed_in; /* a collection's number */
    _Atomic(rw_fiber_state) state;
    bool is_owned, has_been_conservative;
    bool is_due;     /* in the rw_scan under way */
    bool is_scanned; /* and not yet settled */
    bool is_fiber;
    uintptr_t low, high; /* of its memory, if it is a fiber or allows objects */
    atomic_bool is_adopted;
    bool allows_objects;
    void *history;  /* ThreadSanitizer's, for a fiber */
    bool is_listed; /* among the runtime's `awake` */
    rw_patches patches;
    rw_watermark watermark;
} rw_stack_state;

/* What is in an rw_thread's `opaque`. */
typedef struct __attribute__((may_alias)) rw_member {
    rw_runtime *runtime;
    rw_thread *next;
    const char *name;
    pthread_t id;
    bool is_held;
} rw_member;

static_assert(sizeof(rw_member) <= sizeof((rw_thread *)0)->opaque, "a thread's size is fixed");

static inline rw_member *rw_member_of(const rw_thread *thread)
{
    return (rw_member *)thread->opaque;
}

/* How much of its name leaves room in a message for the cause. */
static inline int rw_thread_name_cut(const rw_thread *thread)
{
    return rw_name_cut(rw_member_of(thread)->name, 200);
}

/* Stops take turns. While one is under way, no thread attaches, and none that it asks for detaches.
 */
typedef struct rw_world {
    pthread_mutex_t lock;
    pthread_cond_t arrived, resumed, drained;
    rw_thread *threads;
    uint64_t stops_wanted, stops_ended;
    /* Threads that wait for this stop to end, and those that have yet to wake from the last. The
     * next stop waits for those, or a thread that stops the world in a loop would starve them. */
    size_t waiting, waking;
    bool is_stopping;
    pthread_t stopper;
} rw_world;

/* `lock` serialises changes to the lists, the handles and the index. Walks never take it: they read
 * the index as its header says, and the rest during a collection, when no one may change it. */
struct rw_runtime {
    rw_allocator allocator;
    rw_format format;
    void (*deoptimize)(void *context, rw_stack *stack, rw_deopt *deopt, rw_result *result);
    void *context;
    void (*frame_popped)(void *context, rw_stack *stack, rw_result *result);
    bool is_wide; /* scans use vector instructions */
    uint64_t vector_size;
    uint64_t collection; /* counted from 1 */
    pthread_mutex_t lock;
    LIST_HEAD(, rw_stack_state) stacks;
    /* Unless there must be a roll call, every other stack is asleep for this range. */
    LIST_HEAD(, rw_stack_state) awake;
    uintptr_t young_low, young_high;
    atomic_bool needs_roll_call;
    struct rw_globals_list globals, held_by_code;
    struct rw_handle_block *handle_blocks;
    struct rw_handle_entry *free_handles;
    rw_world world;
    rw_unloaded unloaded;
    FILE *perf_map;
    rw_index index;
    rw_log_pool logs;
};

static inline rw_stack_state *rw_state_of(const rw_stack *stack)
{
    return (rw_stack_state *)stack;
}

/* Makes a stack that begins as `initial`, but for the fields that every stack has the same. */
rw_status rw_stack_insert(rw_runtime *runtime, const rw_stack_state *initial, rw_stack **stack,
                          rw_error *error);

/* Puts the stack among the runtime's `awake`, or not. It needs the lock, or a collection. */
void rw_stack_list(rw_stack_state *state, bool listed);

/* Ends its sleep, outside a collection. */
void rw_stack_wake(rw_stack *stack);

/* Fails if another attached thread may be running the stack. */
rw_status rw_stack_check_stopped(const rw_stack *stack, rw_error *error);

/* Checks and adds a root set to one of the runtime's two lists. */
rw_status rw_globals_insert(rw_runtime *runtime, struct rw_globals_list *list, rw_globals set,
                            rw_globals **inserted, rw_error *error);

#endif
