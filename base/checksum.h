/* Checksums of whole 64-bit words, which take a small part of the time of a bytewise hash. Each
 * step can be undone, so a change to any one word always changes the result. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t rw_checksum_step(uint64_t sum, uint64_t word)
{
    const uint64_t odd = 0x9e3779b97f4a7c15, mixed = sum ^ word * odd;
    return (mixed << 29 | mixed >> 35) * odd;
}

static inline uint64_t rw_checksum_word(const void *bytes, size_t index)
{
    uint64_t word;
    memcpy(&word, (const char *)bytes + index * sizeof word, sizeof word);
    return word;
}

/* For a few words. `size` is a multiple of 8. */
static inline uint64_t rw_checksum_short(const void *bytes, size_t size)
{
    uint64_t sum = size;
    for (size_t i = 0; i < size / sizeof sum; i++)
        sum = rw_checksum_step(sum, rw_checksum_word(bytes, i));
    return sum;
}

/* The checksum of a map file, which sums every fourth word in a lane of its own, so that the lanes'
 * steps overlap. `size` is a multiple of 8. */
static inline uint64_t rw_checksum(const void *bytes, size_t size)
{
    enum { LANES = 4 };
    uint64_t lanes[LANES] = {size, size, size, size};
    size_t i = 0;
    for (; i + LANES <= size / sizeof *lanes; i += LANES) {
#pragma GCC unroll 4
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] = rw_checksum_step(lanes[lane], rw_checksum_word(bytes, i + lane));
    }
    for (; i < size / sizeof *lanes; i++)
        lanes[i % LANES] = rw_checksum_step(lanes[i % LANES], rw_checksum_word(bytes, i));
    return rw_checksum_short(lanes, sizeof lanes);
}
