/* Turns .llvm_stackmaps and .eh_frame into maps, one function at a time, so that only one map
 * exists at once. Safe on any bytes. */
#pragma once

#include "stackmaps/llvm/input.h"

/* `options` may be NULL. Fails as <rootwalk/llvm.h> says, perhaps after the sink has had some
 * maps. */
rw_status rw_llvm_import(const rw_allocator *allocator, const rw_llvm_input *input,
                         const rw_llvm_options *options, rw_map_sink sink, rw_error *error);
