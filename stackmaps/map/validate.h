/* The last stage of making a map, which built, imported and loaded maps all pass through. */
#pragma once

#include <rootwalk/map.h>

/* Links the parts of a draft that has been filled in, and validates it. Fails with RW_ERR_MAP or
 * RW_ERR_LIMIT, or with RW_ERR_MEMORY if some item could not be added. `checks_steps` may be false
 * only if each of its steps has passed in an earlier map. */
rw_status rw_map_validate(rw_map *draft, bool checks_steps, rw_error *error);

/* Validates a body apart from its step, and one safepoint apart from its offset. `point` may be
 * NULL. */
rw_status rw_safepoint_validate(const rw_body *body, const rw_safepoint *point, rw_error *error);
