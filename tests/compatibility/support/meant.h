/* This header declares what the committed maps of version 1 hold. Neither they nor this may change:
 * users have stored maps like them. */
#ifndef TESTS_COMPATIBILITY_SUPPORT_MEANT_H
#define TESTS_COMPATIBILITY_SUPPORT_MEANT_H

#include <rootwalk/map.h>

typedef struct meant_map {
    rw_body body;
    uint32_t point_count, rule_count;
    const rw_safepoint *points;
    const rw_inlined *calls; /* from level 1 up, safepoint after safepoint */
    const rw_rule *rules;
} meant_map;

/* What these are given lasts for the call. */
typedef void map_user(const meant_map *meant);

/* rich.rwmp has every kind of root, value, location and step. */
void with_rich_map(map_user *use);
/* bare.rwmp has what that one cannot: no references, and the other flags and key. */
void with_bare_map(map_user *use);

#endif
