/* AVX2. See arch/wide.h. */
#ifndef ARCH_X86_64_WIDE_H
#define ARCH_X86_64_WIDE_H

#include "arch/kernels.h"

#include <immintrin.h>

/* Unmarked words are no business of a sanitizer's. */
#define RW_WIDE __attribute__((target("avx2,bmi,bmi2,popcnt"), no_sanitize("address", "thread")))

static inline bool rw_has_wide(void)
{
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2");
}

RW_WIDE static inline size_t rw_wide_match(const uint8_t *keys, uint8_t key)
{
    __m128i equal = _mm_cmpeq_epi8(_mm_set1_epi8((char)key), *(const __m128i_u *)keys);
    return _tzcnt_u64((uint32_t)_mm_movemask_epi8(equal));
}

/* The low halves of eight words, in the order 0 1 4 5 2 3 6 7, against the range. AVX2 compares
 * only signed numbers, so both sides have their top bit flipped. */
RW_WIDE static inline __m256i rw_wide_outside(const __m256_u *words, uint32_t low, uint32_t span)
{
    const uint32_t top = UINT32_C(1) << 31;
    __m256i halves = _mm256_castps_si256(_mm256_shuffle_ps(words[0], words[1], 0x88));
    return _mm256_cmpgt_epi32(_mm256_sub_epi32(halves, _mm256_set1_epi32((int32_t)(low ^ top))),
                              _mm256_set1_epi32((int32_t)(span ^ top)));
}

RW_WIDE static inline uint32_t rw_wide_probe(uintptr_t window, uint32_t low, uint32_t span)
{
    const __m128i order = _mm_setr_epi8(0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15);
    __m256i shorts = _mm256_packs_epi32(rw_wide_outside((const __m256_u *)window, low, span),
                                        rw_wide_outside((const __m256_u *)window + 2, low, span));
    __m128i bytes =
        _mm_packs_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1));
    return (uint32_t)_mm_movemask_epi8(_mm_shuffle_epi8(bytes, order)) ^ UINT16_MAX;
}

#endif
