/* The scan's inner loops over words and bitmaps. */
#ifndef ARCH_KERNELS_H
#define ARCH_KERNELS_H

#include <rootwalk/slot.h>
#include <stddef.h>

enum { RW_WINDOW_SLOTS = 16, RW_WINDOW_SIZE = RW_WINDOW_SLOTS * sizeof(rw_word) };

/* Bit i of the bitmap marks the word i after `address`. */
typedef struct rw_placed_window {
    uintptr_t address;
    uint64_t bitmap;
} rw_placed_window;

/* Writes the marked slots, and returns their end. It may scribble on a window's worth more. */
typedef rw_slot *rw_expander(const rw_placed_window *windows, size_t count, rw_slot *out);

rw_expander rw_expand_portably;

/* The rest need rw_has_wide. */
rw_expander rw_expand_widely;

enum { RW_PROBE_WORDS = 8 };

/* Returns whether there is a word w with (uint32_t)(w - low) <= span. If so, it has written a bit
 * for each word, lowest first, in count / 8 + 1 bytes. It needs RW_PROBE_WORDS words or more. */
bool rw_probe(const rw_word *words, size_t count, uint32_t low, uint32_t span, uint8_t *bits);

#endif
