/* A *page* indexes the safepoint entries and the bodies in 4 KiB of code.
 *
 * A safepoint is filed under the last byte of its call, so that it lies within its own body even if
 * the call is the body's last instruction. Entries are sorted by that address. To find one, a
 * look-up takes from `first` the entries of one *line* of 256 bytes, and then compares many of
 * their `keys` at once. A key is the low byte of an entry's address.
 *
 * Readers take no lock. So adding a body replaces the page by a copy, and removing a body only
 * empties its entries in place. */
#pragma once

#include "stackmaps/index/safepoint_entry.h"

#include <rootwalk/code.h>
#include <string.h>

enum { RW_PAGE_BITS = 12, RW_PAGE_SIZE = 1 << RW_PAGE_BITS, RW_SPARE_KEYS = 16 };
enum { RW_LINE_BITS = 8, RW_LINE_SIZE = 1 << RW_LINE_BITS };

/* The part of a body that lies in one page, from offset `start` up to `end`. */
typedef struct rw_page_extent {
    rw_code *code;
    uint16_t start, end;
} rw_page_extent;

/* A safepoint entry as a page stores it. Neighbouring entries often share a descriptor, so the
 * descriptor's address is stored further on in the page, at `this entry + distance`. */
typedef struct rw_page_entry {
    _Atomic(uint16_t) distance;
    uint16_t bitmap;
} rw_page_entry;

/* After the keys come the entries, the descriptors' addresses, the extents' bounds, and the
 * extents' bodies. That order keeps all that a look-up reads close together. Extents ascend. The
 * first descriptor is rw_no_descriptor, to which removed entries point. */
typedef struct rw_page {
    rw_block block;
    rw_page_entry *entries;
    uint16_t extent_count, live_extents;
    uint16_t
        first[RW_PAGE_SIZE / RW_LINE_SIZE + 1]; /* each line's first entry, and then the count */
    uint8_t keys[];                             /* padded by RW_SPARE_KEYS, for SIMD loads */
} rw_page;

static inline const rw_descriptor *const *rw_page_descriptors(const rw_page *page)
{
    size_t count = page->first[RW_PAGE_SIZE / RW_LINE_SIZE];
    return (const rw_descriptor *const *)(page->entries + count + count % 2);
}

/* Stands in for the entry of an address that has no safepoint. */
extern const struct rw_lone_entry {
    rw_page_entry entry;
    const rw_descriptor *desc;
} rw_no_entry;

/* Gives rw_no_descriptor if the entry has been removed. */
static inline const rw_descriptor *rw_page_descriptor(const rw_page_entry *entry)
{
    return *(const rw_descriptor *const *)(entry + atomic_load_explicit(&entry->distance,
                                                                        memory_order_relaxed));
}

/* Gives 0 if the entry is NULL, or has been removed. */
static inline rw_safepoint_entry rw_page_safepoint(const rw_page_entry *entry)
{
    const rw_descriptor *desc = entry ? rw_page_descriptor(entry) : &rw_no_descriptor;
    return desc != &rw_no_descriptor ? rw_entry_of(desc, entry->bitmap) : 0;
}

/* The entry at `address`, or NULL. */
static inline const rw_page_entry *rw_page_find(const rw_page *page, uintptr_t address)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    const uint16_t *line = &page->first[address % RW_PAGE_SIZE / RW_LINE_SIZE];
    for (size_t at = line[0];; at += sizeof(uint64_t)) {
        uint64_t keys;
        memcpy(&keys, page->keys + at, sizeof keys);
        keys ^= ones * (uint8_t)address;
        /* The lowest bit of `zeros` marks the first key that matches. Higher bits may be false. */
        uint64_t zeros = (keys - ones) & ~keys & ones << 7;
        if (__builtin_expect(zeros != 0, 1)) {
            at += (unsigned)__builtin_ctzll(zeros) / 8;
            return __builtin_expect(at < line[1], 1) ? &page->entries[at] : NULL;
        }
        if (at + sizeof keys >= line[1])
            return NULL;
    }
}

/* A body with code between offsets `start` and `end`, or NULL. `page` may be NULL. */
rw_code *rw_page_code(const rw_page *page, uint32_t start, uint32_t end);

typedef struct rw_placed_entry {
    uintptr_t address;
    rw_safepoint_entry entry;
} rw_placed_entry;

/* Returns a copy of `old`, which may be NULL, with one more extent and that extent's entries. The
 * extent must overlap no other, and the entries must ascend. Returns NULL for lack of memory. */
rw_page *rw_page_with(rw_epoch_pool *pool, const rw_page *old, const rw_page_extent *extent,
                      const rw_placed_entry *entries, size_t entry_count);

/* Empties the extent that begins at offset `start`, and drops its safepoint entries. */
void rw_page_remove(rw_page *page, uint32_t start, rw_descriptor_set *descs, rw_epoch_pool *pool);
