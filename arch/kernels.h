/* The scan's inner loops over slot bitmaps, in the processor's vector instructions if it has them.
 */
#ifndef ARCH_KERNELS_H
#define ARCH_KERNELS_H

#include <rootwalk/value.h>
#include <stddef.h>

enum { RW_WINDOW_SLOTS = 16, RW_WINDOW_SIZE = RW_WINDOW_SLOTS * sizeof(rw_word) };

/* Bit i of the bitmap marks the word i after `address`. */
typedef struct rw_placed_window {
    uintptr_t address;
    uint64_t bitmap;
} rw_placed_window;

typedef struct rw_kernels {
    /* Writes the marked slots, and returns their end. It may scribble on a window's worth more. */
    rw_slot *(*expand)(const rw_placed_window *windows, size_t count, rw_slot *out);
    /* NULL, or a way to save on that: unmarks the slots that hold nothing in the `size` bytes from
     * `low`, and drops the windows that this empties. Returns how many slots it unmarked. It reads
     * every word of a window, marked or not. */
    size_t (*select)(rw_placed_window *windows, size_t *count, uintptr_t low, uintptr_t size);
} rw_kernels;

extern const rw_kernels rw_portable_kernels;

/* The best that this processor can run. */
const rw_kernels *rw_arch_kernels(void);

#endif
