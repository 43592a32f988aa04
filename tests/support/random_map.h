/* These functions make up a random map, with every kind of root, step and value. */
#ifndef TESTS_SUPPORT_RANDOM_MAP_H
#define TESTS_SUPPORT_RANDOM_MAP_H

#include "tests/support/support.h"

enum { MAX_POINTS = 24, MAX_ITEMS = 40, MAX_LEVELS = 4, STEPS = 3 };

/* What a compiler means to say, in the order and spelling in which a map gives it back. */
typedef struct meant_point {
    rw_safepoint point;
    rw_root roots[MAX_ITEMS];
    rw_derived derived[MAX_ITEMS];
    rw_value values[MAX_ITEMS];
    rw_inlined calls[MAX_LEVELS]; /* by level */
} meant_point;

typedef struct meant_body {
    rw_body body;
    rw_step steps[STEPS];
    rw_save saves[STEPS][2];
    rw_code_range ranges[2];
    meant_point points[MAX_POINTS];
    uint32_t point_count, rule_count;
} meant_body;

extern meant_body meant;

/* Seeds the random numbers, and fills in `meant`. */
void mean_map(int seed);
/* Gives a builder what is meant, in a random spelling. The safepoints come in a random order too,
 * unless `is_in_order`; that changes the order in which the map stores inlined calls' names. */
rw_status build_meant(const rw_allocator *allocator, bool is_in_order, rw_map **map);

#endif
