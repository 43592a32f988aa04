/* The inline SIMD code for x86-64, in AVX2. arch/simd.h says what each name means. */
#pragma once

#include <immintrin.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RW_SIMD __attribute__((target("avx2,bmi,bmi2,popcnt"))) RW_UNSANITIZED

static inline bool rw_has_simd(void)
{
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2");
}

enum { RW_SIMD_BITS_A_KEY = 1 };

RW_SIMD static inline uint64_t rw_simd_match(const uint8_t *keys, uint8_t key)
{
    __m128i equal = _mm_cmpeq_epi8(_mm_set1_epi8((char)key), *(const __m128i_u *)keys);
    return (uint32_t)_mm_movemask_epi8(equal);
}

RW_SIMD static inline uint64_t rw_simd_bits(uint64_t word, uint32_t first, uint32_t count)
{
    return _bextr_u64(word, first, count);
}

/* A blend chooses by each lane's top bit, which here is the offset's sign. */
RW_SIMD static inline void rw_simd_note_saves(uintptr_t *homes, uintptr_t base,
                                              const int32_t *offsets)
{
    __m256i bases = _mm256_set1_epi64x((int64_t)base);
    __m256i four = _mm256_cvtepi32_epi64(*(const __m128i_u *)offsets);
    __m128i two = _mm_cvtepi32_epi64(_mm_loadu_si64(offsets + 4));
    *(__m256d_u *)homes = _mm256_blendv_pd(*(__m256d_u *)homes,
                                           (__m256d)_mm256_add_epi64(bases, four), (__m256d)four);
    *(__m128d_u *)(homes + 4) =
        _mm_blendv_pd(*(__m128d_u *)(homes + 4),
                      (__m128d)_mm_add_epi64(_mm256_castsi256_si128(bases), two), (__m128d)two);
}
