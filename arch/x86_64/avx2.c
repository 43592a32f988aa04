/* The kernels of arch/kernels.h, for AVX2. */
#include "arch/simd.h"

enum { GROUP = 8 }; /* words whose low halves fill a vector */

/* Writes eight addresses, beginning with those of the slots that `byte` marks in the row at
 * `start`, and returns the end of the marked ones. `shift` halves the offsets if the slots are
 * narrow. */
RW_SIMD static inline rw_slot *expand_byte(rw_slot *out, __m256i start, uint8_t byte, int shift)
{
    const char *row = (const char *)&rw_marked_words[byte];
    __m256i first = _mm256_srli_epi64(_mm256_cvtepu8_epi64(_mm_loadu_si32(row)), shift);
    __m256i second = _mm256_srli_epi64(_mm256_cvtepu8_epi64(_mm_loadu_si32(row + 4)), shift);
    _mm256_storeu_si256((__m256i *)out, _mm256_add_epi64(start, first));
    _mm256_storeu_si256((__m256i *)out + 1, _mm256_add_epi64(start, second));
    return out + __builtin_popcount(byte);
}

RW_SIMD RW_ALWAYS_INLINE size_t expand_rows(const rw_slot_bitmap *bitmaps, size_t count,
                                            rw_row_kind kind, rw_slot_list *list)
{
    const int shift = kind == RW_ROW_OF_NARROW_SLOTS;
    const __m256i half =
        _mm256_set1_epi64x(RW_BITMAP_SLOTS / 2 * (int64_t)sizeof(rw_word) >> shift);
    rw_slot *out = list->next, *full = list->full;
    size_t taken = 0;
    do {
        __m256i start = _mm256_set1_epi64x((int64_t)bitmaps[taken].address);
        uint64_t bitmap = bitmaps[taken].bitmap;
        out = expand_byte(out, start, (uint8_t)bitmap, shift);
        if (kind != RW_SHORT_ROW_OF_WORDS)
            out = expand_byte(out, _mm256_add_epi64(start, half), (uint8_t)(bitmap >> 8), shift);
    } while (++taken < count && out < full);
    list->next = out;
    return taken;
}

RW_SIMD static size_t expand(const rw_slot_bitmap *bitmaps, size_t count, rw_row_kind kind,
                             rw_slot_list *list)
{
    if (kind == RW_SHORT_ROW_OF_WORDS)
        return expand_rows(bitmaps, count, RW_SHORT_ROW_OF_WORDS, list);
    if (kind == RW_ROW_OF_WORDS)
        return expand_rows(bitmaps, count, RW_ROW_OF_WORDS, list);
    return expand_rows(bitmaps, count, RW_ROW_OF_NARROW_SLOTS, list);
}

/* A prefilter, repeated in every lane. AVX2 compares only signed numbers, so both members have
 * their top bit flipped. */
typedef struct simd_filter {
    __m256i low, span;
} simd_filter;

RW_SIMD static inline simd_filter broadcast(rw_prefilter filter)
{
    const uint32_t top = UINT32_C(1) << 31;
    return (simd_filter){_mm256_set1_epi32((int32_t)(filter.low ^ top)),
                         _mm256_set1_epi32((int32_t)(filter.span ^ top))};
}

/* The low halves of a group of words, in the order 0 1 4 5 2 3 6 7. */
RW_SIMD static inline __m256i low_halves(const rw_word *words)
{
    return _mm256_castps_si256(
        _mm256_shuffle_ps(*(const __m256_u *)words, *(const __m256_u *)(words + 4), 0x88));
}

RW_SIMD static inline __m256i distances(const rw_word *words, simd_filter filter)
{
    return _mm256_sub_epi32(low_halves(words), filter.low);
}

RW_SIMD static inline bool has_inside(__m256i distance, simd_filter filter)
{
    return _mm256_movemask_epi8(_mm256_cmpgt_epi32(distance, filter.span)) != -1;
}

RW_SIMD static bool any_match(const rw_word *words, size_t count, rw_prefilter wanted)
{
    enum { BLOCK = 8 * GROUP };
    if (count < GROUP)
        return rw_portable_kernels.any_match(words, count, wanted);
    simd_filter filter = broadcast(wanted);
    __m256i least = distances(words + count - GROUP, filter);
    for (; count > BLOCK; count -= BLOCK, words += BLOCK) {
#pragma GCC unroll 8
        for (size_t i = 0; i < BLOCK; i += GROUP)
            least = _mm256_min_epi32(least, distances(words + i, filter));
        if (has_inside(least, filter))
            return true;
    }
    for (; count > GROUP; count -= GROUP, words += GROUP)
        least = _mm256_min_epi32(least, distances(words, filter));
    return has_inside(least, filter);
}

/* A mask with a bit for each word of a group, set if the word passes either filter. */
RW_SIMD static inline uint32_t passing(const rw_word *words, simd_filter first, simd_filter second)
{
    __m256i outside = _mm256_and_si256(_mm256_cmpgt_epi32(distances(words, first), first.span),
                                       _mm256_cmpgt_epi32(distances(words, second), second.span));
    outside = _mm256_permute4x64_epi64(outside, _MM_SHUFFLE(3, 1, 2, 0));
    return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(outside)) ^ UINT8_MAX;
}

/* Writes `start` plus the number of each set bit, and returns how many bits are set. */
RW_SIMD static inline size_t put_positions(uint16_t *out, uint32_t bits, __m128i start)
{
    __m128i numbers = _mm_srli_epi16(_mm_cvtepu8_epi16(_mm_loadu_si64(&rw_marked_words[bits])), 3);
    _mm_storeu_si128((__m128i *)out, _mm_add_epi16(numbers, start));
    return (size_t)__builtin_popcount(bits);
}

RW_SIMD static size_t find_matches(const rw_word *words, size_t count,
                                   const rw_prefilter filters[2], uint16_t *positions, size_t most)
{
    if (count < GROUP)
        return rw_portable_kernels.find_matches(words, count, filters, positions, most);
    simd_filter first = broadcast(filters[0]), second = broadcast(filters[1]);
    __m128i start = _mm_setzero_si128();
    size_t found = 0, at = 0;
    for (; at + GROUP < count; at += GROUP) {
        found += put_positions(positions + found, passing(words + at, first, second), start);
        if (found >= most)
            return found;
        start = _mm_add_epi16(start, _mm_set1_epi16(GROUP));
    }
    /* The last group is read so that it ends with the array, and may overlap the group before. The
     * shift drops the words that have been tested already. */
    uint32_t last = passing(words + count - GROUP, first, second) >> (at + GROUP - count);
    return found + put_positions(positions + found, last, start);
}

const rw_kernels rw_simd_kernels = {expand, any_match, find_matches};
