/* A churning program that goes straight down, acts, and comes back. */
#ifndef TESTS_DEOPT_DIVE_H
#define TESTS_DEOPT_DIVE_H

#include "tests/roots/scan/support/churn.h"

extern bool is_descending;
extern uint32_t sharing_depth; /* of the frame that shares its slots, or 0 */

/* What prepare_dive makes the program's `choose`. */
churn_move dive(uint32_t depth);
void prepare_dive(uint32_t depth, void (*act)(void));
void run_dive(uint32_t depth, void (*act)(void));

/* Collects, and returns how many frames that scanned. */
uint64_t minor(void);
rw_cursor cursor_at_depth(uint32_t depth);

#endif
