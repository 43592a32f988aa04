/* The OCaml peer: a child process that builds the same tower in OCaml and times Gc.minor on it. */
#ifndef BENCH_OCAML_H
#define BENCH_OCAML_H

#include "bench/peer.h"
#include "bench/tower.h"

/* One climb, with a collection for each sample. */
typedef struct ocaml_climb {
    const tower *like; /* dealt just after srand48(seed) */
    uint32_t seed, samples;
    bool full_depth;
    bool evicts; /* before each sample */
} ocaml_climb;

/* Returns false, with a warning the first time, if the peer has not been built. */
bool ocaml_start(peer *ocaml, const tower_shape *shape);
/* Adds nanoseconds. Ends the process unless the peer's checksum is the tower's. */
void ocaml_sample(const peer *ocaml, ocaml_climb climb, series *times);

#endif
