/* The table by which the SIMD kernels turn a byte of a bitmap into a list of offsets. */
#include "arch/simd.h"

/* The table's entry for the byte `b` has one item for each set bit. The item's value is 8 times the
 * bit's number, and its place in the entry is the number of set bits below that bit. */
#define ITEM(b, bit)                                                                               \
    ((uint64_t)((b) >> (bit)&1) * 8 * (bit) << 8 * __builtin_popcount((b) % (1 << (bit))))
#define ROW1(b)                                                                                    \
    (ITEM(b, 1) | ITEM(b, 2) | ITEM(b, 3) | ITEM(b, 4) | ITEM(b, 5) | ITEM(b, 6) | ITEM(b, 7))
#define ROW4(b) ROW1(b), ROW1((b) + 1), ROW1((b) + 2), ROW1((b) + 3)
#define ROW16(b) ROW4(b), ROW4((b) + 4), ROW4((b) + 8), ROW4((b) + 12)
#define ROW64(b) ROW16(b), ROW16((b) + 16), ROW16((b) + 32), ROW16((b) + 48)

const uint64_t rw_marked_words[256] = {ROW64(0), ROW64(64), ROW64(128), ROW64(192)};
