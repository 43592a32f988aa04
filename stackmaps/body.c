#include "stackmaps/body.h"

#include <string.h>

static rw_body_entry *positions_of(const rw_code *code)
{
    return (rw_body_entry *)(code->ranges + code->range_count);
}

static rw_body_entry *rules_of(const rw_code *code)
{
    return positions_of(code) + code->position_count;
}

const char *rw_code_name(const rw_code *code)
{
    return (const char *)(rules_of(code) + code->rule_count);
}

const void *rw_code_start(const rw_code *code)
{
    return (const void *)code->start;
}

size_t rw_body_cold_size(const rw_code *code)
{
    return code->block.size - (size_t)((const char *)positions_of(code) - (const char *)code);
}

/* Keeps only the safepoints at which the position changes. `entries` may be NULL. */
static uint32_t list_positions(const rw_map *map, rw_body_entry *entries)
{
    uint32_t count = 0, position = 0;
    for (uint32_t i = 0; i < rw_map_safepoint_count(map); i++) {
        rw_safepoint point = rw_map_safepoint(map, i);
        if (point.position == position)
            continue;
        position = point.position;
        if (entries)
            entries[count] = (rw_body_entry){point.offset, position};
        count++;
    }
    return count;
}

static bool list_rules(rw_shapes *shapes, rw_pool *pool, const rw_map *map, rw_code *code)
{
    for (uint32_t i = 0; i < code->rule_count; i++) {
        rw_rule rule = i ? rw_map_rule(map, i - 1) : (rw_rule){0, &rw_map_body(map)->step};
        rw_site site = rw_site_make(shapes, pool, &(rw_safepoint){.step = rule.step});
        if (!site)
            return false;
        rules_of(code)[i] = (rw_body_entry){rule.offset, site};
    }
    return true;
}

rw_code *rw_body_create(rw_shapes *shapes, rw_pool *pool, uintptr_t start, const rw_map *map)
{
    const rw_body *body = rw_map_body(map);
    uint32_t ranges = body->range_count ? body->range_count : 1;
    uint32_t positions = list_positions(map, NULL);
    uint32_t rules = body->holds_no_references ? 1 + rw_map_rule_count(map) : 0;
    size_t name_size = strlen(body->name) + 1;
    rw_code *code =
        rw_pool_allocate(pool, sizeof *code + ranges * sizeof(rw_range) +
                                   ((size_t)positions + rules) * sizeof(rw_body_entry) + name_size);
    if (!code)
        return NULL;
    code->start = start;
    code->range_count = ranges;
    code->position_count = positions;
    code->rule_count = rules;
    memcpy(code->ranges, body->range_count ? body->ranges : &(rw_range){0, body->size},
           ranges * sizeof(rw_range));
    memcpy(rules_of(code) + rules, body->name, name_size);
    list_positions(map, positions_of(code));
    if (list_rules(shapes, pool, map, code))
        return code;
    rw_body_retire(shapes, pool, code);
    return NULL;
}

void rw_body_retire(rw_shapes *shapes, rw_pool *pool, rw_code *code)
{
    for (uint32_t i = 0; i < code->rule_count; i++)
        rw_site_drop(shapes, pool, rules_of(code)[i].value);
    rw_pool_retire(pool, &code->block);
}

/* The value of the last entry at or before `offset`, or 0. */
static uint64_t value_at(const rw_body_entry *entries, uint32_t count, uintptr_t offset)
{
    uint32_t low = 0, high = count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (entries[middle].offset > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low ? entries[low - 1].value : 0;
}

uint32_t rw_body_position(const rw_code *code, uintptr_t pc)
{
    return (uint32_t)value_at(positions_of(code), code->position_count, pc - code->start);
}

rw_site rw_body_rule(const rw_code *code, uintptr_t pc)
{
    return value_at(rules_of(code), code->rule_count, pc - 1 - code->start);
}
