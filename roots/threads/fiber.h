/* What fiber_move.c shares with creating and resuming a fiber. */
#pragma once

#include "roots/threads/stacks.h"

enum { RW_FIBER_ALIGNMENT = 64 };

/* The aligned upper end of this memory, from which a fiber grows down. */
static inline uintptr_t rw_fiber_high(const void *memory, size_t size)
{
    return ((uintptr_t)memory + size) & -(uintptr_t)RW_FIBER_ALIGNMENT;
}

/* Makes a parked fiber active, so that no one else can resume or move it until rw_fiber_release. */
rw_status rw_fiber_take(rw_stack *fiber, rw_error *error);
