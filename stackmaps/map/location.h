/* Compares locations in a frame, by their canonical forms and their keys. */
#pragma once

#include "arch/arch.h"

#include <rootwalk/map.h>
#include <stddef.h>
#include <string.h>

/* A number of 49 bits that is equal for equal locations, and sorts them as rw_safepoint describes.
 */
static inline uint64_t rw_location_key(rw_location location)
{
    return (uint64_t)location.is_slot << 48 | (uint64_t)location.reg << 32 |
           ((uint32_t)location.offset ^ 0x80000000);
}

/* A key is a location's own bytes, with the offset's sign flipped and the padding left out. Loops
 * over many roots use that, through the next two functions. */
_Static_assert(sizeof(rw_location) == sizeof(uint64_t) && offsetof(rw_location, reg) == 4 &&
                   offsetof(rw_location, is_slot) == 6 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "a location is laid out as its key");

static inline uint64_t rw_key_at(const rw_location *location)
{
    uint64_t bytes;
    memcpy(&bytes, location, sizeof bytes);
    return (bytes & UINT64_MAX >> 8) ^ 0x80000000;
}

static inline void rw_set_location(rw_location *location, uint64_t key)
{
    key ^= 0x80000000;
    memcpy(location, &key, sizeof key);
}

static inline rw_location rw_key_location(uint64_t key)
{
    return (rw_location){(int32_t)(key ^ 0x80000000), (rw_register)(key >> 32), key >> 48};
}

/* Gives a slot as an offset from the CFA, if `step` fixes that offset. Maps store every location in
 * this form, so that two ways to address one slot compare equal. */
static inline rw_location rw_location_canonical(const rw_step *step, rw_location location)
{
    if (!location.is_slot)
        return location;
    int64_t offset = location.offset;
    if (location.reg == step->base_register)
        offset -= step->base_offset;
    else if (location.reg == RW_ARCH_SP && step->frame_size)
        offset -= step->frame_size;
    else
        return location;
    /* An offset that overflows is far outside any frame. The location is left as it was given, for
     * the validator to refuse. */
    return offset == (int32_t)offset ? rw_in_slot(RW_FRAME_BASE, (int32_t)offset) : location;
}
