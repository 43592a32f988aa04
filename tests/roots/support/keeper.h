/* The simplest compiled frame with a root, for any number of threads and calls at once. */
#ifndef TESTS_ROOTS_KEEPER_H
#define TESTS_ROOTS_KEEPER_H

#include "tests/roots/support/world.h"

/* Emits and registers a function that keeps its first argument, a reference, in a slot; calls
 * `stub` for `target`, passing its second argument; and returns the reference. */
const uint8_t *emit_keeper(void (*stub)(void), const void *target);
rw_word call_keeper(rw_stack *stack, const void *keeper, rw_word reference, rw_word passed);

#endif
