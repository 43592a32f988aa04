/* The insides of a runtime, its stacks and its global roots. */
#ifndef ROOTS_RUNTIME_H
#define ROOTS_RUNTIME_H

#include "stackmaps/index.h"

#include <pthread.h>
#include <rootwalk/stack.h>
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
    LIST_ENTRY(rw_stack_state) link;
    rw_runtime *runtime;
    /* So many derived pointers, in the order of a walk, hold their distance from their base. */
    size_t unsettled;
} rw_stack_state;

/* `lock` serialises changes to the lists and the index. Walks never take it: they read the index
 * as its header says, and the lists during a collection, when no one may change them. */
struct rw_runtime {
    rw_allocator allocator;
    rw_format format;
    uint64_t vector_size;
    pthread_mutex_t lock;
    LIST_HEAD(, rw_stack_state) stacks;
    struct rw_globals_list globals, held_by_code;
    rw_index index;
};

static inline rw_stack_state *rw_state_of(const rw_stack *stack)
{
    return (rw_stack_state *)stack;
}

/* Checks and adds a root set to one of the runtime's two lists. */
rw_status rw_globals_insert(rw_runtime *runtime, struct rw_globals_list *list, rw_globals set,
                            rw_globals **inserted, rw_error *error);

#endif
