#include "arch/wide.h"

/* Its vectors are as wide as these get. */
rw_slot *rw_expand_widely(const rw_placed_window *windows, size_t count, rw_slot *out)
{
    return rw_expand_portably(windows, count, out);
}

RW_WIDE static inline uint32x4_t probe_four(const rw_word *words, uint32_t low, uint32_t span)
{
    uint32x4_t halves = vld2q_u32((const uint32_t *)words).val[0];
    return vcleq_u32(vsubq_u32(halves, vdupq_n_u32(low)), vdupq_n_u32(span));
}

RW_WIDE static inline uint32_t probe_eight(const rw_word *words, uint32_t low, uint32_t span)
{
    return vaddvq_u32((probe_four(words, low, span) & (uint32x4_t){1, 2, 4, 8}) |
                      (probe_four(words + 4, low, span) & (uint32x4_t){16, 32, 64, 128}));
}

RW_WIDE bool rw_probe(const rw_word *words, size_t count, uint32_t low, uint32_t span,
                      uint8_t *bits)
{
    uint32_t any = probe_eight(words + count - RW_PROBE_WORDS, low, span);
    bits[count / RW_PROBE_WORDS] = (uint8_t)(any >> (RW_PROBE_WORDS - count % RW_PROBE_WORDS));
    for (size_t i = 0; i < count / RW_PROBE_WORDS; i++)
        any |= bits[i] = (uint8_t)probe_eight(words + i * RW_PROBE_WORDS, low, span);
    return any;
}
