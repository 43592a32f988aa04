/* Memory that is freed all at once. Running out of it ends the process. */
#ifndef VM_POOL_H
#define VM_POOL_H

#include <stddef.h>

struct pool {
    struct block *newest;
};

/* Returns `count` zeroed items. */
void *pool_allocate(struct pool *pool, size_t count, size_t size);

/* Returns `items`, or a copy, with room for one more. The array must have been built by this
 * function from NULL, one item at a time, so that its count tells its capacity. */
void *pool_grow(struct pool *pool, void *items, size_t count, size_t size);

char *pool_format(struct pool *pool, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A copy to print, with each control byte as \xNN. */
char *pool_escape(struct pool *pool, const char *text);

void pool_free(struct pool *pool);

#endif
