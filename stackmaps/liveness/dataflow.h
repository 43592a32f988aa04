/* Finds the slots that are live at each instruction of a control-flow graph. */
#pragma once

#include "base/intern.h"
#include "stackmaps/liveness/cfg.h"

/* A *sparse bitmap* is a linked list of the words of a bitmap that are not 0, from the highest
 * down. A link is a word's number in an interner plus 1. Since words are interned, two bitmaps are
 * equal exactly if their links are. */
typedef struct rw_sparse_word {
    uint64_t bits;
    uint32_t index, lower;
} rw_sparse_word;

/* One instruction's live slots: a sparse bitmap for each type. */
typedef struct rw_sparse_roots {
    uint32_t bitmaps[RW_NO_REFERENCE + 1];
} rw_sparse_roots;

/* Fills `roots`, which has one zeroed item for each instruction, with links into `words`. */
rw_status rw_flow_solve(rw_flow *flow, rw_interner *words, rw_sparse_roots *roots);
