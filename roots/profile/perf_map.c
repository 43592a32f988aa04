/* Writes perf's map file, which has a line for each range of code: its address, size and name. */
#include "roots/profile/perf_map.h"

#include "roots/profile/escape.h"
#include "roots/profile/state.h"

#include <inttypes.h>
#include <rootwalk/profile.h>

void rw_perf_map_set(rw_runtime *runtime, FILE *file)
{
    rw_runtime_lock(runtime);
    runtime->profile->perf_map = file;
    rw_mutex_unlock(&runtime->lock);
}

/* The runtime's lock is held, so the thread must not be cancelled in a write. */
void rw_perf_map_add(const rw_runtime *runtime, uintptr_t start, const rw_body *body)
{
    FILE *file = runtime->profile->perf_map;
    if (!file)
        return;
    enum { SHORTEST_NAME = 3 }; /* perf skips a line whose name is shorter */
    int padding = *body->name ? SHORTEST_NAME - (int)strnlen(body->name, SHORTEST_NAME) : 0;
    bool could_cancel = rw_os_allow_cancel(false);
    for (uint32_t i = 0; i == 0 || i < body->range_count; i++) {
        rw_code_range range = body->range_count ? body->ranges[i] : (rw_code_range){0, body->size};
        (void)fprintf(file, "%" PRIxPTR " %" PRIx32 " ", start + range.offset, range.size);
        rw_put_escaped(file, body->name, false);
        (void)fprintf(file, "%*s\n", padding, "");
    }
    (void)fflush(file);
    rw_os_allow_cancel(could_cancel);
}
