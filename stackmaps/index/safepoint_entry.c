/* The set in which a runtime shares its shapes. */
#include "stackmaps/index/safepoint_entry.h"

#include <string.h>

enum { KEY_START = offsetof(rw_shape, kept_registers) };

typedef struct rw_buckets {
    rw_block block;
    size_t count;
    rw_block *chains[];
} rw_buckets;

static const char *key_of(const rw_block *shape)
{
    return (const char *)shape + KEY_START;
}

/* The link that points at the shape equal to `shape`, or else the NULL that ends its chain. */
static rw_block **find_link(rw_buckets *buckets, const rw_block *shape)
{
    size_t size = shape->size - KEY_START;
    rw_block **link = &buckets->chains[rw_hash(RW_HASH_SEED, key_of(shape), size) % buckets->count];
    while (*link &&
           ((*link)->size != shape->size || memcmp(key_of(*link), key_of(shape), size) != 0))
        link = &(*link)->next;
    return link;
}

static bool make_room(rw_shapes *shapes, rw_pool *pool)
{
    rw_buckets *old = shapes->buckets;
    if (old && shapes->count < old->count)
        return true;
    size_t count = 2 * shapes->count + 15;
    rw_buckets *grown = rw_pool_allocate(pool, sizeof *grown + count * sizeof(rw_block *));
    if (!grown)
        return false;
    grown->count = count;
    shapes->buckets = grown;
    if (!old)
        return true;
    for (size_t i = 0; i < old->count; i++) {
        for (rw_block *shape = old->chains[i], *next; shape; shape = next) {
            next = shape->next;
            shape->next = NULL;
            *find_link(grown, shape) = shape;
        }
    }
    rw_pool_free(pool, &old->block);
    return true;
}

rw_site rw_site_make(rw_shapes *shapes, rw_pool *pool, const rw_body *body,
                     const rw_safepoint *safepoint)
{
    uint32_t bitmap;
    rw_shape *shape = rw_shape_make(pool, body, safepoint, &bitmap);
    if (!shape)
        return 0;
    if (!make_room(shapes, pool)) {
        rw_pool_free(pool, &shape->block);
        return 0;
    }
    rw_block **link = find_link(shapes->buckets, &shape->block);
    if (*link) {
        rw_pool_free(pool, &shape->block);
        shape = (rw_shape *)*link;
    } else {
        *link = &shape->block;
        shapes->count++;
    }
    return rw_site_keep(rw_site_of(shape, bitmap));
}

rw_site rw_site_keep(rw_site site)
{
    ((rw_shape *)rw_site_shape(site))->uses++;
    return site;
}

void rw_site_drop(rw_shapes *shapes, rw_pool *pool, rw_site site)
{
    rw_shape *shape = (rw_shape *)rw_site_shape(site);
    if (!shape || --shape->uses)
        return;
    *find_link(shapes->buckets, &shape->block) = shape->block.next;
    rw_pool_retire(pool, &shape->block);
    if (--shapes->count == 0) {
        rw_pool_free(pool, &shapes->buckets->block);
        shapes->buckets = NULL;
    }
}
