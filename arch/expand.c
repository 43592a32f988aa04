#include "arch/expand.h"

typedef uint64_t two_words __attribute__((vector_size(16), aligned(8), may_alias));

/* For each value of four bits: the byte offsets of the words that it marks. */
static const uint64_t offsets[16][4] __attribute__((aligned(64))) = {
    {0},  {0},     {8},     {0, 8},     {16},     {0, 16},     {8, 16},     {0, 8, 16},
    {24}, {0, 24}, {8, 24}, {0, 8, 24}, {16, 24}, {0, 16, 24}, {8, 16, 24}, {0, 8, 16, 24},
};
static const uint8_t counts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};

/* A loop over the bits would be mispredicted in most frames. So this always writes four addresses
 * for four bits, and lets the next ones overwrite those that do not count. */
rw_slot *rw_expand_portably(const rw_placed_window *windows, size_t count, rw_slot *out)
{
    for (size_t i = 0; i < count; i++) {
        two_words start = {windows[i].address, windows[i].address};
        uint64_t bitmap = windows[i].bitmap;
#pragma GCC unroll 4
        for (int part = 0; part < RW_WINDOW_SLOTS / 4; part++, bitmap >>= 4, start += 32) {
            ((two_words *)out)[0] = start + ((const two_words *)offsets[bitmap % 16])[0];
            ((two_words *)out)[1] = start + ((const two_words *)offsets[bitmap % 16])[1];
            out += counts[bitmap % 16];
        }
    }
    return out;
}
