/* This file fails a test at its end if a callback that it expected never ran. */
#include "tests/support/callbacks.h"

#include <check.h>
#include <stdatomic.h>

enum { MAX_CALLBACKS = 1024 };

typedef struct expected_callback {
    uintptr_t has_run;
    const char *name, *file;
    int line;
} expected_callback;

static expected_callback expected[MAX_CALLBACKS];
static atomic_size_t expected_count;

uintptr_t *expect_callback(const char *name, const char *file, int line)
{
    size_t index = expected_count++;
    if (index >= MAX_CALLBACKS)
        ck_abort_msg("%s:%d: a test can expect only %d callbacks", file, line, MAX_CALLBACKS);
    expected[index] = (expected_callback){0, name, file, line};
    return &expected[index].has_run;
}

void assert_callbacks_ran(void)
{
    while (expected_count) {
        const expected_callback *last = &expected[--expected_count];
        if (!last->has_run)
            ck_abort_msg("%s:%d: the callback %s never ran", last->file, last->line, last->name);
    }
}
