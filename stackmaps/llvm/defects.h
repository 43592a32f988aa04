/* Refuses the statepoints that LLVM describes wrongly, though both sections are well formed. Each
 * check is as narrow as the input allows, since most frames of each kind are described rightly. */
#pragma once

#include "stackmaps/dwarf/cfi.h"
#include "stackmaps/llvm/catalog.h"

/* Serves the statepoints of one function, in order. */
typedef struct rw_audit {
    rw_catalog *catalog;
    const rw_fde *fde;
    uint64_t stack_size;
    /* The rest begins as zeros. */
    bool has_prologue, has_trace;
    rw_prologue prologue;
    rw_stack_trace whole, so_far;
} rw_audit;

/* Returns why the record cannot be trusted and the way out, or NULL. The record is laid out as a
 * statepoint, and `rows` stands at its call. */
const char *rw_audit_statepoint(rw_audit *audit, const rw_llvm_record *record, const rw_rows *rows);

/* What the function's prologue does. `end` is an offset after it, at which `rows` stands. */
const rw_prologue *rw_audit_prologue(rw_audit *audit, const rw_rows *rows, uint64_t end);
