/* Failures whose message names a function or a file, and ways to pass a failure on. */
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

/* Returns from the calling function with the status of `call`, unless that is RW_OK. */
#define RW_TRY(call)                                                                               \
    do {                                                                                           \
        rw_status tried_status = (call);                                                           \
        if (tried_status != RW_OK)                                                                 \
            return tried_status;                                                                   \
    } while (0)

/* Records the first failure of a long job, so that the job need not stop after every check. */
typedef struct rw_report {
    rw_error *error;
    const char *name; /* with `offset`, the place that a message gives, as for rw_fail_in */
    int64_t offset;
    rw_status status;
} rw_report;

/* Fails as rw_fail_in does, unless the report has a failure already. Gives the report's status. */
#define RW_REFUSE(report, why, ...)                                                                \
    ((report)->status =                                                                            \
         (report)->status != RW_OK                                                                 \
             ? (report)->status                                                                    \
             : rw_fail_in((report)->error, why, (report)->name, (report)->offset, __VA_ARGS__))
