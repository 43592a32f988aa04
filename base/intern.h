/* Numbers distinct byte strings 0, 1, 2… so that equal things are stored once. */
#pragma once

#include "base/hash.h"
#include "base/vector.h"

/* A zeroed interner is empty. */
typedef struct rw_interner {
    rw_vector bytes;   /* the strings, end to end */
    rw_vector entries; /* uint32_t, where each string ends; so `entries.count` is the next number */
    rw_hash_table numbers; /* from a string's hash to its number plus 1 */
} rw_interner;

/* Finds or adds the string. Fails for lack of memory, after which the interner can only be freed.
 */
bool rw_intern(rw_interner *interner, const rw_allocator *allocator, const void *bytes, size_t size,
               uint32_t *number);
void rw_interner_free(rw_interner *interner, const rw_allocator *allocator);
