/* Little-endian numbers and LEB128, read from bytes that cannot be trusted, and written. A read
 * past the end gives zeros and sets `overrun`, which stays set, so a parser checks once for many
 * reads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct rw_bytes {
    const uint8_t *at;
    size_t left;
    bool overrun; /* if set, `left` is 0 */
} rw_bytes;

/* Splits off the next `size` bytes. */
static inline rw_bytes rw_take(rw_bytes *in, uint64_t size)
{
    if (in->overrun || size > in->left)
        return *in = (rw_bytes){in->at, 0, true};
    rw_bytes part = {in->at, size, false};
    if (size)
        *in = (rw_bytes){in->at + size, in->left - size, false};
    return part;
}

/* The number in the `size` bytes at `bytes`, which the caller knows to be there. `size` is 1 to 8.
 */
static inline uint64_t rw_load_unsigned(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

/* `size` is 1 to 8. */
static inline uint64_t rw_take_unsigned(rw_bytes *in, size_t size)
{
    if (__builtin_expect(size > in->left, false)) {
        *in = (rw_bytes){in->at, 0, true};
        return 0;
    }
    in->at += size;
    in->left -= size;
    return rw_load_unsigned(in->at - size, size);
}

static inline uint64_t rw_sign_extend(uint64_t value, size_t bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (value ^ sign) - sign;
}

/* LEB128. A negative number comes in two's complement, so that sums wrap and never overflow. */
static inline uint64_t rw_take_leb(rw_bytes *in, bool is_signed)
{
    uint64_t value = 0;
    for (size_t bits = 7; bits <= 70; bits += 7) {
        uint64_t byte = rw_take_unsigned(in, 1);
        value |= (byte & 0x7f) << (bits - 7);
        if (byte < 0x80)
            return is_signed && bits < 64 ? rw_sign_extend(value, bits) : value;
    }
    rw_take(in, UINT64_MAX);
    return 0;
}

/* Writes LEB128 from `bytes[at]` on, and returns its end. `bytes` may be NULL, to measure. */
static inline size_t rw_put_leb(uint8_t *bytes, size_t at, uint32_t value)
{
    do {
        if (bytes)
            bytes[at] = (uint8_t)(value < 0x80 ? value : value | 0x80);
        at++;
    } while (value >>= 7);
    return at;
}

/* Interleaves negative numbers with positive ones, so that small ones of both are short. */
static inline uint32_t rw_zigzag(int32_t value)
{
    return value < 0 ? ~((uint32_t)value << 1) : (uint32_t)value << 1;
}

static inline int32_t rw_unzigzag(uint32_t value)
{
    return (int32_t)(value & 1 ? ~(value >> 1) : value >> 1);
}
