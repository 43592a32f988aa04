#include <rootwalk/status.h>
#include <stdarg.h>
#include <stdio.h>

rw_status rw_fail(rw_error *error, rw_status status, const char *format, ...)
{
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        error->status = status;
        (void)vsnprintf(error->message, sizeof error->message, format, arguments);
        va_end(arguments);
    }
    return status;
}
