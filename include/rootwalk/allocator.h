/* The hooks through which the libraries get their memory. */
#ifndef ROOTWALK_ALLOCATOR_H
#define ROOTWALK_ALLOCATOR_H

#include <rootwalk/linkage.h>
#include <stddef.h>

RW_BEGIN_DECLS

/* A function that takes an allocator copies the struct, and `context` must outlive that copy. A
 * NULL allocator means malloc and free; otherwise neither hook may be NULL.
 *
 * The hooks run on whichever thread calls the library, but a stack walk itself never calls them.
 * The library may hold a lock meanwhile, so a hook must return: no longjmp, exception or
 * cancellation may leave it. */
typedef struct rw_allocator {
    /* Returns `size` uninitialised bytes, aligned to 16, or NULL. `size` is never 0. The address
     * may have a tag that the processor and the kernel ignore, as with AArch64's MTE. */
    void *(*allocate)(void *context, size_t size);
    /* Frees a block. `memory` is never NULL, and `size` is the size that was asked for. */
    void (*release)(void *context, void *memory, size_t size);
    void *context;
} rw_allocator;

RW_END_DECLS

#endif
