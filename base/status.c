/* The public functions of <rootwalk/status.h> and <rootwalk/version.h>. */
#include <rootwalk/status.h>
#include <rootwalk/version.h>
#include <stdarg.h>
#include <stdio.h>

const char *rw_version(void)
{
    return RW_VERSION;
}

const char *rw_status_name(rw_status status)
{
    static const char *const names[] = {
        [RW_OK] = "RW_OK",
        [RW_ERR_MEMORY] = "RW_ERR_MEMORY",
        [RW_ERR_USAGE] = "RW_ERR_USAGE",
        [RW_ERR_LIMIT] = "RW_ERR_LIMIT",
        [RW_ERR_MAP] = "RW_ERR_MAP",
        [RW_ERR_CORRUPT] = "RW_ERR_CORRUPT",
        [RW_ERR_VERSION] = "RW_ERR_VERSION",
        [RW_ERR_OVERLAP] = "RW_ERR_OVERLAP",
        [RW_ERR_BYTECODE] = "RW_ERR_BYTECODE",
        [RW_ERR_NO_MAP] = "RW_ERR_NO_MAP",
        [RW_ERR_STACK] = "RW_ERR_STACK",
        [RW_ERR_HEAP_FULL] = "RW_ERR_HEAP_FULL",
        [RW_ERR_TIMEOUT] = "RW_ERR_TIMEOUT",
        [RW_ERR_SYSTEM] = "RW_ERR_SYSTEM",
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown status";
}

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
