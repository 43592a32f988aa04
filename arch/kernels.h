/* The loops of a scan that go over many words at once. Each has a portable form, and a wide one
 * that uses the processor's vector instructions. */
#ifndef ARCH_KERNELS_H
#define ARCH_KERNELS_H

#include <rootwalk/slot.h>
#include <stddef.h>

enum { RW_WINDOW_SLOTS = 16 };

/* Bit i of the bitmap marks slot i of the row that begins at `address`. */
typedef struct rw_placed_window {
    uintptr_t address;
    uint64_t bitmap;
} rw_placed_window;

/* What is true of all the windows of one call. */
typedef enum rw_row_kind {
    RW_ROW_OF_WORDS,
    RW_SHORT_ROW_OF_WORDS, /* only the first half of its slots can be marked */
    RW_ROW_OF_NARROW_SLOTS,
} rw_row_kind;

/* A buffer of slot addresses. It is drained once `next` reaches `full`, but has room for
 * RW_WINDOW_SLOTS more, so that a loop can write a fixed number and then keep those that count. */
typedef struct rw_slot_list {
    rw_slot *start, *next, *full;
} rw_slot_list;

/* The words w for which (uint32_t)(w - low) <= span. Testing only the low halves takes twice as
 * many words to a vector. It lets some others through, so a match is only a candidate. */
typedef struct rw_prefilter {
    uint32_t low, span;
} rw_prefilter;

/* How many positions `sift` may write beyond those asked for. */
enum { RW_SIFT_SLACK = 16 };

typedef struct rw_kernels {
    /* Appends the slots of one window after another until the list is full, and returns how many
     * windows it took, which is at least one. */
    size_t (*expand)(const rw_placed_window *windows, size_t count, rw_row_kind kind,
                     rw_slot_list *list);
    /* Whether any of the words passes the prefilter. */
    bool (*probe)(const rw_word *words, size_t count, rw_prefilter filter);
    /* Writes the positions of the words that pass either prefilter, in order, and returns how many
     * there are. It may stop once it has `most`. There are at most 65,536 words. */
    size_t (*sift)(const rw_word *words, size_t count, const rw_prefilter filters[2],
                   uint16_t *positions, size_t most);
} rw_kernels;

extern const rw_kernels rw_portable_kernels;
/* Only if rw_has_wide(). */
extern const rw_kernels rw_wide_kernels;

static inline const rw_kernels *rw_kernels_for(bool is_wide)
{
    return is_wide ? &rw_wide_kernels : &rw_portable_kernels;
}

#define RW_ALWAYS_INLINE static inline __attribute__((always_inline))

/* For code that reads every word of a frame, including those that a sanitizer guards. */
#define RW_UNSANITIZED __attribute__((no_sanitize("address", "thread")))

/* For a condition that varies from frame to frame, so that a branch would be mispredicted. */
static inline uintptr_t rw_choose(bool condition, uintptr_t if_true, uintptr_t if_false)
{
    __asm__("" : "+r"(if_true), "+r"(if_false));
    return __builtin_expect_with_probability(condition, 1, 0.5) ? if_true : if_false;
}

#endif
