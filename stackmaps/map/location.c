/* Naming a place in a frame, and one in a body. Apart from map.c, since librootwalk-llvm links
 * these too, and must not know the insides of a map. */
#include "stackmaps/map/map.h"

#include "arch/arch.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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

int rw_name_cut(const char *name, int room)
{
    enum { UTF8_TAIL_MASK = 0xc0, UTF8_TAIL = 0x80 };
    int length = (int)strnlen(name, (size_t)room);
    while (length > 0 && (name[length] & UTF8_TAIL_MASK) == UTF8_TAIL)
        length--;
    return length;
}

rw_status rw_fail_in(rw_error *error, rw_status status, const char *name, int64_t offset,
                     const char *format, ...)
{
    enum { NAME_ROOM = 200 };
    /* A walk in a signal handler asks for no message, since formatting is not safe there. */
    if (!error)
        return status;
    char cause[sizeof error->message], place[24] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (offset != RW_WHOLE_BODY)
        (void)snprintf(place, sizeof place, "+0x%llx", (unsigned long long)offset);
    int length = rw_name_cut(name, NAME_ROOM);
    return rw_fail(error, status, "%.*s%s%s: %s", length, name, name[length] ? "..." : "", place,
                   cause);
}
