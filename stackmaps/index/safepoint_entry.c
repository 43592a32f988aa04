/* Shares equal frame descriptors among a runtime's safepoint entries. */
#include "stackmaps/index/safepoint_entry.h"

#include "base/epoch.h"

#include <string.h>

enum { KEY_START = offsetof(rw_descriptor, kept_registers) };

static uint64_t hash_of(const rw_descriptor *desc)
{
    return rw_hash(RW_HASH_SEED, (const char *)desc + KEY_START, desc->block.size - KEY_START);
}

/* The set's entry for the descriptor that equals `desc`, or NULL. */
static rw_hash_entry *find_equal(const rw_descriptor_set *descs, uint64_t hash,
                                 const rw_descriptor *desc)
{
    size_t size = desc->block.size;
    for (rw_hash_entry *at = NULL; (at = rw_hash_find(descs, hash, at));)
        if (((const rw_descriptor *)at->value)->block.size == size &&
            memcmp((const char *)at->value + KEY_START, (const char *)desc + KEY_START,
                   size - KEY_START) == 0)
            return at;
    return NULL;
}

rw_safepoint_entry rw_entry_make(rw_descriptor_set *descs, rw_epoch_pool *pool, const rw_body *body,
                                 const rw_safepoint *safepoint)
{
    uint32_t bitmap;
    rw_descriptor *desc = rw_descriptor_make(pool, body, safepoint, &bitmap);
    if (!desc)
        return 0;
    uint64_t hash = hash_of(desc);
    const rw_hash_entry *equal = find_equal(descs, hash, desc);
    size_t capacity = descs->capacity;
    if (equal || !rw_hash_add(descs, &pool->allocator, hash, (uintptr_t)desc)) {
        rw_epoch_free(pool, &desc->block);
        desc = equal ? (rw_descriptor *)equal->value : NULL;
    }
    /* The set's table is no block of the pool, but counts towards the pool's memory. */
    pool->bytes += (descs->capacity - capacity) * sizeof(rw_hash_entry);
    return desc ? rw_entry_keep(rw_entry_of(desc, bitmap)) : 0;
}

rw_safepoint_entry rw_entry_keep(rw_safepoint_entry entry)
{
    ((rw_descriptor *)rw_entry_descriptor(entry))->uses++;
    return entry;
}

void rw_entry_drop(rw_descriptor_set *descs, rw_epoch_pool *pool, rw_safepoint_entry entry)
{
    rw_descriptor *desc = (rw_descriptor *)rw_entry_descriptor(entry);
    if (!desc || --desc->uses)
        return;
    rw_hash_remove(descs, find_equal(descs, hash_of(desc), desc));
    if (descs->count == 0) {
        pool->bytes -= descs->capacity * sizeof(rw_hash_entry);
        rw_hash_clear(descs, &pool->allocator);
    }
    rw_epoch_retire(pool, &desc->block);
}
