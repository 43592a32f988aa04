/* Reserving what a frame's lazy deoptimisation will need. */
#pragma once

#include "roots/walk/cursor.h"

/* Gives the barrier on the return into the cursor's frame, with a buffer for that frame. It adds no
 * reason, so the caller must add one, or a hold, and then call rw_barrier_update. */
rw_status rw_barrier_reserve(const rw_cursor *cursor, rw_barrier **barrier, rw_error *error);
