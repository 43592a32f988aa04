#include "base/fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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
