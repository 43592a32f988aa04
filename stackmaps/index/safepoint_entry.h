/* A safepoint as a walk reads it. Its site is two words, since a shape's address may use all 64
 * bits, as when the allocator tags it:
 *
 *     79        64 63                 0
 *    +------------+--------------------+
 *    | slot bitmap| address of a shape |
 *    +------------+--------------------+
 *
 * A runtime stores equal shapes once. The bitmap of the main window of a shape's commonest type is
 * kept out of it, because that is what varies most between safepoints. */
#ifndef STACKMAPS_SITE_H
#define STACKMAPS_SITE_H

#include "base/alloc.h"
#include "stackmaps/index/descriptor.h"

/* 0 is no site. */
typedef unsigned __int128 __attribute__((aligned(8))) rw_site;

static inline const rw_shape *rw_site_shape(rw_site site)
{
    return (const rw_shape *)(uintptr_t)site;
}

static inline rw_site rw_site_of(const rw_shape *shape, uint32_t bitmap)
{
    return (rw_site)bitmap << 64 | (uintptr_t)shape;
}

static inline uint32_t rw_site_bitmap(rw_site site)
{
    return (uint32_t)(site >> 64);
}

/* The shapes in use, hashed. Zeros make an empty set. It needs the writers' lock. */
typedef struct rw_shapes {
    struct rw_buckets *buckets;
    size_t count;
} rw_shapes;

/* The site of a valid safepoint, counted as one use of its shape; or 0 for lack of memory. */
rw_site rw_site_make(rw_shapes *shapes, rw_pool *pool, const rw_body *body,
                     const rw_safepoint *safepoint);
/* Counts one more use, or one less. Dropping accepts 0. */
rw_site rw_site_keep(rw_site site);
void rw_site_drop(rw_shapes *shapes, rw_pool *pool, rw_site site);

#endif
