/* Between running a scene and compiling its layers. */
#ifndef TESTS_ROOTS_SCENE_CODE_H
#define TESTS_ROOTS_SCENE_CODE_H

#include "tests/roots/support/scene.h"

/* What a layer's code uses to go on: for each way to leave, what it calls or touches. */
typedef struct ways_on {
    const void *to[LEAVES];
} ways_on;

/* What the value's word holds before a collection, or should after one. */
rw_word value_word(const value *of, bool moved);

void compile_layer(layer *compiled, const ways_on *ways);

#endif
