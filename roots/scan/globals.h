/* Adds root sets to their groups, and removes them. */
#pragma once

#include "roots/scan/root_set.h"

/* These two need the runtime's lock. The first fails, changing nothing, for lack of memory. */
bool rw_set_join(rw_runtime *runtime, rw_globals *set, rw_root_group group);
void rw_set_leave(rw_globals *set);

/* Checks an array, and adds it to the tables that code holds if it has a `code`, or else to the
 * global roots. The set is tracked unless `cards` is NULL. `inserted` may be NULL. */
rw_status rw_globals_insert(rw_runtime *runtime, rw_globals array, rw_globals **inserted,
                            rw_root_card **cards, rw_error *error);

/* Frees the groups, and the sets in them that are not blocks of handles. */
void rw_globals_free(rw_runtime *runtime);
