/* Turning bitmaps of slots into the slots' addresses. */
#ifndef ARCH_EXPAND_H
#define ARCH_EXPAND_H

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

#endif
