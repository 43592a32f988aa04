/* Numbers distinct byte strings 0, 1, 2… so that equal things are stored once. */
#ifndef STACKMAPS_INTERN_H
#define STACKMAPS_INTERN_H

#include "base/alloc.h"

/* Zeros make an empty one. */
typedef struct rw_interner {
    rw_vector bytes;   /* the strings, end to end */
    rw_vector entries; /* one for each string, so `entries.count` is the next number */
    rw_vector buckets;
} rw_interner;

/* Finds or adds the string. Fails for lack of memory. */
bool rw_intern(rw_interner *interner, const rw_allocator *allocator, const void *bytes, size_t size,
               uint32_t *number);
void rw_interner_free(rw_interner *interner, const rw_allocator *allocator);

#endif
