/* The C side of rw_guard_stub, which is reached from a failed guard or from a return barrier. */
#pragma once

#include <rootwalk/transition.h>

void rw_barrier_dispatch(rw_stack *stack, rw_exit_record *record);
