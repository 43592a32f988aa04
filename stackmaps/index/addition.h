/* Adds one body to the index. */
#pragma once

#include "stackmaps/index/index.h"

/* Registers `map` for the code at `start`. No reader sees any of it if this fails. `code` may be
 * NULL. */
rw_status rw_index_add(rw_index *index, uintptr_t start, const rw_map *map, rw_code **code,
                       rw_error *error);
