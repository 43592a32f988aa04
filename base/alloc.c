#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

static void *malloc_hook(void *context, size_t size)
{
    (void)context;
    return malloc(size);
}

static void free_hook(void *context, void *memory, size_t size)
{
    (void)context;
    (void)size;
    free(memory);
}

rw_allocator rw_allocator_or_default(const rw_allocator *allocator)
{
    return allocator ? *allocator : (rw_allocator){malloc_hook, free_hook, NULL};
}

void *rw_zeroed(const rw_allocator *allocator, size_t size)
{
    void *memory = allocator->allocate(allocator->context, size);
    return memory ? memset(memory, 0, size) : NULL;
}

void rw_release(const rw_allocator *allocator, void *memory, size_t size)
{
    if (memory)
        allocator->release(allocator->context, memory, size);
}
