/* LLVM's two sections for a program that has no code, laid out as llc does for one x86-64 object
 * file, and what it costs to register them. */
#ifndef BENCH_SECTIONS_H
#define BENCH_SECTIONS_H

#include "bench/bench.h"

#include <rootwalk/llvm.h>

/* Each body saves 0 to 6 registers, and has 8 spill slots and 0 to 15 other words. Each safepoint
 * has roots in 0 to 8 of those slots; a body has at most 500 safepoints.
 * The caller destroys the sections. */
rw_llvm_sections sections_make(uint32_t bodies, uint32_t safepoints_each);
void sections_destroy(const rw_llvm_sections *sections);

/* Sizes are as requested from the allocator, from before the runtime is created. */
typedef struct import_cost {
    double nanoseconds;
    size_t kept, peak;
    size_t cold; /* part of both */
} import_cost;

import_cost sections_import(const rw_llvm_sections *sections, const rw_allocator *allocator);

#endif
