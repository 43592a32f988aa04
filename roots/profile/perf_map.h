/* Writes the lines by which perf names registered code. */
#pragma once

#include <rootwalk/map.h>
#include <rootwalk/runtime.h>

/* Writes the body's lines, if the host has set a file. Call it with the runtime's lock. */
void rw_perf_map_add(const rw_runtime *runtime, uintptr_t start, const rw_body *body);
