/* Derived pointers between a scan and settling. The scan replaces each derived pointer by its
 * distance from its base pointer. Settling adds the base back, wherever the collector has moved
 * it. */
#pragma once

#include "roots/scan/scan_log.h"

#include <rootwalk/stack.h>

/* Which of a stack's derived pointers now hold distances. In the order of a walk, the first
 * `skipped` do not, and the next `count` do. A zeroed struct means none. */
typedef struct rw_unsettled {
    size_t count, skipped;
    rw_scan_log pairs; /* each derived pointer and then its base; a chunk's type is the bases' */
} rw_unsettled;

/* Turns the stack's distances back into pointers. */
void rw_derived_settle(rw_stack *stack);
