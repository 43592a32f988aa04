/* Advanced SIMD, which every such processor has. See arch/wide.h. */
#ifndef ARCH_AARCH64_WIDE_H
#define ARCH_AARCH64_WIDE_H

#include <arm_neon.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Unmarked words are no business of a sanitizer's. */
#define RW_WIDE __attribute__((no_sanitize("address", "thread")))

static inline bool rw_has_wide(void)
{
    return true;
}

RW_WIDE static inline size_t rw_wide_match(const uint8_t *keys, uint8_t key)
{
    uint16x8_t equal = vreinterpretq_u16_u8(vceqq_u8(vld1q_u8(keys), vdupq_n_u8(key)));
    uint64_t nibbles = vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(equal, 4)), 0);
    return nibbles ? (size_t)__builtin_ctzll(nibbles) / 4 : 64;
}

static inline uint64_t rw_wide_bits(uint64_t word, uint32_t first, uint32_t count)
{
    return word >> first & ((UINT64_C(1) << count) - 1);
}

#endif
