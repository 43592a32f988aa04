#include "arch/kernels.h"

#include <immintrin.h>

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

__attribute__((target("avx2,popcnt"))) static inline rw_slot *
expand_byte(rw_slot *out, __m256i start, uint8_t byte)
{
    const char *row = (const char *)&offsets[byte];
    __m256i first = _mm256_cvtepu8_epi64(_mm_loadu_si32(row));
    __m256i second = _mm256_cvtepu8_epi64(_mm_loadu_si32(row + 4));
    _mm256_storeu_si256((__m256i *)out, _mm256_add_epi64(start, first));
    _mm256_storeu_si256((__m256i *)out + 1, _mm256_add_epi64(start, second));
    return out + __builtin_popcount(byte);
}

__attribute__((target("avx2,popcnt"))) static rw_slot *expand(const rw_placed_window *windows,
                                                              size_t count, rw_slot *out)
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

/* AVX2 compares only signed numbers, so both sides have their top bit flipped. The unmarked words
 * are no business of a sanitizer's. */
__attribute__((target("avx2,popcnt"), no_sanitize("address", "thread"))) static size_t
select_in_range(rw_placed_window *windows, size_t *count, uintptr_t low, uintptr_t size)
{
    const uintptr_t top = (uintptr_t)1 << 63;
    const __m256i start = _mm256_set1_epi64x((int64_t)(low ^ top));
    const __m256i bound = _mm256_set1_epi64x((int64_t)(size ^ top));
    size_t kept = 0, unmarked = 0;
    for (size_t i = 0, all = *count; i < all; i++) {
        rw_placed_window window = windows[i];
        const __m256i_u *words = (const __m256i_u *)window.address;
        uint64_t inside = 0;
#pragma GCC unroll 4
        for (int part = 0; part < RW_WINDOW_SLOTS / 4; part++) {
            __m256i below = _mm256_cmpgt_epi64(bound, _mm256_sub_epi64(words[part], start));
            inside |= (uint64_t)_mm256_movemask_pd(_mm256_castsi256_pd(below)) << 4 * part;
        }
        unmarked += (size_t)__builtin_popcountll(window.bitmap & ~inside);
        window.bitmap &= inside;
        windows[kept] = window;
        kept += window.bitmap != 0;
    }
    *count = kept;
    return unmarked;
}

const rw_kernels *rw_arch_kernels(void)
{
    static const rw_kernels avx2 = {expand, select_in_range};
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") ? &avx2 : &rw_portable_kernels;
}
