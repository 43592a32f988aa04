/* A hash function, and a hash table. */
#pragma once

#include "base/alloc.h"

#define RW_HASH_SEED UINT64_C(0xcbf29ce484222325)

/* Continues `hash` over more bytes, by 64-bit FNV-1a. The checksums of stored maps depend on it. */
uint64_t rw_hash(uint64_t hash, const void *bytes, size_t size);

/* An entry whose value is 0 is empty. */
typedef struct rw_hash_entry {
    uint64_t key;
    uintptr_t value;
} rw_hash_entry;

/* Maps 64-bit keys to words, by open addressing with linear probing. A key is an address, or the
 * rw_hash of something longer; so several entries may have one key, and the caller tells them
 * apart. A zeroed table is empty. */
typedef struct rw_hash_table {
    rw_hash_entry *entries;
    size_t capacity, count;
} rw_hash_table;

/* The first entry with this key, or the next one after `previous`; or NULL. An entry stays where it
 * is until the table changes. Async-signal-safe. */
rw_hash_entry *rw_hash_find(const rw_hash_table *table, uint64_t key,
                            const rw_hash_entry *previous);

/* Fails, changing nothing, for lack of memory. */
bool rw_hash_add(rw_hash_table *table, const rw_allocator *allocator, uint64_t key,
                 uintptr_t value);

/* The two halves of rw_hash_add, for a caller that must not allocate while it changes the table.
 * The first gives the table as it is if that has room for one more entry, and otherwise a larger
 * copy. */
bool rw_hash_with_room(const rw_hash_table *table, const rw_allocator *allocator,
                       rw_hash_table *roomy);
void rw_hash_insert(rw_hash_table *table, rw_hash_entry entry);

/* A later entry may move into the place of the one removed. */
void rw_hash_remove(rw_hash_table *table, rw_hash_entry *entry);

/* Empties the table, and frees its memory. */
void rw_hash_clear(rw_hash_table *table, const rw_allocator *allocator);
/* Empties a table that will be filled again, and keeps its memory if that was well used. */
void rw_hash_reuse(rw_hash_table *table, const rw_allocator *allocator);
