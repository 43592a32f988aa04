/* A running program: what its threads share, and what each has to itself. */
#ifndef VM_VM_H
#define VM_VM_H

#include "vm/program.h"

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

/* The machine code of one function at one level. */
struct body {
    struct body *older;
    enum tier tier;
    void *start;
    size_t size;
};

struct vm {
    const struct options *options;
    struct program *program;
    rw_runtime *runtime;
    rw_heap *heap;
    struct body *bodies;
};

/* Its stack's `context`, which compiled code keeps in a register. */
struct thread {
    uintptr_t stack_limit; /* prologues check it; it moves down as the stack grows */
    rw_word poll_requested;
    rw_mutator *mutator;
    rw_stack *stack;
    struct vm *vm;
    uintptr_t stack_start;
    char *frames_top, *frames_end; /* the free part of the interpreter's stack */
    rw_error error;                /* here, so that frames which recurse stay small */
};

static inline const struct type *type_of(const struct thread *thread, rw_word object)
{
    return thread->vm->program->types[rw_object_class((const void *)object)];
}

/* vm.c */

void run_program(struct program *program, const struct options *options);
/* Ends the process unless `status` is RW_OK. */
void require(rw_status status, const rw_error *error);
/* Collects, under stress. */
void safepoint(struct thread *thread);

/* calls.c */

/* Compiled code calls `target`, with the site as the resolver. */
struct call_site {
    rw_resolver resolver;
    const void *target;
    rw_word class_key; /* of the receiver for which a method call is bound */
    const struct instruction *call;
};

struct call_site *create_call_site(struct pool *pool, const struct instruction *call);
void prepare_functions(const struct vm *vm);
/* Counts a call, compiling if it is time to. Returns NULL to have the function interpreted. */
const void *choose_code(struct vm *vm, struct function *function);
struct function *find_override(const struct thread *thread, const struct function *method,
                               rw_word receiver);
_Noreturn void fail_overflow(const struct function *function);

/* interpreter.c */

/* Where the arguments go for the next `interpret`. They are no roots until then. */
rw_word *interpreter_arguments(const struct thread *thread, const struct function *function);
rw_word interpret(struct thread *thread, const struct function *function);
/* The slots of an rw_frame's `host_frame`. */
const rw_word *interpreter_slots(const void *host_frame);

/* jit/ */

const void *jit_compile(struct vm *vm, struct function *function, enum tier tier);

#endif
