/* A *safepoint entry* is what a walk finds for a return address: the address of a frame descriptor
 * in the low 64 bits, and a slot bitmap in the 16 bits above. The two cannot share a word, because
 * an allocator that tags its pointers may use all 64 bits.
 *
 * The bitmap marks the main slots of the descriptor's commonest type. It is what varies most
 * between safepoints, so keeping it out of the descriptor lets many safepoints share one. A runtime
 * stores equal descriptors once, and counts the entries that use each. */
#pragma once

#include "base/hash.h"
#include "stackmaps/index/descriptor.h"

/* 0 stands for no entry. */
typedef unsigned __int128 __attribute__((aligned(8))) rw_safepoint_entry;

static inline const rw_descriptor *rw_entry_descriptor(rw_safepoint_entry entry)
{
    return (const rw_descriptor *)(uintptr_t)entry;
}

static inline rw_safepoint_entry rw_entry_of(const rw_descriptor *desc, uint32_t bitmap)
{
    return (rw_safepoint_entry)bitmap << 64 | (uintptr_t)desc;
}

static inline uint32_t rw_entry_bitmap(rw_safepoint_entry entry)
{
    return (uint32_t)(entry >> 64);
}

/* The descriptors in use, keyed by the hash of their contents. Only writers use the set. */
typedef rw_hash_table rw_descriptor_set;

/* Returns the entry for a valid safepoint, counted as one use of its descriptor; or 0 for lack of
 * memory. */
rw_safepoint_entry rw_entry_make(rw_descriptor_set *descs, rw_epoch_pool *pool, const rw_body *body,
                                 const rw_safepoint *safepoint);
/* Counts one more use of the entry's descriptor, and returns the entry. */
rw_safepoint_entry rw_entry_keep(rw_safepoint_entry entry);
/* Counts one use less, and retires the descriptor after its last. Accepts 0. */
void rw_entry_drop(rw_descriptor_set *descs, rw_epoch_pool *pool, rw_safepoint_entry entry);
