/* The minor collection. */
#pragma once

#include "gc/heap.h"

/* Copies the live young objects that are not pinned to the old space, which must have room
 * committed for all of them. Moves nothing if it fails. */
rw_status rw_promote(rw_heap *heap, rw_error *error);
