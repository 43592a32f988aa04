/* AVX2. See arch/wide.h. */
#ifndef ARCH_X86_64_WIDE_H
#define ARCH_X86_64_WIDE_H

#include <immintrin.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

RW_WIDE static inline uint64_t rw_wide_bits(uint64_t word, uint32_t first, uint32_t count)
{
    return _bextr_u64(word, first, count);
}

#endif
