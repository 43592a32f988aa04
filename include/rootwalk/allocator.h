/* Where the libraries get memory. */
#ifndef ROOTWALK_ALLOCATOR_H
#define ROOTWALK_ALLOCATOR_H

#include <rootwalk/linkage.h>
#include <stddef.h>

RW_BEGIN_DECLS

/* The hooks are called by whichever thread calls the library, but never by a walk itself. A lock
 * may be held, so they must return: no longjmp, exception or cancellation may leave them.
 * Whatever takes an allocator copies it; `context` must outlive the copy. NULL in its place means
 * malloc and free; neither hook may be NULL. */
typedef struct rw_allocator {
    /* Returns `size` (never 0) uninitialised bytes, aligned to 16, or NULL. The address may have a
     * tag that the processor and the kernel ignore, as with AArch64's MTE. */
    void *(*allocate)(void *context, size_t size);
    /* `memory` is never NULL, and `size` is what it was allocated with. */
    void (*release)(void *context, void *memory, size_t size);
    void *context;
} rw_allocator;

RW_END_DECLS

#endif
