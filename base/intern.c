#include "base/intern.h"

#include <string.h>

/* Buckets and `next` hold an entry's number plus 1, or 0. */
typedef struct entry {
    uint32_t start, size, hash, next;
} entry;

static void link_entry(rw_interner *interner, uint32_t number)
{
    entry *linked = (entry *)interner->entries.items + number;
    uint32_t *bucket = (uint32_t *)interner->buckets.items + linked->hash % interner->buckets.count;
    linked->next = *bucket;
    *bucket = number + 1;
}

static bool make_room(rw_interner *interner, const rw_allocator *allocator)
{
    rw_vector *buckets = &interner->buckets;
    if (interner->entries.count < buckets->count)
        return true;
    if (!rw_vector_append(buckets, allocator, NULL, (size_t)buckets->count + 15, sizeof(uint32_t)))
        return false;
    memset(buckets->items, 0, buckets->count * sizeof(uint32_t));
    for (uint32_t i = 0; i < interner->entries.count; i++)
        link_entry(interner, i);
    return true;
}

bool rw_intern(rw_interner *interner, const rw_allocator *allocator, const void *bytes, size_t size,
               uint32_t *number)
{
    if (!make_room(interner, allocator))
        return false;
    uint32_t hash = (uint32_t)(rw_hash(RW_HASH_SEED, bytes, size) >> 24);
    const entry *entries = interner->entries.items;
    const uint32_t *buckets = interner->buckets.items;
    for (uint32_t at = buckets[hash % interner->buckets.count]; at; at = entries[at - 1].next) {
        const entry *other = &entries[at - 1];
        if (other->hash == hash && other->size == size &&
            (!size || memcmp((char *)interner->bytes.items + other->start, bytes, size) == 0)) {
            *number = at - 1;
            return true;
        }
    }
    entry added = {interner->bytes.count, (uint32_t)size, hash, 0};
    if (!rw_vector_append(&interner->bytes, allocator, bytes, size, 1) ||
        !rw_vector_append(&interner->entries, allocator, &added, 1, sizeof added))
        return false;
    *number = interner->entries.count - 1;
    link_entry(interner, *number);
    return true;
}

void rw_interner_free(rw_interner *interner, const rw_allocator *allocator)
{
    rw_vector_free(&interner->bytes, allocator, 1);
    rw_vector_free(&interner->entries, allocator, sizeof(entry));
    rw_vector_free(&interner->buckets, allocator, sizeof(uint32_t));
}
