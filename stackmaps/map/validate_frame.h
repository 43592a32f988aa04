/* The validator's checks of one frame: its step, and the locations that a safepoint names in it. */
#pragma once

#include "base/fail.h"

#include <rootwalk/map.h>

/* The frame being checked. Checking goes on after a fault, though only the first is reported, so no
 * check may rely on an earlier one having passed. */
typedef struct rw_checker {
    rw_report report;
    const rw_body *body;
    const rw_step *step;
} rw_checker;

#define RW_INVALID(check, ...) RW_REFUSE(&(check)->report, RW_ERR_MAP, __VA_ARGS__)

typedef struct rw_location_text {
    char text[40];
} rw_location_text;

/* Names a location for a message as the compiler would: by a real register, never by the CFA. */
rw_location_text rw_location_name(const rw_checker *check, rw_location location);

/* Checks `step`, and makes it the checker's step for later checks. Unless `is_at_call`, the return
 * address may still be in the link register. */
void rw_check_step(rw_checker *check, const rw_step *step, bool is_at_call);

/* The locations whose keys are from `low` up to `high`. */
typedef struct rw_key_range {
    uint64_t low, high;
} rw_key_range;

/* The part of the frame that lies below the return address and all the saved registers, where most
 * roots are. Any aligned word there would pass rw_check_root_place. */
rw_key_range rw_locals_of(const rw_step *step);

/* Checks the location of a root or a derived pointer of `size` bytes. */
void rw_check_root_place(rw_checker *check, rw_location location, int32_t size);

/* Checks the location of a stored value or an address. `index` is for messages. */
void rw_check_value_place(rw_checker *check, const rw_value *value, uint32_t index);
