/* A runtime holds the registered code, the stacks and the global roots of one heap. */
#ifndef ROOTWALK_RUNTIME_H
#define ROOTWALK_RUNTIME_H

#include <rootwalk/allocator.h>
#include <rootwalk/slot.h>
#include <rootwalk/status.h>

RW_BEGIN_DECLS

typedef struct rw_runtime rw_runtime;
struct rw_stack;
struct rw_deopt;
struct rw_result;

/* All zeros gives malloc, and tagged words that are plain references. */
typedef struct rw_runtime_options {
    const rw_allocator *allocator;
    rw_format format;
    /* See <rootwalk/deopt.h>. It leaves the result for the frame's caller in `result`. */
    void (*deoptimize)(void *context, struct rw_stack *stack, struct rw_deopt *deopt,
                       struct rw_result *result);
    void *context; /* for `deoptimize` */
    /* See rw_frame_watch, whose context it gets. It may collect, and may change `result`. */
    void (*frame_popped)(void *context, struct rw_stack *stack, struct rw_result *result);
    uint64_t reserved[8];
} rw_runtime_options;

/* Copies `options`, which may be NULL. Any number of threads may share the runtime.
 * Fails with RW_ERR_USAGE if the format contradicts itself, or RW_ERR_MEMORY. */
rw_status rw_runtime_create(const rw_runtime_options *options, rw_runtime **runtime,
                            rw_error *error);

/* Also frees the stacks, code, globals, handles and rewrites that remain. Threads must have
 * detached, and its heaps, verifiers and rw_llvm_code must be gone: it does not free those. Accepts
 * NULL. */
void rw_runtime_destroy(rw_runtime *runtime);

/* The runtime's own copies, which never change and last as long as it does. Async-signal-safe. */
const rw_format *rw_runtime_format(const rw_runtime *runtime);
const rw_allocator *rw_runtime_allocator(const rw_runtime *runtime);

typedef struct rw_globals rw_globals;

/* Makes the array of `count` slots a root set until it is removed. Each slot must hold a valid
 * value at every collection, and be in one set only. `globals` may be NULL.
 * Any thread may add and remove, but not during a collection.
 * Fails with RW_ERR_USAGE unless `type` is a root type and the array is aligned, or RW_ERR_MEMORY.
 */
rw_status rw_globals_add(rw_runtime *runtime, void *slots, size_t count, rw_type type,
                         rw_globals **globals, rw_error *error);
/* Accepts NULL. */
void rw_globals_remove(rw_runtime *runtime, rw_globals *globals);

RW_END_DECLS

#endif
