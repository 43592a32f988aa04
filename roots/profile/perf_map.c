/* Writes perf's map file, which has a line for each range of code: its address, size and name. */
#include "roots/profile/perf_map.h"

#include "roots/profile/escape.h"
#include "roots/profile/state.h"
#include "stackmaps/pack/pack.h"

#include <inttypes.h>
#include <rootwalk/profile.h>

void rw_perf_map_set(rw_runtime *runtime, FILE *file)
{
    rw_runtime_lock(runtime);
    runtime->profile->perf_map = file;
    rw_mutex_unlock(&runtime->lock);
}

static void put_body(FILE *file, const rw_code_info *info, uintptr_t bias)
{
    enum { SHORTEST_NAME = 3 }; /* perf skips a line whose name is shorter */
    const char *name = rw_code_parts_of(info).name;
    int padding = *name ? SHORTEST_NAME - (int)strnlen(name, SHORTEST_NAME) : 0;
    for (uint32_t i = 0; i < rw_code_range_count(info); i++) {
        rw_code_range range = rw_code_range_at(info, i);
        (void)fprintf(file, "%" PRIx64 " %" PRIx32 " ", info->address + bias + range.offset,
                      range.size);
        rw_put_escaped(file, name, false);
        (void)fprintf(file, "%*s\n", padding, "");
    }
}

/* Writes a lone body, or else a pack's bodies. The runtime's lock is held, so the thread must not
 * be cancelled in a write. */
static void put_bodies(FILE *file, const rw_code *code, const rw_pack *pack)
{
    if (!file)
        return;
    bool could_cancel = rw_os_allow_cancel(false);
    if (code)
        put_body(file, rw_code_info_of(code), 0);
    for (uint32_t i = 0; pack && i < pack->parts.header->body_count; i++)
        put_body(file, rw_pack_info(&pack->parts, i), pack->group.bias);
    (void)fflush(file);
    rw_os_allow_cancel(could_cancel);
}

void rw_perf_map_add(const rw_runtime *runtime, const rw_code *code)
{
    put_bodies(runtime->profile->perf_map, code, NULL);
}

void rw_perf_map_add_pack(const rw_runtime *runtime, const rw_pack *pack)
{
    put_bodies(runtime->profile->perf_map, NULL, pack);
}
