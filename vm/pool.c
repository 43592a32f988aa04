#include "vm/pool.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A malloc for each, so that AddressSanitizer sees where it ends. */
struct block {
    struct block *older;
    char bytes[];
};

void *pool_allocate(struct pool *pool, size_t count, size_t size)
{
    struct block *block = calloc(1, sizeof *block + count * size);
    if (!block)
        errx(EXIT_FAILURE, "out of memory");
    block->older = pool->newest;
    pool->newest = block;
    return block->bytes;
}

void *pool_grow(struct pool *pool, void *items, size_t count, size_t size)
{
    if (count == 0)
        return pool_allocate(pool, 1, size);
    if (count & (count - 1))
        return items;
    return memcpy(pool_allocate(pool, 2 * count, size), items, count * size);
}

char *pool_format(struct pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = pool_allocate(pool, size, 1);
    va_start(arguments, format);
    (void)vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void pool_free(struct pool *pool)
{
    while (pool->newest) {
        struct block *block = pool->newest;
        pool->newest = block->older;
        free(block);
    }
}
