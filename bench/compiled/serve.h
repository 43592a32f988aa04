/* The peer's side of bench/peer.h, for a generated program whose heap is librootwalk-gc's. It makes
 * the same picks and takes the same steps as bench/ocaml/tower.ml. */
#ifndef BENCH_COMPILED_SERVE_H
#define BENCH_COMPILED_SERVE_H

#include "bench/host.h"

typedef struct program_function {
    uint8_t references;
    uint8_t frames; /* 2 if it calls a helper with stack arguments, or else 1 */
    bool has_interior_pointer;
} program_function;

/* The generator defines these two. */
extern const uint32_t program_function_count;
extern const program_function program_functions[];

/* Each call has a floor of the script: the index of its function, and then those of its objects.
 * The last floor names the top function, whose index is program_function_count. */
enum { FLOOR_SIZE = 1 + TOWER_SLOTS };
extern uint64_t script[(TOWER_DEPTH + 1) * FLOOR_SIZE];

/* One request, with what has been dealt and measured for it. */
typedef struct climb {
    uint32_t depth, samples;
    uint32_t young; /* objects that the caller must renew, from TOWER_OLD_OBJECTS on */
    size_t floors, interior_pointers;
    uint64_t checksum; /* the frames, plus the index of each reference's object */
    series times;
    rw_scan_stats met; /* by the latest sample: only the frames, register roots and derived ones */
} climb;

/* Reads a request and writes the script. Returns false at the end of the input. */
bool serve_request(climb *begun, rw_heap *heap);
/* On top of the stack: times a minor collection. */
void serve_sample(climb *sampled, rw_heap *heap);
/* Ends the process unless the program's checksum is what was dealt. */
void serve_reply(climb *finished, uint64_t checksum);

#endif
