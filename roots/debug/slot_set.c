#include "roots/debug/verify.h"

#include <string.h>

enum { FIRST_CAPACITY = 256 };

void rw_seen_clear(rw_seen_set *set)
{
    set->count = 0;
    if (++set->round != 0)
        return;
    if (set->entries)
        memset(set->entries, 0, set->capacity * sizeof(rw_seen));
    set->round = 1;
}

/* The key's entry, or the empty one where it belongs. */
static rw_seen *probe(const rw_seen_set *set, uintptr_t key)
{
    size_t index = key * UINT64_C(0x9e3779b97f4a7c15) >> (__builtin_clzll(set->capacity) + 1);
    while (set->entries[index].round == set->round && set->entries[index].key != key)
        index = (index + 1) & (set->capacity - 1);
    return &set->entries[index];
}

rw_seen *rw_seen_find(const rw_seen_set *set, uintptr_t key)
{
    rw_seen *entry = set->count ? probe(set, key) : NULL;
    return entry && entry->round == set->round ? entry : NULL;
}

static bool grow(rw_seen_set *set, const rw_allocator *allocator)
{
    rw_seen_set grown = *set;
    grown.capacity = set->capacity ? 2 * set->capacity : FIRST_CAPACITY;
    grown.entries = rw_zeroed(allocator, grown.capacity * sizeof(rw_seen));
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < set->capacity; i++)
        if (set->entries[i].round == set->round)
            *probe(&grown, set->entries[i].key) = set->entries[i];
    rw_seen_free(set, allocator);
    *set = grown;
    return true;
}

rw_seen *rw_seen_add(rw_seen_set *set, const rw_allocator *allocator, uintptr_t key)
{
    if (set->count >= set->capacity / 2 && !grow(set, allocator))
        return NULL;
    rw_seen *entry = probe(set, key);
    *entry = (rw_seen){.key = key, .round = set->round};
    set->count++;
    return entry;
}

void rw_seen_free(rw_seen_set *set, const rw_allocator *allocator)
{
    rw_release(allocator, set->entries, set->capacity * sizeof(rw_seen));
}
