/* Binary searches of a safepoint's roots and values. */
#include "stackmaps/map/lookup.h"

#include "base/search.h"
#include "stackmaps/map/location.h"

int rw_value_compare(const void *left, const void *right)
{
    const rw_value *a = left, *b = right;
    const uint32_t keys[][2] = {{a->role >= RW_ROLE_CLASS, b->role >= RW_ROLE_CLASS},
                                {a->owner, b->owner},
                                {a->role, b->role},
                                {a->index, b->index}};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (keys[i][0] != keys[i][1])
            return rw_compare(keys[i][0], keys[i][1]);
    return 0;
}

uint32_t rw_values_before(const rw_value *values, uint32_t count, rw_role role, uint32_t owner,
                          uint32_t index)
{
    const rw_value key = {.role = role, .owner = owner, .index = index};
    return RW_COUNT_BEFORE(count, i, rw_value_compare(&values[i], &key) < 0);
}

const rw_root *rw_safepoint_root(const rw_safepoint *safepoint, rw_location location)
{
    const rw_root *roots = safepoint->roots;
    uint64_t key = rw_location_key(location);
    uint32_t at =
        RW_COUNT_BEFORE(safepoint->root_count, i, rw_location_key(roots[i].location) < key);
    return at < safepoint->root_count && rw_location_key(roots[at].location) == key ? &roots[at]
                                                                                    : NULL;
}
