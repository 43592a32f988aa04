/* The OCaml peer: a child process that builds the same tower in OCaml and times Gc.minor on it. */
#ifndef BENCH_OCAML_H
#define BENCH_OCAML_H

#include "bench/tower.h"

#include <stdio.h>
#include <sys/types.h>

typedef struct ocaml_peer {
    pid_t process;
    FILE *requests, *replies;
} ocaml_peer;

/* One climb, with a collection for each sample. */
typedef struct ocaml_climb {
    const tower *like; /* dealt just after srand48(seed) */
    uint32_t seed, samples;
    bool full_depth;
    bool evicts; /* before each sample */
} ocaml_climb;

/* Returns false, with a warning the first time, if the peer has not been built. */
bool ocaml_start(ocaml_peer *peer, const tower_shape *shape);
/* Adds nanoseconds. Ends the process unless the peer's checksum is the tower's. */
void ocaml_sample(const ocaml_peer *peer, ocaml_climb climb, series *times);
void ocaml_stop(const ocaml_peer *peer);

#endif
