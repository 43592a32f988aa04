#include "base/hash.h"

#include <string.h>

uint64_t rw_hash(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return hash;
}

/* Where the search for a key begins. Recursion spaces frames evenly, and after one multiplication
 * some spacings would crowd together. */
static size_t home_of(const rw_hash_table *table, uint64_t key)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15, mixed = key * golden_ratio;
    return (mixed ^ mixed >> 32) * golden_ratio >> (__builtin_clzll(table->capacity) + 1);
}

static size_t after(const rw_hash_table *table, size_t index)
{
    return (index + 1) & (table->capacity - 1);
}

rw_hash_entry *rw_hash_find(const rw_hash_table *table, uint64_t key, const rw_hash_entry *previous)
{
    if (table->count == 0)
        return NULL;
    size_t at = previous ? after(table, (size_t)(previous - table->entries)) : home_of(table, key);
    while (table->entries[at].value && table->entries[at].key != key)
        at = after(table, at);
    return table->entries[at].value ? &table->entries[at] : NULL;
}

void rw_hash_insert(rw_hash_table *table, rw_hash_entry entry)
{
    size_t at = home_of(table, entry.key);
    while (table->entries[at].value)
        at = after(table, at);
    table->entries[at] = entry;
    table->count++;
}

bool rw_hash_with_room(const rw_hash_table *table, const rw_allocator *allocator,
                       rw_hash_table *roomy)
{
    *roomy = *table;
    if (table->count < table->capacity / 4 * 3)
        return true;
    *roomy = (rw_hash_table){.capacity = table->capacity ? 2 * table->capacity : 8};
    roomy->entries = rw_zeroed(allocator, roomy->capacity * sizeof *roomy->entries);
    for (size_t i = 0; roomy->entries && i < table->capacity; i++)
        if (table->entries[i].value)
            rw_hash_insert(roomy, table->entries[i]);
    return roomy->entries;
}

bool rw_hash_add(rw_hash_table *table, const rw_allocator *allocator, uint64_t key, uintptr_t value)
{
    rw_hash_table roomy;
    if (!rw_hash_with_room(table, allocator, &roomy))
        return false;
    if (roomy.entries != table->entries)
        rw_hash_clear(table, allocator);
    *table = roomy;
    rw_hash_insert(table, (rw_hash_entry){key, value});
    return true;
}

/* A search ends at an empty entry, so each later entry whose search would pass the gap moves back.
 */
void rw_hash_remove(rw_hash_table *table, rw_hash_entry *entry)
{
    const size_t mask = table->capacity - 1;
    size_t gap = (size_t)(entry - table->entries);
    for (size_t at = gap; table->entries[at = after(table, at)].value;) {
        if (((at - home_of(table, table->entries[at].key)) & mask) >= ((at - gap) & mask)) {
            table->entries[gap] = table->entries[at];
            gap = at;
        }
    }
    table->entries[gap].value = 0;
    table->count--;
}

void rw_hash_clear(rw_hash_table *table, const rw_allocator *allocator)
{
    rw_release(allocator, table->entries, table->capacity * sizeof *table->entries);
    *table = (rw_hash_table){0};
}

void rw_hash_reuse(rw_hash_table *table, const rw_allocator *allocator)
{
    if (table->count > table->capacity / 8)
        memset(table->entries, 0, table->capacity * sizeof *table->entries);
    else
        rw_hash_clear(table, allocator);
    table->count = 0;
}
