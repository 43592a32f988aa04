/* What profiling keeps for a runtime. */
#pragma once

#include "roots/profile/find_fde.h"
#include "roots/profile/unloaded_code.h"
#include "roots/stack/state.h"

#include <stdio.h>

typedef struct rw_profiler {
    rw_unloaded unloaded;
    FILE *perf_map; /* or NULL; under the runtime's lock */
    rw_fde_hints fde_hints;
} rw_profiler;
