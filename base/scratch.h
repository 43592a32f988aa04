/* An allocator for the temporary arrays of one short job. It hands out a buffer of its own piece by
 * piece, and turns to its parent only for what no longer fits, so a small job allocates little.
 * The pieces are aligned for 64-bit words. The buffer is too large for a fiber's stack. */
#pragma once

#include "base/alloc.h"

enum { RW_SCRATCH_SIZE = 4096, RW_SCRATCH_ALIGNMENT = sizeof(uint64_t) };

typedef struct rw_scratch {
    rw_allocator parent;
    size_t used;
    _Alignas(RW_SCRATCH_ALIGNMENT) char buffer[RW_SCRATCH_SIZE];
} rw_scratch;

/* Sets `scratch` up, which need not be zeroed and must stay where it is. The caller releases all
 * that it allocates, as with any other allocator. `parent` may be NULL, for malloc. */
rw_allocator rw_scratch_begin(rw_scratch *scratch, const rw_allocator *parent);

/* As rw_scratch_begin, for a scratch that is itself allocated from `parent`. Returns NULL for lack
 * of memory. */
rw_scratch *rw_scratch_create(const rw_allocator *parent, rw_allocator *allocator);
void rw_scratch_destroy(rw_scratch *scratch);
