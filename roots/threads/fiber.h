/* What moving a fiber, and dropping one, share with creating and resuming it. */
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

/* Tells AddressSanitizer that the thread has jumped out of a fiber, to `sp` on a stack that was
 * waiting for it. That stack's newest record must still be the one that the resume made. */
void rw_fiber_announce_jump(const rw_stack *to, uintptr_t sp);
