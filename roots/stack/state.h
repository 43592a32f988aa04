/* The insides of a runtime, its stacks and its global roots. */
#pragma once

#include "roots/deopt/rewrite.h"
#include "roots/profile/find_fde.h"
#include "roots/profile/unloaded_code.h"
#include "roots/scan/claim.h"
#include "roots/scan/derived.h"
#include "roots/scan/watermark.h"
#include "roots/stack/return_barrier.h"
#include "roots/threads/fork.h"
#include "roots/threads/world.h"
#include "stackmaps/index/index.h"
#include "stackmaps/map/map.h"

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
    void (*dispatch)(rw_stack *stack, rw_exit_record *record);
    LIST_ENTRY(rw_stack_state) link, awake_link;
    rw_runtime *runtime;
    rw_unsettled unsettled;
    rw_guess_method guess_method; /* as the last scan left it */
    rw_claim claim;
    _Atomic(rw_thread_state *) member;     /* of `thread` */
    rw_stack *resumee;                     /* the active fiber that it waits for, or NULL */
    LIST_HEAD(, rw_stack_changes) changes; /* that rewrites have prepared for it */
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
    rw_barriers barriers;
    rw_watermark watermark;
} rw_stack_state;

/* `lock` serialises changes to the lists, the handles and the index. Walks never take it: they read
 * the index as its header says, and the rest during a collection, when no one may change it. */
struct rw_runtime {
    rw_allocator allocator;
    rw_format format;
    void (*deoptimize)(void *context, rw_stack *stack, rw_deopt *deopt, rw_result *result);
    void *context;
    void (*frame_popped)(void *context, rw_stack *stack, rw_result *result);
    bool uses_simd; /* scans use vector instructions */
    uint64_t vector_size;
    uint64_t collection; /* counted from 1 */
    rw_rounds rounds;
    pthread_mutex_t lock;   /* taken by rw_runtime_lock */
    _Atomic(pid_t) process; /* in which the locks were made */
    uint64_t forks;
    bool is_torn;                     /* by a fork */
    LIST_HEAD(, rw_rewrite) rewrites; /* that are prepared */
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
    rw_fde_hints fde_hints;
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

/* Says on which thread the stack is active, and which stack waits for it. Either may be NULL. */
void rw_stack_run_on(rw_stack *stack, rw_thread_state *member, rw_stack *resumer);

/* Discards the patches and prepared changes of the frames at or below `sp`, which are gone. */
void rw_forget_frames(rw_stack *stack, uintptr_t sp);

/* What rw_stack_drop, which is a stub, jumps to. */
void rw_stack_drop_from(rw_stack *stack, rw_checkpoint checkpoint, uintptr_t callers_sp);

/* Ends its sleep, outside a collection. */
void rw_stack_wake(rw_stack *stack);

/* Fails if another attached thread may be running the stack. */
rw_status rw_stack_check_stopped(const rw_stack *stack, rw_error *error);

/* Checks and adds a root set to one of the runtime's two lists. */
rw_status rw_globals_insert(rw_runtime *runtime, struct rw_globals_list *list, rw_globals set,
                            rw_globals **inserted, rw_error *error);
