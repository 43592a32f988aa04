/* The inline SIMD code for AArch64, in Advanced SIMD, which every such processor has. arch/simd.h
 * says what each name means. */
#pragma once

#include <arm_neon.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RW_SIMD RW_UNSANITIZED

static inline bool rw_has_simd(void)
{
    return true;
}

enum { RW_SIMD_BITS_A_KEY = 4 };

RW_SIMD static inline uint64_t rw_simd_match(const uint8_t *keys, uint8_t key)
{
    uint16x8_t equal = vreinterpretq_u16_u8(vceqq_u8(vld1q_u8(keys), vdupq_n_u8(key)));
    return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(equal, 4)), 0);
}

static inline uint64_t rw_simd_bits(uint64_t word, uint32_t first, uint32_t count)
{
    return word >> first & ((UINT64_C(1) << count) - 1);
}

RW_SIMD static inline void rw_simd_note_saves(uintptr_t *homes, uintptr_t base,
                                              const int32_t *offsets)
{
#pragma GCC unroll 6
    for (size_t lane = 0; lane < RW_ARCH_LANES; lane += 2) {
        int64x2_t two = vmovl_s32(vld1_s32(offsets + lane));
        uint64x2_t saved_at = vaddq_u64(vdupq_n_u64(base), vreinterpretq_u64_s64(two));
        vst1q_u64(homes + lane, vbslq_u64(vcltzq_s64(two), saved_at, vld1q_u64(homes + lane)));
    }
}
