/* Failures whose message names a function or a file. */
#pragma once

#include <rootwalk/status.h>
#include <stdint.h>

/* For "%.*s": how much of `name` fits in `room` bytes, with no UTF-8 character cut in two. */
int rw_name_cut(const char *name, int room);

/* Fails with a message that begins with the name, cut short if it would crowd out the cause, and
 * with `offset` unless that is RW_WHOLE_BODY. */
enum { RW_WHOLE_BODY = -1 };
rw_status rw_fail_in(rw_error *error, rw_status status, const char *name, int64_t offset,
                     const char *format, ...) __attribute__((format(printf, 5, 6), cold));
