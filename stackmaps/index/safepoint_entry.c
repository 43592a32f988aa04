/* The set in which a runtime shares its shapes. */
#include "stackmaps/index/safepoint_entry.h"

#include <string.h>

enum { KEY_START = offsetof(rw_descriptor, kept_registers) };

typedef struct rw_buckets {
    rw_block block;
    size_t count;
    rw_block *chains[];
} rw_buckets;

static const char *key_of(const rw_block *desc)
{
    return (const char *)desc + KEY_START;
}

/* The link that points at the shape equal to `shape`, or else the NULL that ends its chain. */
static rw_block **find_link(rw_buckets *buckets, const rw_block *desc)
{
    size_t size = desc->size - KEY_START;
    rw_block **link = &buckets->chains[rw_hash(RW_HASH_SEED, key_of(desc), size) % buckets->count];
    while (*link && ((*link)->size != desc->size || memcmp(key_of(*link), key_of(desc), size) != 0))
        link = &(*link)->next;
    return link;
}

static bool make_room(rw_descriptor_set *descs, rw_epoch_pool *pool)
{
    rw_buckets *old = descs->buckets;
    if (old && descs->count < old->count)
        return true;
    size_t count = 2 * descs->count + 15;
    rw_buckets *grown = rw_epoch_allocate(pool, sizeof *grown + count * sizeof(rw_block *));
    if (!grown)
        return false;
    grown->count = count;
    descs->buckets = grown;
    if (!old)
        return true;
    for (size_t i = 0; i < old->count; i++) {
        for (rw_block *desc = old->chains[i], *next; desc; desc = next) {
            next = desc->next;
            desc->next = NULL;
            *find_link(grown, desc) = desc;
        }
    }
    rw_epoch_free(pool, &old->block);
    return true;
}

rw_safepoint_entry rw_entry_make(rw_descriptor_set *descs, rw_epoch_pool *pool, const rw_body *body,
                                 const rw_safepoint *safepoint)
{
    uint32_t bitmap;
    rw_descriptor *desc = rw_descriptor_make(pool, body, safepoint, &bitmap);
    if (!desc)
        return 0;
    if (!make_room(descs, pool)) {
        rw_epoch_free(pool, &desc->block);
        return 0;
    }
    rw_block **link = find_link(descs->buckets, &desc->block);
    if (*link) {
        rw_epoch_free(pool, &desc->block);
        desc = (rw_descriptor *)*link;
    } else {
        *link = &desc->block;
        descs->count++;
    }
    return rw_entry_keep(rw_entry_of(desc, bitmap));
}

rw_safepoint_entry rw_entry_keep(rw_safepoint_entry site)
{
    ((rw_descriptor *)rw_entry_descriptor(site))->uses++;
    return site;
}

void rw_entry_drop(rw_descriptor_set *descs, rw_epoch_pool *pool, rw_safepoint_entry site)
{
    rw_descriptor *desc = (rw_descriptor *)rw_entry_descriptor(site);
    if (!desc || --desc->uses)
        return;
    *find_link(descs->buckets, &desc->block) = desc->block.next;
    rw_epoch_retire(pool, &desc->block);
    if (--descs->count == 0) {
        rw_epoch_free(pool, &descs->buckets->block);
        descs->buckets = NULL;
    }
}
