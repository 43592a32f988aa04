/* An rw_allocator that takes its memory from a jemalloc arena of its own. All the code is in this
 * header, so that only a host that uses it links jemalloc (-ljemalloc). Linking jemalloc replaces
 * the host's malloc too. */
#ifndef ROOTWALK_JEMALLOC_H
#define ROOTWALK_JEMALLOC_H

#include <jemalloc/jemalloc.h>
#include <rootwalk/allocator.h>
#include <rootwalk/status.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

RW_BEGIN_DECLS

/* This function and the next two are only for rw_jemalloc_create. They bypass jemalloc's thread
 * cache, which would hand out memory of other arenas, and would keep this arena's memory after the
 * arena is destroyed. */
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

/* Makes an arena, which the caller destroys, and fills in `allocator` with hooks on it. Any thread
 * may call this function and the hooks. Fails with RW_ERR_MEMORY. */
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

/* Frees the arena and whatever is left in it. First destroy everything that was given the
 * allocator. Accepts NULL. */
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
