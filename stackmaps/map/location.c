/* Naming a place in a frame, and one in a body. Apart from map.c, since librootwalk-llvm links
 * these too, and must not know the insides of a map. */
#include "stackmaps/map/map.h"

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
    /* What does not fit is far outside any frame. The validator refuses it as it was given. */
    return offset == (int32_t)offset ? rw_in_slot(RW_FRAME_BASE, (int32_t)offset) : location;
}
