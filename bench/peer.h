/* A peer is a child process that builds a stack on request and times minor collections under it.
 *
 * A request is a line on its standard input: SEED DEPTH YOUNG_PERCENT SAMPLES EVICTS. The reply is
 * the checksum of the stack and then each sample's nanoseconds, as 64-bit words. */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include "bench/figure.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

typedef struct peer {
    const char *name; /* for messages */
    pid_t process;
    FILE *requests, *replies;
} peer;

typedef struct peer_request {
    uint32_t seed; /* for srand48, before the stack is dealt */
    uint32_t depth, young_percent, samples;
    bool evicts; /* the caches, before each sample */
} peer_request;

/* Returns false if the program at `path` has not been built. `argument` may be NULL. */
bool peer_start(peer *started, const char *name, const char *path, const char *argument);
/* Adds the samples to `times`, and returns the checksum. Ends the process if the peer has ended. */
uint64_t peer_ask(const peer *asked, peer_request request, series *times);
void peer_stop(const peer *stopped);

#endif
