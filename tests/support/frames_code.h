/* This header joins the running of described frames to their compilation. */
#ifndef TESTS_SUPPORT_FRAMES_CODE_H
#define TESTS_SUPPORT_FRAMES_CODE_H

#include "tests/support/frames.h"

/* What a frame's code uses to go on: for each way to leave, what it calls or touches. */
typedef struct ways_on {
    const void *to[LEAVES];
} ways_on;

/* What the value's word holds before a collection, or should after one. */
rw_word value_word(const value *of, bool moved);

void compile_test_frame(test_frame *compiled, const ways_on *ways);

#endif
