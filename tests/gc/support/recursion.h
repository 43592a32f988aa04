/* A recursion is a stack of compiled frames, each with one root, that grows and shrinks as a test
 * says. */
#ifndef TESTS_GC_SUPPORT_RECURSION_H
#define TESTS_GC_SUPPORT_RECURSION_H

#include "tests/gc/support/heap_fixture.h"

enum { MOST_FRAMES = 2000 };

/* The roots of the frames, oldest first. Each starts as 0. Only the newest frame may be written. */
typedef struct frames {
    size_t count;
    rw_word *slots[MOST_FRAMES];
} frames;

/* Runs in the newest frame. Returns true for that to call another, and false for it to return. */
typedef bool recursion_turn(frames *stack);

/* Returns when the first frame does. */
void run_recursion(heap_fixture *f, rw_type type, recursion_turn *turn);

#endif
