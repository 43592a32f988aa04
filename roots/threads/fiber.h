/* What moving a fiber shares with making and resuming one. */
#pragma once

#include "roots/threads/stacks.h"

enum { RW_FIBER_ALIGNMENT = 64 };

/* Where a fiber in this memory begins. */
static inline uintptr_t rw_fiber_high(const void *memory, size_t size)
{
    return ((uintptr_t)memory + size) & -(uintptr_t)RW_FIBER_ALIGNMENT;
}

/* Makes a parked fiber active, so that no one else can resume or move it until rw_fiber_release. */
rw_status rw_fiber_take(rw_stack *fiber, rw_error *error);
