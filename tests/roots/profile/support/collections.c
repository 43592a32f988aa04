/* This file wraps the collector's stops, so that most collections run unstepped. */
#include "gc/heap.h"
#include "tests/roots/profile/support/shadow.h"

size_t stepped_collections;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(rw_with_world_stopped) __real_rw_with_world_stopped, __wrap_rw_with_world_stopped;

rw_status __wrap_rw_with_world_stopped(rw_heap *heap, rw_stopped_work *work, void *context,
                                       rw_error *failure)
{
    bool is_paused = stepped_collections == 0 && pause_stepping();
    stepped_collections -= stepped_collections > 0;
    rw_status status = __real_rw_with_world_stopped(heap, work, context, failure);
    if (is_paused)
        resume_stepping();
    return status;
}
/* NOLINTEND(bugprone-reserved-identifier) */
