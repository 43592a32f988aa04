/* The canonical form of a location. */
#include "stackmaps/map/location.h"

#include "arch/arch.h"

rw_location rw_location_canonical(const rw_step *step, rw_location location)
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
