/* Bit masks and bitmaps. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline uint64_t rw_bit(uint32_t index)
{
    return UINT64_C(1) << index % 64;
}

static inline bool rw_has_bit(const uint64_t *bitmap, size_t index)
{
    return bitmap[index / 64] & rw_bit((uint32_t)index);
}

static inline uint32_t rw_lowest_bit(uint64_t mask)
{
    return (uint32_t)__builtin_ctzll(mask);
}

/* The population count. gcc compiles its builtin to a call if the baseline processor has no such
 * instruction; if it has one, compilers recognise this code and use it. */
static inline size_t rw_count_bits(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}
