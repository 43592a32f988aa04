/* Reads the values that a compiled frame's safepoint records for deoptimisation and debuggers. */
#pragma once

#include "roots/walk/cursor.h"

/* Fails if any value of the safepoint needs a register that has not been saved. That covers every
 * inline level and scalar-replaced object. */
rw_status rw_values_check(const rw_cursor *cursor, rw_error *error);

/* Reads a value that has been checked. It ignores what a debugger may have written to that
 * value. */
rw_frame_value rw_value_read(const rw_cursor *cursor, const rw_value *value);
