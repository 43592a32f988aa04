/* The handler of rw_guard_stub, which a failed guard calls and a return barrier leads to. */
#pragma once

#include <rootwalk/transition.h>

void rw_barrier_dispatch(rw_stack *stack, rw_exit_record *record);
