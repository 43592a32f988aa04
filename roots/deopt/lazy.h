/* Reserving what a frame's lazy deoptimisation will need. */
#pragma once

#include "roots/walk/cursor.h"

/* Finds or makes the barrier on the return into the cursor's frame, and gives it a buffer for that
 * frame's values. The caller must then add a reason or a hold, and call rw_barrier_update. */
rw_status rw_barrier_reserve(const rw_cursor *cursor, rw_barrier **barrier, rw_error *error);
