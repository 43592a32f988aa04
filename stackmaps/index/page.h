/* A *page* indexes the safepoint entries and the bodies in 4 KiB of code. This file reads one.
 *
 * A safepoint is filed under the last byte of its call, so that it lies within its own body even if
 * the call is the body's last instruction. Entries are sorted by that address. To find one, a
 * look-up takes from `first` the entries of one *line* of 256 bytes, and then compares many of
 * their `keys` at once. A key is the low byte of an entry's address.
 *
 * A page's arrays either lie in a map file, or are the page's own: see own_page.h. */
#pragma once

#include "base/compiler.h"
#include "stackmaps/index/code.h"

enum { RW_PAGE_BITS = 12, RW_PAGE_SIZE = 1 << RW_PAGE_BITS, RW_SPARE_KEYS = 16 };
enum { RW_LINE_BITS = 8, RW_LINE_SIZE = 1 << RW_LINE_BITS, RW_LINES = RW_PAGE_SIZE / RW_LINE_SIZE };

/* The part of a body that lies in one page, from offset `start` up to `end`. */
typedef struct rw_page_extent {
    uint16_t start, end;
    uint32_t body; /* a number in the page's `group` or `codes` */
} rw_page_extent;

/* A safepoint entry as a page stores it. */
typedef struct rw_page_entry {
    _Atomic(uint16_t) descriptor; /* a number in the page's `descriptors` */
    uint16_t bitmap;
} rw_page_entry;

/* A look-up reads only the members from `keys` on. They come last, so that they adjoin the keys of
 * a page that has its own. */
typedef struct rw_page {
    const rw_page_extent *extents; /* ascending */
    union {
        const rw_code_group *group;
        _Atomic(rw_code *) *codes; /* if `is_own`; NULL for a body that has been removed */
    };
    const uint8_t *keys; /* followed by at least RW_SPARE_KEYS bytes, for SIMD loads */
    const rw_page_entry *entries;
    rw_descriptor *const *descriptors;
    _Atomic(uint16_t) first[RW_LINES + 1]; /* each line's first entry, and then the count */
    _Atomic(uint16_t) extent_count;
    bool is_own;
} rw_page;

/* Has no code. Its one entry stands in for that of an address that has no safepoint. */
extern const rw_page rw_empty_page;

/* Gives rw_no_descriptor if the entry has been removed. */
static inline const rw_descriptor *rw_page_descriptor(rw_descriptor *const *descriptors,
                                                      const rw_page_entry *entry)
{
    return descriptors[atomic_load_explicit(&entry->descriptor, memory_order_relaxed)];
}

/* Eight keys. Those beyond the line that is being searched may be changing, and are ignored. */
RW_UNSANITIZED static inline uint64_t rw_page_keys(const rw_page *page, size_t at)
{
    typedef uint64_t __attribute__((aligned(1), may_alias)) loose_keys;
    return *(const loose_keys *)(page->keys + at);
}

/* The entry at `address`, or NULL. A writer that appends entries raises `first` from the lowest
 * line up. Reading a line's end before its start therefore never gives it another line's entry. */
static inline const rw_page_entry *rw_page_find(const rw_page *page, uintptr_t address)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    const _Atomic(uint16_t) *line = &page->first[address % RW_PAGE_SIZE / RW_LINE_SIZE];
    const size_t end = atomic_load_explicit(&line[1], memory_order_acquire);
    for (size_t at = atomic_load_explicit(&line[0], memory_order_relaxed);;
         at += sizeof(uint64_t)) {
        uint64_t keys = rw_page_keys(page, at) ^ ones * (uint8_t)address;
        /* The lowest bit of `zeros` marks the first key that matches. Higher bits may be false. */
        uint64_t zeros = (keys - ones) & ~keys & ones << 7;
        if (__builtin_expect(zeros != 0, 1)) {
            at += (unsigned)__builtin_ctzll(zeros) / 8;
            return __builtin_expect(at < end, 1) ? &page->entries[at] : NULL;
        }
        if (at + sizeof keys >= end)
            return NULL;
    }
}

/* The safepoint entry at `address`, or 0. */
static inline rw_safepoint_entry rw_page_safepoint(const rw_page *page, uintptr_t address)
{
    const rw_page_entry *entry = rw_page_find(page, address);
    const rw_descriptor *desc =
        entry ? rw_page_descriptor(page->descriptors, entry) : &rw_no_descriptor;
    return desc != &rw_no_descriptor ? rw_entry_of(desc, entry->bitmap) : 0;
}

/* The offset of entry `at`. `*line` is a line no later than the entry's, and becomes the entry's.
 */
static inline uint16_t rw_page_entry_offset(const rw_page *page, uint32_t at, uint32_t *line)
{
    while (at >= atomic_load_explicit(&page->first[*line + 1], memory_order_relaxed))
        ++*line;
    return (uint16_t)(*line * RW_LINE_SIZE + page->keys[at]);
}

/* The index of the first entry at or after `offset`. */
uint32_t rw_page_entry_from(const rw_page *page, uint32_t offset);
/* The index of the first extent that ends after `offset`. */
uint32_t rw_page_extent_after(const rw_page *page, uint32_t offset);
/* The body of extent `index`, or NULL if it has been removed. */
rw_code *rw_page_extent_code(const rw_page *page, uint32_t index);
/* A body with code between offsets `start` and `end`, or NULL. `page` may be NULL. */
rw_code *rw_page_code(const rw_page *page, uint32_t start, uint32_t end);

/* Cuts a body's ranges at the boundaries of pages. It begins with only `info` set. */
typedef struct rw_extent_iter {
    const rw_code_info *info;
    uintptr_t bias; /* added to the body's address */
    uint32_t range;
    uintptr_t page; /* the address of the current extent's page */
    uint16_t start, end;
} rw_extent_iter;

bool rw_extent_next(rw_extent_iter *at);
