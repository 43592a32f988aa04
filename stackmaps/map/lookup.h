/* Finds a root or a value in a safepoint, by the order that rw_safepoint describes. */
#pragma once

#include <rootwalk/map.h>

/* Compares two rw_values for qsort, in the order that rw_safepoint describes. */
int rw_value_compare(const void *left, const void *right);

/* How many of the sorted values come before one with this role, owner and index. */
uint32_t rw_values_before(const rw_value *values, uint32_t count, rw_role role, uint32_t owner,
                          uint32_t index);

/* The root at exactly `location`, or NULL. */
const rw_root *rw_safepoint_root(const rw_safepoint *safepoint, rw_location location);
