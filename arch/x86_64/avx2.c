#include "arch/wide.h"

/* For each value of a byte: the byte offsets of the words that it marks, lowest first. A bit's
 * place in its row is the number of set bits below it. */
#define ITEM(b, bit)                                                                               \
    ((uint64_t)((b) >> (bit)&1) * 8 * (bit) << 8 * __builtin_popcount((b) % (1 << (bit))))
#define ROW1(b)                                                                                    \
    (ITEM(b, 1) | ITEM(b, 2) | ITEM(b, 3) | ITEM(b, 4) | ITEM(b, 5) | ITEM(b, 6) | ITEM(b, 7))
#define ROW4(b) ROW1(b), ROW1((b) + 1), ROW1((b) + 2), ROW1((b) + 3)
#define ROW16(b) ROW4(b), ROW4((b) + 4), ROW4((b) + 8), ROW4((b) + 12)
#define ROW64(b) ROW16(b), ROW16((b) + 16), ROW16((b) + 32), ROW16((b) + 48)
static const uint64_t offsets[256] = {ROW64(0), ROW64(64), ROW64(128), ROW64(192)};

RW_WIDE static inline rw_slot *expand_byte(rw_slot *out, __m256i start, uint8_t byte)
{
    const char *row = (const char *)&offsets[byte];
    __m256i first = _mm256_cvtepu8_epi64(_mm_loadu_si32(row));
    __m256i second = _mm256_cvtepu8_epi64(_mm_loadu_si32(row + 4));
    _mm256_storeu_si256((__m256i *)out, _mm256_add_epi64(start, first));
    _mm256_storeu_si256((__m256i *)out + 1, _mm256_add_epi64(start, second));
    return out + __builtin_popcount(byte);
}

RW_WIDE rw_slot *rw_expand_widely(const rw_placed_window *windows, size_t count, rw_slot *out)
{
    const __m256i half = _mm256_set1_epi64x(RW_WINDOW_SIZE / 2);
    for (size_t i = 0; i < count; i++) {
        __m256i start = _mm256_set1_epi64x((int64_t)windows[i].address);
        uint64_t bitmap = windows[i].bitmap;
        out = expand_byte(out, start, (uint8_t)bitmap);
        out = expand_byte(out, _mm256_add_epi64(start, half), (uint8_t)(bitmap >> 8));
    }
    return out;
}

/* Of eight words' low halves from `low`, in the order 0 1 4 5 2 3 6 7. */
RW_WIDE static inline __m256i distances(const rw_word *words, __m256i low)
{
    __m256 halves =
        _mm256_shuffle_ps(*(const __m256_u *)words, *(const __m256_u *)(words + 4), 0x88);
    return _mm256_sub_epi32(_mm256_castps_si256(halves), low);
}

RW_WIDE static inline uint32_t probe_eight(const rw_word *words, __m256i low, __m256i span)
{
    __m256i outside = _mm256_cmpgt_epi32(distances(words, low), span);
    outside = _mm256_permute4x64_epi64(outside, _MM_SHUFFLE(3, 1, 2, 0));
    return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(outside)) ^ UINT8_MAX;
}

/* AVX2 compares only signed numbers, so both sides have their top bit flipped. */
RW_WIDE bool rw_probe(const rw_word *words, size_t count, uint32_t low, uint32_t span,
                      uint8_t *bits)
{
    const uint32_t top = UINT32_C(1) << 31;
    __m256i start = _mm256_set1_epi32((int32_t)(low ^ top));
    __m256i bound = _mm256_set1_epi32((int32_t)(span ^ top));
    /* The least distance says whether there is any, at half the cost. */
    __m256i least = distances(words + count - RW_PROBE_WORDS, start);
#pragma GCC unroll 4
    for (size_t i = 0; i < count / RW_PROBE_WORDS; i++)
        least = _mm256_min_epi32(least, distances(words + i * RW_PROBE_WORDS, start));
    if (_mm256_movemask_epi8(_mm256_cmpgt_epi32(least, bound)) == -1)
        return false;
    for (size_t i = 0; i < count / RW_PROBE_WORDS; i++)
        bits[i] = (uint8_t)probe_eight(words + i * RW_PROBE_WORDS, start, bound);
    bits[count / RW_PROBE_WORDS] =
        (uint8_t)(probe_eight(words + count - RW_PROBE_WORDS, start, bound) >>
                  (RW_PROBE_WORDS - count % RW_PROBE_WORDS));
    return true;
}
