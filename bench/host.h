/* A tower whose objects are in a heap of librootwalk-gc. One old array holds them all, as in the
 * OCaml peer. */
#ifndef BENCH_HOST_H
#define BENCH_HOST_H

#include "bench/tower.h"

#include <rootwalk/gc.h>

typedef struct host {
    tower tower;
    rw_heap *heap;
    rw_mutator *mutator;
    rw_class object_class;
    rw_word *array; /* a global root */
} host;

/* It must stay where it is. All its objects are then old. */
void host_open(host *opened, const tower_shape *shape, bool has_watermarks,
               const rw_allocator *allocator, void (*at_top)(void));
/* The old objects, and `young` new ones. They are valid until the next collection. */
tower_objects host_renew(host *in, uint32_t young);
/* Call it now and then, or some minor collection will turn into a full one. */
void host_collect_fully(const host *in);
/* Nanoseconds. Ends the process unless the collection was minor, and moved `young` objects. */
double host_time_minor(const host *in, uint32_t young);
void host_close(host *closed);

#endif
