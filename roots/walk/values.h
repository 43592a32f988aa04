/* Reading the values of a compiled frame's safepoint. */
#pragma once

#include "roots/walk/cursor.h"

/* Fails if a value, of any level or removed object, needs a register that has not been saved. */
rw_status rw_values_check(const rw_cursor *cursor, rw_error *error);

/* Of a value that has been checked. It takes no account of writes. */
rw_frame_value rw_value_read(const rw_cursor *cursor, const rw_value *value);
