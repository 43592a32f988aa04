/* The portable kernels. A branch on a bit or a word would be mispredicted in most frames. So each
 * loop writes every candidate to its output, and advances the output only past those that count. */
#include "arch/kernels.h"

typedef uint64_t two_words __attribute__((vector_size(16), aligned(8), may_alias));
typedef int32_t four_halves __attribute__((vector_size(16), aligned(8), may_alias));
typedef uint32_t four_unsigned __attribute__((vector_size(16), aligned(8), may_alias));

/* Both tables are indexed by four bits that mark four consecutive words. They give the byte offsets
 * of the marked words, and how many those are. */
static const uint64_t offsets[16][4] __attribute__((aligned(64))) = {
    {0},  {0},     {8},     {0, 8},     {16},     {0, 16},     {8, 16},     {0, 8, 16},
    {24}, {0, 24}, {8, 24}, {0, 8, 24}, {16, 24}, {0, 16, 24}, {8, 16, 24}, {0, 8, 16, 24},
};
static const uint8_t counts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};

RW_ALWAYS_INLINE size_t expand_rows(const rw_slot_bitmap *bitmaps, size_t count, rw_row_kind kind,
                                    rw_slot_list *list)
{
    const bool is_narrow = kind == RW_ROW_OF_NARROW_SLOTS;
    const int parts = RW_BITMAP_SLOTS / (kind == RW_SHORT_ROW_OF_WORDS ? 8 : 4);
    rw_slot *out = list->next, *full = list->full;
    size_t taken = 0;
    do {
        two_words start = {bitmaps[taken].address, bitmaps[taken].address};
        uint64_t bitmap = bitmaps[taken].bitmap;
#pragma GCC unroll 4
        for (int part = 0; part < parts; part++, bitmap >>= 4) {
            const two_words *row = (const two_words *)offsets[bitmap % 16];
            ((two_words *)out)[0] = start + (row[0] >> (int)is_narrow);
            ((two_words *)out)[1] = start + (row[1] >> (int)is_narrow);
            out += counts[bitmap % 16];
            start += 4 * sizeof(rw_word) >> is_narrow;
        }
    } while (++taken < count && out < full);
    list->next = out;
    return taken;
}

static size_t expand(const rw_slot_bitmap *bitmaps, size_t count, rw_row_kind kind,
                     rw_slot_list *list)
{
    if (kind == RW_SHORT_ROW_OF_WORDS)
        return expand_rows(bitmaps, count, RW_SHORT_ROW_OF_WORDS, list);
    if (kind == RW_ROW_OF_WORDS)
        return expand_rows(bitmaps, count, RW_ROW_OF_WORDS, list);
    return expand_rows(bitmaps, count, RW_ROW_OF_NARROW_SLOTS, list);
}

static inline bool passes(rw_word word, rw_prefilter filter)
{
    return (uint32_t)word - filter.low <= filter.span;
}

/* Not every processor can compare vectors as unsigned. Flipping the top bit of both sides makes a
 * signed comparison give the same answer. */
RW_UNSANITIZED static bool any_match(const rw_word *words, size_t count, rw_prefilter filter)
{
    enum { GROUP = 16 };
    const uint32_t top = UINT32_C(1) << 31;
    size_t at = 0;
    for (; at + GROUP <= count; at += GROUP) {
        four_halves outside = {-1, -1, -1, -1};
#pragma GCC unroll 8
        for (size_t i = 0; i < GROUP; i += 2)
            outside &= (four_halves)(*(const four_unsigned *)&words[at + i] - (filter.low ^ top)) >
                       (int32_t)(filter.span ^ top);
        if (!(outside[0] & outside[2]))
            return true;
    }
    bool any = false;
    for (; at < count; at++)
        any |= passes(words[at], filter);
    return any;
}

RW_UNSANITIZED RW_ALWAYS_INLINE size_t find_matches_by(const rw_word *words, size_t count,
                                                       rw_prefilter first, rw_prefilter second,
                                                       uint16_t *positions, size_t most)
{
    enum { GROUP = 8 };
    size_t found = 0, at = 0;
    while (at + GROUP <= count && found < most) {
#pragma GCC unroll 8
        for (size_t i = 0; i < GROUP; i++, at++) {
            positions[found] = (uint16_t)at;
            found += (size_t)passes(words[at], first) | (size_t)passes(words[at], second);
        }
    }
    for (; at < count && found < most; at++) {
        positions[found] = (uint16_t)at;
        found += (size_t)passes(words[at], first) | (size_t)passes(words[at], second);
    }
    return found;
}

RW_UNSANITIZED static size_t find_matches(const rw_word *words, size_t count,
                                          const rw_prefilter filters[2], uint16_t *positions,
                                          size_t most)
{
    rw_prefilter first = filters[0], second = filters[1];
    return first.low == second.low && first.span == second.span
               ? find_matches_by(words, count, first, first, positions, most)
               : find_matches_by(words, count, first, second, positions, most);
}

const rw_kernels rw_portable_kernels = {expand, any_match, find_matches};
