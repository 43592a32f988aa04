/* Finds the statepoints that LLVM describes wrongly, although both of its sections are well formed.
 * Each check is as narrow as the input allows, because most frames of each kind are described
 * correctly. */
#pragma once

#include "stackmaps/dwarf/cfi.h"
#include "stackmaps/llvm/catalog.h"

/* What has been learnt from one function's code, while its statepoints are checked in order. */
typedef struct rw_defect_finder {
    rw_catalog *catalog;
    const rw_fde *fde;
    uint64_t stack_size;
    /* The rest is computed on demand, and begins as zeros. */
    bool has_prologue, has_trace;
    rw_prologue prologue;
    rw_stack_trace whole, so_far;
} rw_defect_finder;

/* Returns why the record cannot be trusted and how to avoid that; or NULL. The record must have
 * passed rw_check_layout, and `rows` must be at the row of its call. */
const char *rw_find_defect(rw_defect_finder *finder, const rw_llvm_record *record,
                           const rw_rows *rows);

/* What the function's prologue does. `end` is an offset after the prologue, and `rows` is at that
 * offset. */
const rw_prologue *rw_read_prologue(rw_defect_finder *finder, const rw_rows *rows, uint64_t end);
