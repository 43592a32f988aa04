#include "vm/pool.h"

#include <ctype.h>
#include <err.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Blocks double in size up to this. AddressSanitizer sees only where a block ends, so under it each
 * allocation has its own. */
#ifdef __SANITIZE_ADDRESS__
static const size_t max_shared_block = 1;
#else
static const size_t max_shared_block = 32 << 10;
#endif

struct block {
    struct block *older;
    size_t size, used;
    char bytes[];
};

static struct block *add_block(struct block **link, size_t size)
{
    struct block *block = calloc(1, sizeof *block + size);
    if (!block)
        errx(EXIT_FAILURE, "out of memory");
    *block = (struct block){.older = *link, .size = size};
    return *link = block;
}

void *pool_allocate(struct pool *pool, size_t count, size_t size)
{
    size_t bytes = count * size;
    struct block *block = pool->newest;
    if (!block) {
        block = add_block(&pool->newest, bytes);
    } else if (4 * bytes >= max_shared_block) {
        block = add_block(&block->older, bytes);
    } else if (block->used + bytes > block->size) {
        size_t next = 2 * (block->size + bytes);
        block = add_block(&pool->newest, next < max_shared_block ? next : max_shared_block);
    }
    char *memory = block->bytes + block->used;
    block->used += (bytes + alignof(struct block) - 1) & -alignof(struct block);
    return memory;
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

char *pool_escape(struct pool *pool, const char *text)
{
    enum { ESCAPE_SIZE = sizeof "\\xNN" };
    char *copy = pool_allocate(pool, strlen(text) + 1, ESCAPE_SIZE), *end = copy;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        end += snprintf(end, ESCAPE_SIZE, iscntrl(*at) ? "\\x%02x" : "%c", *at);
    return copy;
}

void pool_free(struct pool *pool)
{
    while (pool->newest) {
        struct block *block = pool->newest;
        pool->newest = block->older;
        free(block);
    }
}
