/* The loops of a scan that go over many words at once. Each has a portable form, and a wide one
 * that uses the processor's vector instructions. */
#pragma once

#include "base/compiler.h"

#include <rootwalk/slot.h>
#include <stddef.h>

enum { RW_BITMAP_SLOTS = 16 };

/* Bit i of the bitmap marks slot i of the row that begins at `address`. */
typedef struct rw_slot_bitmap {
    uintptr_t address;
    uint64_t bitmap;
} rw_slot_bitmap;

/* What is true of all the windows of one call. */
typedef enum rw_row_kind {
    RW_ROW_OF_WORDS,
    RW_SHORT_ROW_OF_WORDS, /* only the first half of its slots can be marked */
    RW_ROW_OF_NARROW_SLOTS,
} rw_row_kind;

/* A buffer of slot addresses. It is drained once `next` reaches `full`, but has room for
 * RW_BITMAP_SLOTS more, so that a loop can write a fixed number and then keep those that count. */
typedef struct rw_slot_list {
    rw_slot *start, *next, *full;
} rw_slot_list;

/* The words w for which (uint32_t)(w - low) <= span. Testing only the low halves takes twice as
 * many words to a vector. It lets some others through, so a match is only a candidate. */
typedef struct rw_prefilter {
    uint32_t low, span;
} rw_prefilter;

/* How many positions `sift` may write beyond those asked for. */
enum { RW_MATCH_SLACK = 16 };

typedef struct rw_kernels {
    /* Appends the slots of one window after another until the list is full, and returns how many
     * windows it took, which is at least one. */
    size_t (*expand)(const rw_slot_bitmap *windows, size_t count, rw_row_kind kind,
                     rw_slot_list *list);
    /* Whether any of the words passes the prefilter. */
    bool (*any_match)(const rw_word *words, size_t count, rw_prefilter filter);
    /* Writes the positions of the words that pass either prefilter, in order, and returns how many
     * there are. It may stop once it has `most`. There are at most 65,536 words. */
    size_t (*find_matches)(const rw_word *words, size_t count, const rw_prefilter filters[2],
                           uint16_t *positions, size_t most);
} rw_kernels;

extern const rw_kernels rw_portable_kernels;
/* Only if rw_has_simd(). */
extern const rw_kernels rw_simd_kernels;

static inline const rw_kernels *rw_kernels_for(bool uses_simd)
{
    return uses_simd ? &rw_simd_kernels : &rw_portable_kernels;
}
