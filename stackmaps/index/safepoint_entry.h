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
#pragma once

#include "base/hash.h"
#include "stackmaps/index/descriptor.h"

/* 0 is no site. */
typedef unsigned __int128 __attribute__((aligned(8))) rw_safepoint_entry;

static inline const rw_descriptor *rw_entry_descriptor(rw_safepoint_entry site)
{
    return (const rw_descriptor *)(uintptr_t)site;
}

static inline rw_safepoint_entry rw_entry_of(const rw_descriptor *desc, uint32_t bitmap)
{
    return (rw_safepoint_entry)bitmap << 64 | (uintptr_t)desc;
}

static inline uint32_t rw_entry_bitmap(rw_safepoint_entry site)
{
    return (uint32_t)(site >> 64);
}

/* The shapes in use, hashed. Zeros make an empty set. It needs the writers' lock. */
typedef struct rw_descriptor_set {
    struct rw_buckets *buckets;
    size_t count;
} rw_descriptor_set;

/* The site of a valid safepoint, counted as one use of its shape; or 0 for lack of memory. */
rw_safepoint_entry rw_entry_make(rw_descriptor_set *descs, rw_epoch_pool *pool, const rw_body *body,
                                 const rw_safepoint *safepoint);
/* Counts one more use, or one less. Dropping accepts 0. */
rw_safepoint_entry rw_entry_keep(rw_safepoint_entry site);
void rw_entry_drop(rw_descriptor_set *descs, rw_epoch_pool *pool, rw_safepoint_entry site);
