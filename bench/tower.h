/* A deep stack of real frames. Each function copies its slots from a script, which also names the
 * function that it calls next. */
#ifndef BENCH_TOWER_H
#define BENCH_TOWER_H

#include "bench/bench.h"
#include "tests/machine/code.h"

enum { TOWER_DEPTH = 10000, TOWER_SLOTS = 8 };

typedef struct tower_shape {
    const char *name;
    uint32_t functions;
    uint32_t slots; /* in each frame, besides the return address and frame pointer; even */
    uint32_t fewest_roots, most_roots;
    uint32_t young_percent;
    uint32_t depth;      /* 0 for TOWER_DEPTH */
    bool has_deopt_data; /* two inlined calls at each safepoint, and each slot as a local */
} tower_shape;

typedef struct tower_floor {
    const uint8_t *function;
    rw_word slots[TOWER_SLOTS];
} tower_floor;

/* Ascending by address; those from `first_young` on are young. */
typedef struct tower_objects {
    const uintptr_t *addresses;
    uint32_t count, first_young;
} tower_objects;

typedef struct tower {
    rw_runtime *runtime;
    rw_stack *stack;
    code_buffer code;
    tower_floor *script;
    size_t depth;
    size_t roots, young_roots; /* at full depth */
} tower;

void tower_build(tower *built, const tower_shape *shape, const tower_objects *objects,
                 const rw_allocator *allocator, void (*at_top)(void));
/* Calls `at_top` on top of all the frames, or of none. */
void tower_climb(const tower *climbed, bool full_depth);
void tower_destroy(tower *destroyed);

#endif
