/* Writes the lines by which perf names registered code. */
#pragma once

#include <rootwalk/pack.h>

/* These write the bodies' lines, if the host has set a file. Call them with the runtime's lock. */
void rw_perf_map_add(const rw_runtime *runtime, const rw_code *code);
void rw_perf_map_add_pack(const rw_runtime *runtime, const rw_pack *pack);
