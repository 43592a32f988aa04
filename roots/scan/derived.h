/* Derived pointers between a scan and settling. A scan replaces each by its distance from its base,
 * and settling adds the base back, wherever that has moved to. */
#pragma once

#include "roots/scan/scan_log.h"

#include <rootwalk/stack.h>

/* A stack's derived pointers that hold distances: `count` of them in the order of a walk, after
 * the first `passed_over`. Zeros make none. */
typedef struct rw_unsettled {
    size_t count, skipped;
    rw_scan_log pairs; /* each is followed by its base, whose type the chunk has */
} rw_unsettled;

/* Gives the stack's derived pointers their bases back. */
void rw_derived_settle(rw_stack *stack);
