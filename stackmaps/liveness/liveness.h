/* Bytecode liveness, in three stages.
 *
 * liveness_flow.c   finds the instructions, and gives every read the type that its slot has on
 *                   one path from the start. In valid bytecode all paths agree, so one will do.
 * liveness_solve.c  carries each read's type backwards to the writes that reach it. That is
 *                   liveness, and a write of another type shows that the paths do not agree.
 * liveness.c        lays the bitmaps out for lookup. */
#pragma once

#include "base/intern.h"
#include "stackmaps/map/types.h"

#include <assert.h>
#include <rootwalk/liveness.h>

static_assert((int)RW_NO_REFERENCE == (int)RW_ORDINARY_TYPE_COUNT, "bitmaps go by type");

enum { RW_INLINE_SLOTS = 20, RW_INLINE_ROW_BITS = 10 };

/* What the table has for each position. It gives the row, as its index plus 1, or 0 where no
 * instruction starts. Most positions' roots are words of one type among the first few slots. Their
 * entries are *brief*, and repeat those roots, which saves a scan two cache misses for each frame.
 */
typedef union rw_liveness_entry {
    struct {
        uint32_t is_inline : 1, is_tagged : 1, inline_row : RW_INLINE_ROW_BITS,
                                                            bitmap : RW_INLINE_SLOTS;
    };
    struct {
        uint32_t : 1, row : 31;
    };
} rw_liveness_entry;

/* One block: this header, the entries, the rows, then the bitmaps. */
struct rw_liveness {
    rw_allocator allocator;
    size_t size;
    size_t length;
    rw_liveness_entry entries[];
};

static inline rw_live_slots *rw_liveness_rows(const rw_liveness *liveness)
{
    return (rw_live_slots *)(liveness->entries + liveness->length + liveness->length % 2);
}

/* As rw_liveness_at, or NULL. */
static inline const rw_live_slots *rw_liveness_row(const rw_liveness *liveness, uint32_t position)
{
    if (position >= liveness->length)
        return NULL;
    rw_liveness_entry entry = liveness->entries[position];
    uint32_t row = entry.is_inline ? entry.inline_row : entry.row;
    return row ? &rw_liveness_rows(liveness)[row - 1] : NULL;
}

typedef enum rw_access { RW_ACCESS_USE, RW_ACCESS_CONSUME, RW_ACCESS_WRITE } rw_access;

/* Links in the lists below hold an index plus 1, or 0 at the end. */
typedef struct rw_flow_operand {
    uint32_t instruction, slot;
    uint32_t next;  /* in the same bitmap word; one instruction's operands keep their order */
    uint8_t access; /* rw_access */
    uint8_t type;   /* a root type; RW_NO_REFERENCE for any other, or if never written */
} rw_flow_operand;

typedef struct rw_flow_edge {
    uint32_t from; /* an instruction */
    uint32_t to;   /* a position */
    uint32_t next; /* into the same position */
    bool is_handler;
} rw_flow_edge;

/* Instructions are numbered in postorder: but for loops, each comes after its successors. The
 * last is the prologue, which has no position, writes the arguments and goes on at 0. */
typedef struct rw_flow {
    const rw_allocator *allocator;
    const rw_bytecode *bytecode; /* has a name */
    rw_error *error;
    rw_vector positions; /* uint32_t, by instruction */
    rw_vector operands, edges;
    rw_vector first_operand; /* uint32_t links, by bitmap word */
    rw_vector first_edge;    /* uint32_t links, by position */
} rw_flow;

/* Fills the vectors, which start empty. They need rw_flow_free even after a failure. */
rw_status rw_flow_discover(rw_flow *flow);
void rw_flow_free(rw_flow *flow);
rw_status rw_flow_out_of_memory(const rw_flow *flow);
rw_status rw_flow_too_many_bitmaps(const rw_flow *flow);

static inline uint32_t rw_flow_prologue(const rw_flow *flow)
{
    return flow->positions.count - 1;
}

static inline uint32_t rw_flow_position(const rw_flow *flow, uint32_t instruction)
{
    return ((const uint32_t *)flow->positions.items)[instruction];
}

/* A sparse bitmap is a link to its highest word that is not 0. Words are interned, so bitmaps are
 * equal when their links are. */
typedef struct rw_sparse_word {
    uint64_t bits;
    uint32_t index, lower;
} rw_sparse_word;

typedef struct rw_sparse_roots {
    uint32_t bitmaps[RW_NO_REFERENCE + 1];
} rw_sparse_roots;

/* Fills `roots`, one zeroed item for each instruction, with links into `words`. */
rw_status rw_flow_solve(const rw_flow *flow, rw_interner *words, rw_sparse_roots *roots);
