/* The safepoints and bodies in 4 KiB of code.
 *
 * A safepoint goes by the last byte of its call, so that it lies in its own body even when the
 * call ends it. Sites are sorted by address; `first` narrows a search to one line of 256 bytes, and
 * `keys` has each site's low address byte, many of which are compared at once.
 *
 * A page is replaced, not changed, to add a body. To remove one, its entries are emptied. */
#pragma once

#include "stackmaps/index/safepoint_entry.h"

#include <rootwalk/code.h>
#include <string.h>

enum { RW_PAGE_BITS = 12, RW_PAGE_SIZE = 1 << RW_PAGE_BITS, RW_SPARE_KEYS = 16 };
enum { RW_LINE_BITS = 8, RW_LINE_SIZE = 1 << RW_LINE_BITS };

/* Part of a body, from offset `start` in the page up to `end`. */
typedef struct rw_piece {
    rw_code *code;
    uint16_t start, end;
} rw_piece;

/* A site as a page keeps it. Neighbours often share a shape, so its address lies further on in the
 * page, as far as `distance` entries would. */
typedef struct rw_page_entry {
    _Atomic(uint16_t) distance;
    uint16_t bitmap;
} rw_page_entry;

/* After the keys come the entries, the shapes' addresses, and the pieces' bounds and bodies in
 * ascending order, so that all that a look-up reads is close together. The first shape is
 * rw_no_descriptor, for the entries that have been removed. */
typedef struct rw_page {
    rw_block block;
    rw_page_entry *entries;
    uint16_t piece_count, live_pieces;
    uint16_t first[RW_PAGE_SIZE / RW_LINE_SIZE + 1]; /* the last is the number of entries */
    uint8_t keys[];                                  /* with RW_SPARE_KEYS to spare */
} rw_page;

static inline const rw_descriptor *const *rw_page_descriptors(const rw_page *page)
{
    size_t count = page->first[RW_PAGE_SIZE / RW_LINE_SIZE];
    return (const rw_descriptor *const *)(page->entries + count + count % 2);
}

/* An entry for an address that has no site. */
extern const struct rw_lone_entry {
    rw_page_entry entry;
    const rw_descriptor *desc;
} rw_no_entry;

/* rw_no_descriptor if the entry has been removed. */
static inline const rw_descriptor *rw_page_descriptor(const rw_page_entry *entry)
{
    return *(const rw_descriptor *const *)(entry + atomic_load_explicit(&entry->distance,
                                                                        memory_order_relaxed));
}

/* 0 if the entry is NULL, or has been removed. */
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
        uint64_t zeros = (keys - ones) & ~keys & ones << 7; /* its lowest bit is exact */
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
    rw_safepoint_entry site;
} rw_placed_entry;

/* A copy of `old`, which may be NULL, with a piece that overlaps none of its own, and that piece's
 * sites in ascending order. NULL for lack of memory. */
rw_page *rw_page_with(rw_epoch_pool *pool, const rw_page *old, const rw_piece *piece,
                      const rw_placed_entry *sites, size_t site_count);

/* Zeroes the piece that begins at offset `start`, and drops its sites. */
void rw_page_remove(rw_page *page, uint32_t start, rw_descriptor_set *descs, rw_epoch_pool *pool);
