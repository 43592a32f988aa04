/* Arrays of roots outside the stacks: the host's global roots, and the tables that code holds. */
#pragma once

#include "base/list.h"

#include <rootwalk/runtime.h>

struct rw_globals {
    RW_LINK(rw_globals) link;
    void *slots;
    size_t count;
    rw_type type;
};

/* Checks an array, and adds it to the tables that code holds if `is_held_by_code` is set, or else
 * to the global roots. `inserted` may be NULL. */
rw_status rw_globals_insert(rw_runtime *runtime, bool is_held_by_code, rw_globals array,
                            rw_globals **inserted, rw_error *error);
