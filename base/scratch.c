/* The two hooks of a scratch allocator. */
#include "base/scratch.h"

/* A sanitizer cannot see where one piece of the buffer ends, so checked builds use little of it. */
#ifdef RW_DEBUG
enum { USABLE = RW_SCRATCH_SIZE / 64 };
#else
enum { USABLE = RW_SCRATCH_SIZE };
#endif

static void *allocate(void *context, size_t size)
{
    rw_scratch *scratch = context;
    if (size >= USABLE - scratch->used)
        return scratch->parent.allocate(scratch->parent.context, size);
    char *piece = scratch->buffer + scratch->used;
    scratch->used += size + -size % RW_SCRATCH_ALIGNMENT;
    return piece;
}

static void release(void *context, void *memory, size_t size)
{
    rw_scratch *scratch = context;
    if ((uintptr_t)memory - (uintptr_t)scratch->buffer >= USABLE)
        scratch->parent.release(scratch->parent.context, memory, size);
}

rw_allocator rw_scratch_begin(rw_scratch *scratch, const rw_allocator *parent)
{
    scratch->parent = rw_allocator_or_default(parent);
    scratch->used = 0;
    return (rw_allocator){allocate, release, scratch};
}

rw_scratch *rw_scratch_create(const rw_allocator *parent, rw_allocator *allocator)
{
    const rw_allocator hooks = rw_allocator_or_default(parent);
    rw_scratch *scratch = hooks.allocate(hooks.context, sizeof *scratch);
    if (scratch)
        *allocator = rw_scratch_begin(scratch, &hooks);
    return scratch;
}

void rw_scratch_destroy(rw_scratch *scratch)
{
    const rw_allocator parent = scratch->parent;
    rw_release(&parent, scratch, sizeof *scratch);
}
