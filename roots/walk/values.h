/* Reading the values of a compiled frame's safepoint. */
#pragma once

#include "roots/stack/return_barrier.h"

/* Fails if a value, of any level or removed object, needs a register that has not been saved. */
rw_status rw_values_check(const rw_cursor *cursor, rw_error *error);

/* Of a value that has been checked. It takes no account of writes. */
rw_frame_value rw_value_read(const rw_cursor *cursor, const rw_value *value);

static inline void rw_captured_root(rw_captured *captured, rw_root_sink *sink)
{
    if (captured->type < RW_INT)
        rw_sink_add(sink, captured->type, (rw_slot){&captured->word});
}
