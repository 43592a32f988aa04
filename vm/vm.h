/* A running program: what its threads share, and what each thread and each stack has to itself. */
#ifndef VM_VM_H
#define VM_VM_H

#include "vm/program.h"

#include <semaphore.h>
#include <stdatomic.h>

struct options {
    enum tier tier;
    bool seeded, stats;
    uint64_t seed;
    rw_stress stress;
    size_t heap_limit, stack_limit;
    uint64_t draw_at; /* the collection at which to draw the stack, from 1; or 0 */
    uint32_t argument_count;
    char *const *arguments;
};

/* The machine code of one function at one level. It is its rw_code's context. */
struct body {
    struct pool pool; /* for itself, its call sites and its constants */
    enum tier tier;
    void *start;
    size_t size;
    rw_code *code;
    /* Once it is outgrown: */
    struct body *next;
    bool is_on_stack;
};

/* Something that threads wait for. */
struct event {
    atomic_uint count, waiters;
};

struct vm {
    const struct options *options;
    struct program *program;
    rw_runtime *runtime;
    rw_heap *heap;

    _Atomic uint64_t tasks_started, bodies_unloaded;
    struct event lock_released, thread_ended;
    atomic_size_t thread_count, fiber_count, fiber_quota;
    _Atomic(struct launch *) last_ended;
    sem_t finished;
    struct body *_Atomic unused; /* outgrown, and on no stack */

    /* For compiling, and the fields below. Its holder never stops at a safepoint, so managed code
     * may wait for it, and a collection finds it free. */
    pthread_mutex_t lock;
    struct body *outgrown;
    struct slab *slabs;
    struct fiber *free_fibers;
};

/* The VM's bits of rw_thread.request. */
enum { POLL_TO_COLLECT = RW_STOP_REQUESTED << 1, POLL_TO_UNLOAD = RW_STOP_REQUESTED << 2 };

struct thread {
    rw_thread attached;
    rw_mutator *mutator;
};

/* Compiled code reads it afresh each time. C code that runs the program goes through its task
 * instead, since the C compiler may keep a thread-local's address across a yield. */
extern __thread struct thread this_thread;

/* What runs on one stack: a thread's own, or a fiber's. It is that stack's `context`, which
 * compiled code keeps in a register. */
struct task {
    uintptr_t stack_limit; /* prologues check it; it moves down as the stack grows */
    const void *target;    /* of the method call that compiled code is about to make */
    struct thread *thread; /* changes at a yield */
    rw_stack *stack;
    struct vm *vm;
    uint64_t id; /* never 0, and never used again */
    uintptr_t stack_start;
    size_t stack_size;
    char *frames_top, *frames_end; /* the free part of the interpreter's stack */
    uint32_t native_calls;         /* that are calling back */
    rw_error error;                /* here, so that frames which recurse stay small */
};

static inline const struct type *type_of(const struct vm *vm, rw_word object)
{
    return vm->program->types[rw_object_class((const void *)object)];
}

/* vm.c */

void run_program(struct program *program, const struct options *options);
/* Ends the process unless `status` is RW_OK. */
void require(rw_status status, const rw_error *error);
void run_main(struct task *task);

/* threads.c */

/* Runs main, and returns when it and every other thread have ended. */
void run_threads(struct vm *vm);
/* On the task's stack, first of all. Its `vm`, `stack_size` and interpreter's stack are set. */
void begin_task(struct task *task, rw_stack *stack);
/* Makes the call that a thread or fiber object stands for. */
void run_task(struct task *task, rw_word *object);
/* Does what polls are asked to: stops for another thread, collects under stress, unloads. */
void safepoint(struct task *task);

/* locks.c */

/* It follows the fields of a record that the program may lock. */
struct lock {
    _Atomic uint64_t owner; /* a task's id, or 0 */
    uint64_t depth;
};

/* Blocks, as native code, until `test` passes. Whatever may make it pass must then `announce`. */
void await(struct task *task, struct event *event, rw_word object,
           bool (*test)(const struct task *task, rw_word object));
void announce(struct event *event);

/* fibers.c */

/* The heap's `release_stack`. */
void release_fiber(void *context, rw_stack *stack);
void unmap_fibers(struct vm *vm);

/* calls.c */

/* The code of one class's method. */
struct binding {
    rw_word class_key; /* the low half of its header, with the collector's bits set */
    const void *_Atomic target;
};

/* Compiled code calls `target`, with the site as the resolver. A method call goes by `binding`
 * instead, so that one store changes both the class and the code while other threads call. */
struct call_site {
    rw_resolver resolver;
    const void *_Atomic target;
    const struct binding *_Atomic binding;
    const struct instruction *call;
};

struct call_site *create_call_site(struct pool *pool, const struct instruction *call);
void prepare_functions(const struct vm *vm);
/* Counts a call, compiling if it is time to. Returns NULL to have the function interpreted.
 * The body may be unloaded at the next safepoint, unless it has a frame by then. */
const struct body *choose_body(struct vm *vm, struct function *function);
struct function *find_override(const struct vm *vm, const struct function *method,
                               rw_word receiver);
_Noreturn void fail_overflow(const struct function *function);

/* unload.c */

/* With the world stopped: has this thread unload, at its next poll, what is outgrown and unused. */
void find_unused_bodies(struct vm *vm);
void unload_unused_bodies(const struct task *task);
/* At the end. */
void unload_all_bodies(struct vm *vm);

/* interpreter.c */

/* Where the arguments go for the next `interpret` or `invoke`. They are no roots until then. */
rw_word *interpreter_arguments(const struct task *task, const struct function *function);
rw_word interpret(struct task *task, const struct function *function);
/* Runs the function in whichever tier is its due. */
rw_word invoke(struct task *task, struct function *function);
/* The slots of an rw_frame's `host_frame`. */
const rw_word *interpreter_slots(const void *host_frame);

/* jit/ */

/* With the VM's lock held. */
struct body *jit_compile(struct vm *vm, struct function *function, enum tier tier);

#endif
