/* The tracer is a collector for a whole runtime, which can run any number of times. Each object has
 * two homes, its old address and its new one. Unless it is pinned, every collection moves it to the
 * other, reached or not, so a root that is missed goes stale. */
#ifndef TESTS_SUPPORT_TRACER_H
#define TESTS_SUPPORT_TRACER_H

#include "tests/support/fixture.h"

typedef struct traced_object {
    rw_stack *fiber; /* an owned one that is part of the object */
    bool is_in_new_home;
    bool is_live, is_pinned; /* as the last collection found */
} traced_object;

extern traced_object traced_objects[OBJECTS + 1];

uintptr_t address_of(uint32_t object);

/* Marks, then updates in a second scan, clears weak handles, and settles. Threads must be stopped.
 * Sets `fixture.stats` to what marking met. */
rw_status trace(void);
void trace_or_fail(void);

#endif
