/* Makes the map of one function. Unwind rows give its steps, since the stack size in LLVM's section
 * leaves out pushed arguments, may be unknown, and says nothing of saved registers. */
#ifndef STACKMAPS_LLVM_FUNCTION_H
#define STACKMAPS_LLVM_FUNCTION_H

#include "stackmaps/eh_frame.h"
#include "stackmaps/llvm/section.h"

#include <rootwalk/llvm.h>

typedef struct rw_function_source {
    const rw_allocator *allocator;
    const rw_llvm_options *options;
    const char *name;
    const rw_fde *fde;
} rw_function_source;

/* As rw_llvm_next_record, but passes over those that the host says are no statepoints. */
bool rw_next_statepoint(const rw_llvm_options *options, rw_llvm_function *rest,
                        rw_llvm_record *record);

/* For a function that has a statepoint. The caller destroys the map. */
rw_status rw_map_statepoints(const rw_function_source *source, const rw_llvm_function *function,
                             rw_map **map, rw_error *error);

/* For a function that holds no references. The map leaves out the code whose rows make no step, and
 * is NULL if that is all of it. Fails only for lack of memory. */
rw_status rw_map_rules(const rw_function_source *source, rw_map **map, rw_error *error);

#endif
