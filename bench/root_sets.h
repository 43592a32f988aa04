/* Many roots outside the stack, which all refer to old objects until a few are written. */
#ifndef BENCH_ROOT_SETS_H
#define BENCH_ROOT_SETS_H

#include "bench/host.h"

typedef struct root_counts {
    uint32_t handles, weak_handles, globals, tables;
    uint32_t destroyed; /* handles, of which a few that lie far apart are left */
} root_counts;

typedef struct root_sets root_sets;

/* The runtime must be destroyed before the result is. */
root_sets *root_sets_create(rw_runtime *runtime, const host *in, root_counts counts,
                            bool are_tracked);
void root_sets_destroy(root_sets *destroyed);

/* Stores each of the host's `young` new objects in a root that it picks at random. */
void root_sets_write(root_sets *sets, uint32_t young);
/* Ends the process unless a collection has moved those objects, and updated those roots. */
void root_sets_check(root_sets *sets);

#endif
