/* Turns LLVM's two sections into maps, one function at a time, so that only one map exists at once.
 * Safe on any bytes. */
#pragma once

#include "stackmaps/dwarf/eh_frame.h"
#include "stackmaps/llvm/machine_code.h"

#include <rootwalk/llvm.h>

typedef struct rw_llvm_input {
    const char *origin; /* what messages call it */
    uint16_t machine;   /* as in an ELF header; 0 to tell from .eh_frame */
    rw_bytes stackmaps;
    rw_eh_frame eh_frame;
    const rw_llvm_symbol *symbols;
    size_t symbol_count;
    rw_machine_code code;
    bool is_unloaded; /* the stack maps are a linked file's, in a section that is not loaded */
} rw_llvm_input;

/* Gets maps by ascending address. Each lasts for the call, and a failure ends the series. */
typedef struct rw_map_sink {
    rw_status (*take)(void *context, uint64_t address, const rw_map *map, rw_error *error);
    void *context;
} rw_map_sink;

/* `options` may be NULL. Fails as <rootwalk/llvm.h> says, perhaps after some maps. */
rw_status rw_llvm_import(const rw_allocator *allocator, const rw_llvm_input *input,
                         const rw_llvm_options *options, rw_map_sink sink, rw_error *error);

/* Fails with RW_ERR_VERSION unless `machine` is the one that this library was built for. */
rw_status rw_check_machine(const char *origin, uint16_t machine, rw_error *error);

rw_status rw_fail_no_statepoints(const char *origin, rw_error *error);
