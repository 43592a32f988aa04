/* Allocator hooks on a jemalloc arena of their own. All of it is in this header, so that it is
 * the host that links jemalloc (-ljemalloc), which replaces its malloc too. */
#ifndef ROOTWALK_JEMALLOC_H
#define ROOTWALK_JEMALLOC_H

#include <jemalloc/jemalloc.h>
#include <rootwalk/allocator.h>
#include <rootwalk/status.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

RW_BEGIN_DECLS

/* The first three functions are only for rw_jemalloc_create.
 * A thread cache would hand out memory of other arenas, and keep this one's past its end. */
static inline int rw_jemalloc_flags(const void *context)
{
    return MALLOCX_ARENA((uintptr_t)context) | MALLOCX_TCACHE_NONE | MALLOCX_LG_ALIGN(4);
}

static inline void *rw_jemalloc_allocate(void *context, size_t size)
{
    return mallocx(size, rw_jemalloc_flags(context));
}

static inline void rw_jemalloc_release(void *context, void *memory, size_t size)
{
    sdallocx(memory, size, rw_jemalloc_flags(context));
}

/* Makes an arena, which is the caller's to destroy, and fills in its hooks. They and this are for
 * any thread. Fails with RW_ERR_MEMORY. */
static inline rw_status rw_jemalloc_create(rw_allocator *allocator, rw_error *error)
{
    unsigned arena = 0;
    size_t size = sizeof arena;
    int failure = mallctl("arenas.create", &arena, &size, NULL, 0);
    if (failure)
        return rw_fail(error, RW_ERR_MEMORY, "jemalloc gave no arena: %s", strerror(failure));
    allocator->allocate = rw_jemalloc_allocate;
    allocator->release = rw_jemalloc_release;
    allocator->context = (void *)(uintptr_t)arena;
    return RW_OK;
}

/* Frees the arena and whatever is left in it, so all that was given the hooks must be gone.
 * Accepts NULL. */
static inline void rw_jemalloc_destroy(const rw_allocator *allocator)
{
    if (!allocator)
        return;
    char command[32];
    (void)snprintf(command, sizeof command, "arena.%u.destroy",
                   (unsigned)(uintptr_t)allocator->context);
    mallctl(command, NULL, NULL, NULL, 0);
}

RW_END_DECLS

#endif
