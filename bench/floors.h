/* The functions of a tower. Each takes its floor of the script as its argument. */
#ifndef BENCH_FLOORS_H
#define BENCH_FLOORS_H

#include "bench/tower.h"

/* A bitmap of `count` slots. */
uint32_t pick_slots(uint32_t count, uint32_t among);

/* Bytes of code that one floor_compile may take. */
size_t floor_size(const tower_shape *shape);
/* It calls the next floor's function, or else `at_top`. */
tower_function floor_compile(tower *in, uint32_t roots, bool has_derived, void (*at_top)(void));
/* It holds no roots, and calls the next floor's function until tower.repeats is 0. */
tower_function floor_repeater(tower *in);

/* The code through which compiled floors call interpreted ones. */
const uint8_t *floor_adapter(tower *in);
tower_function floor_interpret(const tower *in, uint32_t roots, const uint8_t *adapter);

#endif
