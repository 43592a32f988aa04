/* The simplest compiled frame with a root, for any number of threads and calls at once. */
#ifndef TESTS_SUPPORT_ONE_ROOT_H
#define TESTS_SUPPORT_ONE_ROOT_H

#include "tests/support/fixture.h"

/* Emits and registers a function that keeps its first argument, a reference, in a slot; calls
 * `stub` for `target`, passing its second argument; and returns the reference. */
const uint8_t *emit_one_root_function(void (*stub)(void), const void *target);
rw_word call_with_root(rw_stack *stack, const void *one_root, rw_word reference, rw_word passed);

#endif
