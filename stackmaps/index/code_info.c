/* Lays a registered body's information out in one block, and looks things up in it. */
#include "stackmaps/index/code_info.h"

#include "base/epoch.h"
#include "base/search.h"
#include "stackmaps/map/map.h"

#include <string.h>

static rw_code_entry *entries_of(const rw_code *code)
{
    return (rw_code_entry *)(code->ranges + code->range_count);
}

const rw_value *rw_code_values(const rw_code *code)
{
    return (const rw_value *)(entries_of(code) + code->entry_count);
}

static rw_map_call *calls_of(const rw_code *code)
{
    return (rw_map_call *)(rw_code_values(code) + code->value_count);
}

const char *rw_code_name(const rw_code *code)
{
    return (const char *)(calls_of(code) + code->call_count);
}

rw_inlined rw_code_level(const rw_code *code, const rw_code_entry *safepoint, uint32_t level)
{
    if (level == 0)
        return (rw_inlined){rw_code_name(code), code->method, safepoint->position};
    rw_map_call call = calls_of(code)[safepoint->first_call + level - 1];
    return (rw_inlined){rw_code_name(code) + call.name, call.method, call.position};
}

const void *rw_code_start(const rw_code *code)
{
    return (const void *)code->start;
}

void rw_code_set_context(rw_code *code, void *context)
{
    code->context = context;
}

void *rw_code_context(const rw_code *code)
{
    return code->context;
}

size_t rw_code_cold_size(const rw_code *code)
{
    return code->block.size - (size_t)((const char *)entries_of(code) - (const char *)code);
}

/* Fills in `entries`, which may be NULL, and returns their number. An entry holds until the next,
 * so a safepoint that would only repeat the previous entry gets none. */
static uint32_t list_safepoints(const rw_map *map, rw_code_entry *entries)
{
    const rw_map_point *points = map->points.items;
    rw_code_entry last = {0};
    uint32_t count = 0;
    for (uint32_t i = 0; i < map->points.count; i++) {
        const rw_map_point *point = &points[i];
        if (point->position == last.position &&
            !(point->value_count | point->call_count | last.value_count | last.call_count))
            continue;
        last = (rw_code_entry){
            point->offset,
            point->position,
            {{point->first_value, point->value_count, point->first_call, point->call_count}}};
        if (entries)
            entries[count] = last;
        count++;
    }
    return count;
}

static bool list_rules(rw_descriptor_set *descs, rw_epoch_pool *pool, const rw_map *map,
                       rw_code *code)
{
    for (uint32_t i = 0; i < code->entry_count; i++) {
        rw_rule rule = i ? rw_map_rule(map, i - 1) : (rw_rule){0, &map->body.step};
        entries_of(code)[i].offset = rule.offset;
        /* A function cannot make a call while its return address is in the link register. */
        if (rule.step->return_offset == RW_IN_LINK_REGISTER)
            continue;
        entries_of(code)[i].rule =
            rw_entry_make(descs, pool, &map->body, &(rw_safepoint){.step = rule.step});
        if (!entries_of(code)[i].rule)
            return false;
    }
    return true;
}

static char *put_items(char *to, const rw_vector *vector, size_t item_size)
{
    if (vector->count)
        memcpy(to, vector->items, vector->count * item_size);
    return to + vector->count * item_size;
}

static void put_tail(rw_code *code, const rw_map *map)
{
    char *end = put_items((char *)rw_code_values(code), &map->values, sizeof(rw_value));
    end = put_items(put_items(end, &map->calls, sizeof(rw_map_call)), &map->name, 1);
    end += rw_unwind_table_pack(map, (uint8_t *)end);
    put_items(end, &map->call_names, 1);
    for (uint32_t i = 0; i < code->call_count; i++)
        calls_of(code)[i].name += (uint32_t)(end - rw_code_name(code));
}

rw_code *rw_code_info_create(rw_descriptor_set *descs, rw_epoch_pool *pool, uintptr_t start,
                             const rw_map *map)
{
    const rw_body *body = &map->body;
    uint32_t ranges = body->range_count ? body->range_count : 1;
    uint32_t entries =
        body->holds_no_references ? 1 + map->rules.count : list_safepoints(map, NULL);
    size_t packed = rw_unwind_table_pack(map, NULL);
    size_t tail = map->values.count * sizeof(rw_value) + map->calls.count * sizeof(rw_map_call) +
                  map->name.count + packed + map->call_names.count;
    rw_code *code = rw_epoch_allocate(pool, sizeof *code + ranges * sizeof(rw_code_range) +
                                                entries * sizeof(rw_code_entry) + tail);
    if (!code)
        return NULL;
    code->start = start;
    code->range_count = ranges;
    code->entry_count = entries;
    code->value_count = map->values.count;
    code->call_count = map->calls.count;
    code->method = body->method;
    code->argument_size = body->argument_size % (2 * RW_MAX_FRAME_SIZE);
    code->is_movable = body->is_movable;
    code->shares_slots = body->shares_slots;
    code->has_packed_rules = packed != 0;
    code->signs_return_address = body->signs_return_address;
    code->holds_no_references = body->holds_no_references;
    memcpy(code->ranges, body->range_count ? body->ranges : &(rw_code_range){0, body->size},
           ranges * sizeof(rw_code_range));
    put_tail(code, map);
    list_safepoints(map, entries_of(code));
    if (!code->holds_no_references || list_rules(descs, pool, map, code))
        return code;
    rw_code_info_retire(descs, pool, code);
    return NULL;
}

void rw_code_info_retire(rw_descriptor_set *descs, rw_epoch_pool *pool, rw_code *code)
{
    for (uint32_t i = 0; code->holds_no_references && i < code->entry_count; i++)
        rw_entry_drop(descs, pool, entries_of(code)[i].rule);
    if (!code->block.next)
        rw_epoch_retire(pool, &code->block);
}

/* The last entry at or before `offset`, or zeros. */
static rw_code_entry entry_at(const rw_code *code, uintptr_t offset)
{
    uint32_t count = RW_COUNT_BEFORE(code->entry_count, i, entries_of(code)[i].offset <= offset);
    return count ? entries_of(code)[count - 1] : (rw_code_entry){0};
}

rw_code_entry rw_code_safepoint(const rw_code *code, uintptr_t pc)
{
    return code->holds_no_references ? (rw_code_entry){0} : entry_at(code, pc - code->start);
}

rw_safepoint_entry rw_code_rule(const rw_code *code, uintptr_t pc)
{
    return code->holds_no_references ? entry_at(code, pc - 1 - code->start).rule : 0;
}

bool rw_code_unwind_row(const rw_code *code, uintptr_t address, rw_unwind_row *row)
{
    if (code->has_packed_rules)
        *row = rw_unwind_table_find((const uint8_t *)strchr(rw_code_name(code), '\0') + 1,
                                    (uint32_t)(address - code->start));
    return code->has_packed_rules;
}
