/* Makes the map of one function. Unwind rows give its steps, since the stack size in LLVM's section
 * leaves out pushed arguments, may be unknown, and says nothing of saved registers. */
#pragma once

#include "stackmaps/llvm/catalog.h"

typedef struct rw_function_source {
    rw_catalog *catalog;
    const char *name;
    const rw_fde *fde;
} rw_function_source;

/* For a function that has a statepoint. The caller destroys the map. */
rw_status rw_map_statepoints(const rw_function_source *source, const rw_llvm_function *function,
                             rw_map **map, rw_error *error);

/* For a function that holds no references. The map leaves out the code whose rows make no step, and
 * is NULL if that is all of it. Fails only for lack of memory. */
rw_status rw_map_rules(const rw_function_source *source, rw_map **map, rw_error *error);
