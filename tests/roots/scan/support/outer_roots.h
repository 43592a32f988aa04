/* The roots outside the stacks, of every kind, tracked and not, for the collector of generations.h.
 * Each knows which object it should lead to. */
#ifndef TESTS_ROOTS_SCAN_SUPPORT_OUTER_ROOTS_H
#define TESTS_ROOTS_SCAN_SUPPORT_OUTER_ROOTS_H

void open_outer_roots(void);
/* Writes a few roots, and now and then adds or removes some. */
void change_outer_roots(void);
void check_outer_roots(void);

#endif
