/* A stack is a chain of records, newest first, one for each change of world. Records live in the
 * frames that push them. Only the thread that runs a stack may push and pop. */
#ifndef ROOTWALK_STACK_H
#define ROOTWALK_STACK_H

#include <rootwalk/runtime.h>

RW_BEGIN_DECLS

typedef enum rw_frame_kind {
    RW_FRAME_ENTRY = 0,        /* C called compiled code: rw_entry_record */
    RW_FRAME_EXIT = 1,         /* compiled code called C: rw_exit_record */
    RW_FRAME_RESOLVE = 2,      /* the same, with arguments that no frame owns yet */
    RW_FRAME_POLL = 3,         /* the same, with every register saved */
    RW_FRAME_INTERPRETER = 4,  /* rw_interpreter_record */
    RW_FRAME_SCOPE = 5,        /* rw_scope */
    RW_FRAME_CONSERVATIVE = 6, /* rw_call_conservative */
    RW_FRAME_DEOPT = 7,        /* rw_deopt */
    RW_FRAME_COMPILED = 8,     /* has no record: it is found by stepping */
} rw_frame_kind;

typedef struct rw_record {
    struct rw_record *older;
    rw_frame_kind kind;
} rw_record;

struct rw_exit_record;

/* Made only by the library, which keeps more behind it. Machine code may use these fields. */
typedef struct rw_stack {
    rw_record *top;
    /* Called by rw_poll_stub; it may collect. A host that replaces it, and attaches its threads,
     * must call rw_thread_poll. */
    void (*poll)(struct rw_stack *stack, struct rw_exit_record *record);
    void *context; /* the host's */
} rw_stack;

/* The stack that this thread last entered compiled or conservative code on, or switched to.
 * Read it only. It is initial-exec so that stubs reach it with one load. Loading the library with
 * dlopen therefore takes 32 bytes of the C library's spare static TLS, and fails if none is left.
 */
extern __thread rw_stack *rw_running_stack __attribute__((tls_model("initial-exec")));

/* Makes an empty chain; the machine stack itself is the host's.
 * Any thread may create and destroy stacks, but not during a collection.
 * Fails with RW_ERR_MEMORY. */
rw_status rw_stack_create(rw_runtime *runtime, rw_stack **stack, rw_error *error);
/* Accepts NULL. Not for an attached thread's own stack, or an active fiber. */
void rw_stack_destroy(rw_stack *stack);

/* For a host whose compiled code allocates objects in frames: says where the machine stack is, so
 * that scans leave out the roots that point into it. A fiber's memory is known; pass NULL and 0.
 * For the thread that runs the stack, or before any does; not during a collection. */
void rw_stack_allow_objects(rw_stack *stack, const void *memory, size_t size);

/* For a host with stubs of its own. Scopes and interpreters have functions that call these. */
static inline void rw_record_push(rw_stack *stack, rw_record *record, rw_frame_kind kind)
{
    record->older = stack->top;
    record->kind = kind;
    /* A signal handler must never find a half-written record. */
    __atomic_signal_fence(__ATOMIC_RELEASE);
    stack->top = record;
}

/* Fails with RW_ERR_USAGE unless `record` is the newest. */
static inline rw_status rw_record_pop(rw_stack *stack, const rw_record *record, rw_error *error)
{
    if (stack->top != record)
        return rw_fail(error, RW_ERR_USAGE,
                       "this scope or record is not the stack's newest, or was never opened; close "
                       "them newest first");
    stack->top = record->older;
    /* Nor one whose memory has been used again. */
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return RW_OK;
}

/* A longjmp or foreign exception skips pops. Take a checkpoint before it can happen, and drop to
 * that where it lands, before anything can collect. Its members are the library's. */
typedef struct rw_checkpoint {
    rw_record *top;
    rw_stack *running;
} rw_checkpoint;

/* For the thread that runs the stack. A checkpoint owns nothing. */
rw_checkpoint rw_stack_checkpoint(const rw_stack *stack);
/* On that stack. It also forgets the marks and watches of the frames that were skipped, finishes
 * the fibers that were left, and makes the thread managed or native as it was at the checkpoint. */
void rw_stack_drop(rw_stack *stack, rw_checkpoint checkpoint);

/* Marks, watches and watermarks patch return addresses, at which gdb and libgcc stop. This puts the
 * true ones back for a foreign unwind; no such frame may return until rw_stack_drop has patched the
 * marks and watches again. Fails as a scan does. */
rw_status rw_stack_lift_patches(rw_stack *stack, rw_error *error);

RW_END_DECLS

#endif
