/* The state that profiling keeps for a runtime. */
#pragma once

#include "roots/profile/find_fde.h"
#include "roots/stack/state.h"

#include <stdio.h>

typedef struct rw_profiler {
    _Atomic(uint64_t) generation; /* how many bodies have been unregistered */
    /* While unloaded bodies are kept, `next` leads through them, newest first, and back here.
     * Otherwise it is NULL. The runtime's lock guards the ring. */
    rw_block unloaded;
    FILE *perf_map; /* or NULL; under the runtime's lock */
    rw_fde_hints fde_hints;
} rw_profiler;
