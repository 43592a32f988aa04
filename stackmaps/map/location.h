/* Comparing locations in a frame. These functions are apart from map.h because the shared
 * librootwalk-llvm links its own copy of them, and must not depend on the layout of an rw_map. */
#pragma once

#include <rootwalk/map.h>

/* A number that is equal for equal locations, and sorts them as rw_safepoint describes. */
static inline uint64_t rw_location_key(rw_location location)
{
    return (uint64_t)location.is_slot << 48 | (uint64_t)location.reg << 32 |
           ((uint32_t)location.offset ^ 0x80000000);
}

/* Gives a slot as an offset from the CFA, if `step` fixes that offset. Maps store every location in
 * this form, so that two ways to address one slot compare equal. */
rw_location rw_location_canonical(const rw_step *step, rw_location location);
