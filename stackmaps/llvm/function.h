/* Makes the map of one function. Its steps come from the unwind rows, because the stack size in
 * LLVM's section leaves out pushed arguments, may be unknown, and says nothing of saved
 * registers. */
#pragma once

#include "stackmaps/llvm/catalog.h"

typedef struct rw_function_source {
    rw_catalog *catalog;
    const char *name;
    const rw_fde *fde;
} rw_function_source;

/* Makes the map of a function that has statepoints. The caller destroys the map. */
rw_status rw_map_statepoints(const rw_function_source *source, const rw_llvm_function *function,
                             rw_map **map, rw_error *error);

/* Makes the map of a function that holds no references. The map leaves out any code whose unwind
 * row cannot be an rw_step, and is NULL if that is all the code. Fails only for lack of memory. */
rw_status rw_map_rules(const rw_function_source *source, rw_map **map, rw_error *error);
