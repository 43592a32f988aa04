/* Writes the lines by which perf names registered code. */
#pragma once

#include <rootwalk/map.h>
#include <rootwalk/runtime.h>

/* With the runtime's lock. It does nothing unless the host has set a file. */
void rw_perf_map_add(const rw_runtime *runtime, uintptr_t start, const rw_body *body);
