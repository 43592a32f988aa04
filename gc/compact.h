/* Compaction, the second half of a full collection. */
#pragma once

#include "gc/heap.h"

/* Slides the marked objects that are not pinned into the old space, updates every reference, and
 * frees the dead large objects. Moves nothing if it fails. */
rw_status rw_compact(rw_heap *heap, rw_error *error);
