/* The last stage of making a map, which built maps and loaded maps both pass through. */
#pragma once

#include <rootwalk/map.h>

/* Completes a map that has been filled in, and validates it. Takes ownership of `map`: stores it in
 * `*sealed` if it is whole and valid, and otherwise destroys it. */
rw_status rw_map_seal(rw_map *map, rw_map **sealed, rw_error *error);

/* Validates a body apart from its step, and one safepoint apart from its offset. `point` may be
 * NULL. */
rw_status rw_safepoint_validate(const rw_body *body, const rw_safepoint *point, rw_error *error);
