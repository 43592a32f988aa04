/* The validator's checks of one frame: its step, and the places that are named in it. */
#pragma once

#include <rootwalk/map.h>

/* The frame being checked. Only the first fault is reported; checks after it must stay safe. */
typedef struct rw_checker {
    const rw_body *body;
    int64_t offset;
    const rw_step *step;
    rw_status status;
    rw_error *error;
} rw_checker;

void rw_refuse(rw_checker *check, rw_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

typedef struct rw_spelling {
    char text[40];
} rw_spelling;

/* As the compiler knows it: a slot goes by a real register. */
rw_spelling rw_spell(const rw_checker *check, rw_location location);

/* Makes it the checker's step. One that no safepoint uses need not be that of a call. */
void rw_check_step(rw_checker *check, const rw_step *step, bool is_at_call);

/* For a root or a derived pointer of `size` bytes. */
void rw_check_root_place(rw_checker *check, rw_location location, int32_t size);

/* For the safepoint's value `index`, which has a location. */
void rw_check_value_place(rw_checker *check, const rw_value *value, uint32_t index);
