/* The objects that a benchmark's frames refer to, in a heap of librootwalk-gc. One old array holds
 * them all, as in the OCaml peer. */
#ifndef BENCH_HOST_H
#define BENCH_HOST_H

#include "bench/tower.h"

#include <rootwalk/gc.h>

typedef struct host {
    rw_heap *heap;
    rw_mutator *mutator;
    rw_class object_class;
    rw_word *array;
    rw_globals *global; /* makes the array a root */
} host;

/* The host must stay where it is. All its objects are then old. */
void host_open(host *opened, rw_runtime *runtime, bool has_watermarks);
/* The old objects, and `young` new ones. They are valid until the next collection. */
tower_objects host_renew(host *in, uint32_t young);
/* Allocates one dead object, as the OCaml peer must to be sure of a collection. */
void host_make_garbage(const host *in);
void host_close(const host *closed);

/* Call it now and then, or some minor collection will turn into a full one. */
void collect_fully(rw_heap *heap);
/* Nanoseconds. Ends the process unless the collection was minor, and moved `young` objects. */
double time_minor(rw_heap *heap, uint32_t young);

#endif
