/* Debian builds Check and gcc's unwinder only for glibc. This gives their archives the few names
 * that musl lacks: the fortified forms of ISO C's functions, what pthread_cleanup_push expands to,
 * and the search for a loaded object. */
#include "os/os.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define PASS_ON(call)                                                                              \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    int written = call;                                                                            \
    va_end(arguments);                                                                             \
    return written

int __printf_chk(int level, const char *format, ...)
{
    PASS_ON(vprintf(format, arguments));
}

int __fprintf_chk(FILE *file, int level, const char *format, ...)
{
    PASS_ON(vfprintf(file, format, arguments));
}

int __snprintf_chk(char *text, size_t size, int level, size_t room, const char *format, ...)
{
    PASS_ON(vsnprintf(text, size, format, arguments));
}

int __vfprintf_chk(FILE *file, int level, const char *format, va_list arguments)
{
    return vfprintf(file, format, arguments);
}

int __vsnprintf_chk(char *text, size_t size, int level, size_t room, const char *format,
                    va_list arguments)
{
    return vsnprintf(text, size, format, arguments);
}

void __longjmp_chk(jmp_buf target, int value)
{
    longjmp(target, value);
}

/* Check's clean-up only unlocks its own mutex, if a thread is cancelled inside an assertion. The
 * labels let this file be linted against glibc, whose headers declare these with a private type. */
void register_cancel(void *cleanup) __asm__("__pthread_register_cancel");
void unregister_cancel(void *cleanup) __asm__("__pthread_unregister_cancel");
void unwind_next(void *cleanup) __asm__("__pthread_unwind_next");

void register_cancel(void *cleanup)
{
}

void unregister_cancel(void *cleanup)
{
}

void unwind_next(void *cleanup)
{
    abort();
}

/* The first members of glibc's struct dl_find_object. */
typedef struct found_object {
    uint64_t flags;
    const void *start, *end, *link_map, *eh_frame_header;
} found_object;

int _dl_find_object(const void *address, found_object *found)
{
    rw_loaded_object object;
    if (!rw_os_find_object((uintptr_t)address, &object))
        return -1;
    found->eh_frame_header = object.header;
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier, misc-unused-parameters) */
