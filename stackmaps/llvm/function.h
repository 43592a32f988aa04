/* Makes the map of one function. Its steps come from the unwind rows, because the stack size in
 * LLVM's section leaves out pushed arguments, may be unknown, and says nothing of saved
 * registers. */
#pragma once

#include "stackmaps/llvm/catalog.h"
#include "stackmaps/llvm/frame_rows.h"
#include "stackmaps/llvm/statepoint.h"

/* Makes the maps of a catalog's functions one after another, in the same memory. */
typedef struct rw_mapper {
    rw_catalog *catalog;
    rw_translator translator;
    rw_vector statepoints; /* rw_statepoint: the current function's */
    bool is_unordered;     /* they do not ascend */
    rw_frame_rows rows;
    uint64_t map_serial;  /* of the current map, from 1 */
    bool has_unseen_step; /* the current map has one that no valid map has had */
} rw_mapper;

void rw_mapper_begin(rw_mapper *mapper, rw_catalog *catalog);
void rw_mapper_free(rw_mapper *mapper);

/* The maps of the next two functions last until the mapper is next used. */

/* Makes the map of a function that has statepoints. */
rw_status rw_map_statepoints(rw_mapper *mapper, const char *name, const rw_fde *fde,
                             const rw_llvm_function *function, const rw_map **map, rw_error *error);

/* Makes the map of a function that holds no references. The map leaves out any code whose unwind
 * row cannot be an rw_step, and is NULL if that is all the code. Fails only for lack of memory. */
rw_status rw_map_rules(rw_mapper *mapper, const char *name, const rw_fde *fde, const rw_map **map,
                       rw_error *error);
