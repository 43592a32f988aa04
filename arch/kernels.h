/* Kernels: the loops of a scan that go over many words at once. Each has a portable form, and a
 * SIMD form that uses the processor's vector instructions. */
#pragma once

#include "base/compiler.h"

#include <rootwalk/slot.h>
#include <stddef.h>

enum { RW_BITMAP_SLOTS = 16 };

/* A slot bitmap describes a row of RW_BITMAP_SLOTS consecutive slots, which begins at `address`.
 * Bit i is set if slot i is a root. */
typedef struct rw_slot_bitmap {
    uintptr_t address;
    uint64_t bitmap;
} rw_slot_bitmap;

/* The kind of row that all the bitmaps of one call describe. */
typedef enum rw_row_kind {
    RW_ROW_OF_WORDS,
    RW_SHORT_ROW_OF_WORDS, /* only the first half of its slots can be marked */
    RW_ROW_OF_NARROW_SLOTS,
} rw_row_kind;

/* A buffer of slot addresses, which its owner drains once `next` reaches `full`. There is room for
 * RW_BITMAP_SLOTS more after that, so that a loop can write a fixed number of addresses and then
 * keep only those of roots. */
typedef struct rw_slot_list {
    rw_slot *start, *next, *full;
} rw_slot_list;

/* A range prefilter, which passes the words w for which (uint32_t)(w - low) <= span. Testing only
 * the low halves fits twice as many words in a vector. Some words outside the range pass too, so a
 * match is only a candidate. */
typedef struct rw_prefilter {
    uint32_t low, span;
} rw_prefilter;

/* How many positions `find_matches` may write beyond those asked for. */
enum { RW_MATCH_SLACK = 16 };

typedef struct rw_kernels {
    /* Appends the marked slots of one bitmap after another until the list is full. Returns how many
     * bitmaps it took, which is at least one. */
    size_t (*expand)(const rw_slot_bitmap *bitmaps, size_t count, rw_row_kind kind,
                     rw_slot_list *list);
    /* Whether any of the words passes the prefilter. */
    bool (*any_match)(const rw_word *words, size_t count, rw_prefilter filter);
    /* Writes the positions of the words that pass either prefilter, in order, and returns how many
     * there are. The kernel may stop once it has `most`. `count` is at most 65,536. */
    size_t (*find_matches)(const rw_word *words, size_t count, const rw_prefilter filters[2],
                           uint16_t *positions, size_t most);
} rw_kernels;

extern const rw_kernels rw_portable_kernels;
/* These may be called only if rw_has_simd() is true. */
extern const rw_kernels rw_simd_kernels;

static inline const rw_kernels *rw_kernels_for(bool uses_simd)
{
    return uses_simd ? &rw_simd_kernels : &rw_portable_kernels;
}
