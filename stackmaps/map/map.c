/* Makes and destroys the maps that hosts are given, and has the accessors of <rootwalk/map.h>. */
#include "stackmaps/map/map.h"

#include "arch/arch.h"
#include "base/alloc.h"
#include "base/compiler.h"
#include "base/fail.h"

#include <string.h>

static size_t block_size(const rw_map *map)
{
    size_t size = sizeof *map;
#define ADD_SIZE(vector, type) (size += map->vector.count * sizeof(type))
    RW_EACH_MAP_VECTOR(ADD_SIZE);
    return size;
}

/* Copies the items to `room`, and leaves the vector pointing there. Returns the end of the copy. */
static char *move_items(rw_vector *vector, size_t item_size, char *room)
{
    if (vector->count)
        memcpy(room, vector->items, vector->count * item_size);
    vector->items = room;
    vector->capacity = vector->count;
    return room + vector->count * item_size;
}

rw_status rw_map_copy(const rw_map *draft, const rw_allocator *allocator, rw_map **map,
                      rw_error *error)
{
    rw_map *copy = allocator->allocate(allocator->context, block_size(draft));
    if (!copy)
        return rw_fail_in(error, RW_ERR_MEMORY, draft->body.name, RW_WHOLE_BODY,
                          "out of memory for its map");
    *copy = *draft;
    copy->allocator = *allocator;
    char *room = (char *)(copy + 1);
#define MOVE_ITEMS(vector, type) (room = move_items(&copy->vector, sizeof(type), room))
    RW_EACH_MAP_VECTOR(MOVE_ITEMS);
    RW_CHECK(room == (char *)copy + block_size(copy));
    rw_map_link(copy);
    *map = copy;
    return RW_OK;
}

void rw_map_destroy(rw_map *map)
{
    if (!map)
        return;
    rw_allocator allocator = map->allocator;
    rw_release(&allocator, map, block_size(map));
}

const rw_body *rw_map_body(const rw_map *map)
{
    return &map->body;
}

uint32_t rw_map_safepoint_count(const rw_map *map)
{
    return map->points.count;
}

rw_safepoint rw_map_safepoint(const rw_map *map, uint32_t index)
{
    return index < map->points.count ? rw_map_safepoint_at(map, index) : (rw_safepoint){0};
}

rw_inlined rw_map_inlined(const rw_map *map, uint32_t safepoint, uint32_t level)
{
    if (safepoint >= map->points.count || level > rw_map_safepoint(map, safepoint).inlined_count)
        return (rw_inlined){0};
    const rw_map_point *point = (const rw_map_point *)map->points.items + safepoint;
    if (level == 0)
        return (rw_inlined){map->body.name, map->body.method, point->position};
    rw_map_call call = ((const rw_map_call *)map->calls.items)[point->first_call + level - 1];
    return (rw_inlined){(const char *)map->call_names.items + call.name, call.method,
                        call.position};
}

rw_step rw_frame_pointer_step(uint32_t frame_size, const rw_save *saves, uint32_t save_count)
{
    static const rw_save frame_pointer = {RW_ARCH_FP, RW_ARCH_FP_TO_CALLER_FP - RW_ARCH_FP_TO_CFA};
    return (rw_step){.base_register = RW_ARCH_FP,
                     .base_offset = RW_ARCH_FP_TO_CFA,
                     .frame_size = frame_size,
                     .return_offset = RW_ARCH_FP_TO_RETURN - RW_ARCH_FP_TO_CFA,
                     .save_count = save_count ? save_count : 1,
                     .saves = save_count ? saves : &frame_pointer};
}

uint32_t rw_map_rule_count(const rw_map *map)
{
    return map->rules.count;
}

rw_rule rw_map_rule(const rw_map *map, uint32_t index)
{
    if (index >= map->rules.count)
        return (rw_rule){0};
    const rw_map_rule_entry *rule = (const rw_map_rule_entry *)map->rules.items + index;
    return (rw_rule){rule->offset, (const rw_step *)map->steps.items + rule->step};
}
