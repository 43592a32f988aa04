/* A test whose assertions are in a callback would pass if the callback never ran. This file keeps
 * the list of callbacks that a test is waiting for; must_run in function.h adds to it. */
#ifndef TESTS_SUPPORT_CALLBACKS_H
#define TESTS_SUPPORT_CALLBACKS_H

#include <stdint.h>

/* Returns a word that is 0. The test fails at its end unless the word has been set by then. */
uintptr_t *expect_callback(const char *name, const char *file, int line);

/* add_case makes this the last step of every test. */
void assert_callbacks_ran(void);

#endif
