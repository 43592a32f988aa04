/* The kernels of arch/kernels.h, for Advanced SIMD. */
#include "arch/simd.h"

enum { GROUP = 8 }; /* words that are tested together */

/* Writes eight addresses, beginning with those of the slots that `byte` marks in the row at
 * `start`, and returns the end of the marked ones. `shift` halves the offsets if the slots are
 * narrow. */
RW_SIMD static inline rw_slot *expand_byte(rw_slot *out, uint64x2_t start, uint8_t byte,
                                           int8x8_t shift)
{
    uint16x8_t offsets = vmovl_u8(vshl_u8(vcreate_u8(rw_marked_words[byte]), shift));
    uint32x4_t first = vmovl_u16(vget_low_u16(offsets)), second = vmovl_high_u16(offsets);
    vst1q_u64((uint64_t *)out, vaddw_u32(start, vget_low_u32(first)));
    vst1q_u64((uint64_t *)out + 2, vaddw_high_u32(start, first));
    vst1q_u64((uint64_t *)out + 4, vaddw_u32(start, vget_low_u32(second)));
    vst1q_u64((uint64_t *)out + 6, vaddw_high_u32(start, second));
    return out + __builtin_popcount(byte);
}

RW_SIMD static size_t expand(const rw_slot_bitmap *bitmaps, size_t count, rw_row_kind kind,
                             rw_slot_list *list)
{
    const bool is_narrow = kind == RW_ROW_OF_NARROW_SLOTS;
    const int8x8_t shift = vdup_n_s8(is_narrow ? -1 : 0);
    const uint64x2_t half = vdupq_n_u64(RW_BITMAP_SLOTS / 2 * sizeof(rw_word) >> is_narrow);
    rw_slot *out = list->next, *full = list->full;
    size_t taken = 0;
    do {
        uint64x2_t start = vdupq_n_u64(bitmaps[taken].address);
        uint64_t bitmap = bitmaps[taken].bitmap;
        out = expand_byte(out, start, (uint8_t)bitmap, shift);
        if (kind != RW_SHORT_ROW_OF_WORDS)
            out = expand_byte(out, vaddq_u64(start, half), (uint8_t)(bitmap >> 8), shift);
    } while (++taken < count && out < full);
    list->next = out;
    return taken;
}

/* How far the low half of each of four words lies above the filter's low end. */
RW_SIMD static inline uint32x4_t distances(const rw_word *words, rw_prefilter filter)
{
    uint32x4_t halves =
        vuzp1q_u32(vld1q_u32((const uint32_t *)words), vld1q_u32((const uint32_t *)(words + 2)));
    return vsubq_u32(halves, vdupq_n_u32(filter.low));
}

RW_SIMD static inline uint32x4_t least_distances(const rw_word *words, rw_prefilter filter)
{
    return vminq_u32(distances(words, filter), distances(words + 4, filter));
}

RW_SIMD static bool any_match(const rw_word *words, size_t count, rw_prefilter filter)
{
    enum { BLOCK = 8 * GROUP };
    if (count < GROUP)
        return rw_portable_kernels.any_match(words, count, filter);
    uint32x4_t least = least_distances(words + count - GROUP, filter);
    for (; count > BLOCK; count -= BLOCK, words += BLOCK) {
#pragma GCC unroll 8
        for (size_t i = 0; i < BLOCK; i += GROUP)
            least = vminq_u32(least, least_distances(words + i, filter));
        if (vminvq_u32(least) <= filter.span)
            return true;
    }
    for (; count > GROUP; count -= GROUP, words += GROUP)
        least = vminq_u32(least, least_distances(words, filter));
    return vminvq_u32(least) <= filter.span;
}

RW_SIMD static inline uint32x4_t four_passing(const rw_word *words, rw_prefilter first,
                                              rw_prefilter second)
{
    return vorrq_u32(vcleq_u32(distances(words, first), vdupq_n_u32(first.span)),
                     vcleq_u32(distances(words, second), vdupq_n_u32(second.span)));
}

/* A mask with a bit for each word of a group, set if the word passes either filter. */
RW_SIMD static inline uint32_t passing(const rw_word *words, rw_prefilter first,
                                       rw_prefilter second)
{
    return vaddvq_u32((four_passing(words, first, second) & (uint32x4_t){1, 2, 4, 8}) |
                      (four_passing(words + 4, first, second) & (uint32x4_t){16, 32, 64, 128}));
}

/* Writes `start` plus the number of each set bit, and returns how many bits are set. */
RW_SIMD static inline size_t put_positions(uint16_t *out, uint32_t bits, size_t start)
{
    vst1q_u16(out, vaddw_u8(vdupq_n_u16((uint16_t)start),
                            vcreate_u8(rw_marked_words[bits] / sizeof(rw_word))));
    return (size_t)__builtin_popcount(bits);
}

RW_SIMD static size_t find_matches(const rw_word *words, size_t count,
                                   const rw_prefilter filters[2], uint16_t *positions, size_t most)
{
    if (count < GROUP)
        return rw_portable_kernels.find_matches(words, count, filters, positions, most);
    rw_prefilter first = filters[0], second = filters[1];
    size_t found = 0, at = 0;
    for (; at + GROUP < count; at += GROUP) {
        found += put_positions(positions + found, passing(words + at, first, second), at);
        if (found >= most)
            return found;
    }
    /* The last group is read so that it ends with the array, and may overlap the group before. The
     * shift drops the words that have been tested already. */
    uint32_t last = passing(words + count - GROUP, first, second) >> (at + GROUP - count);
    return found + put_positions(positions + found, last, at);
}

const rw_kernels rw_simd_kernels = {expand, any_match, find_matches};
