/* In a descent, the mutator goes straight down, acts, and comes back. The test fails if it never
 * acts. */
#ifndef TESTS_ROOTS_SCAN_SUPPORT_DESCENT_H
#define TESTS_ROOTS_SCAN_SUPPORT_DESCENT_H

#include "tests/roots/scan/support/mutator.h"

extern bool is_descending;
extern uint32_t sharing_depth; /* of the frame that shares its slots, or 0 */

/* What prepare_descent makes the program's `choose`. */
mutator_move descend(uint32_t depth);
void prepare_descent(uint32_t depth, void (*act)(void));
void run_descent(uint32_t depth, void (*act)(void));

/* Collects, and returns how many frames that scanned. */
uint64_t minor(void);
rw_cursor cursor_at_depth(uint32_t depth);

#endif
