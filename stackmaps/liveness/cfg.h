/* The control-flow graph of a bytecode function, with the slots that each instruction reads and
 * writes. */
#pragma once

#include "base/fail.h"
#include "base/vector.h"

#include <rootwalk/liveness.h>

typedef enum rw_access { RW_ACCESS_USE, RW_ACCESS_CONSUME, RW_ACCESS_WRITE } rw_access;

/* Operands and edges are kept in linked lists. A *link* is an index into the graph's vector plus 1,
 * or 0 at the end of a list. */
typedef struct rw_flow_operand {
    uint32_t instruction, slot;
    /* The next operand whose slot is in the same bitmap word. The operands of one instruction keep
     * their order. */
    uint32_t next;
    uint8_t access; /* rw_access */
    uint8_t type;   /* an ordinary type; RW_NO_REFERENCE for any other, or for an unwritten slot */
} rw_flow_operand;

typedef struct rw_flow_edge {
    uint32_t from; /* an instruction's number */
    uint32_t to;   /* a position */
    uint32_t next; /* the next edge into the same position */
    bool is_handler;
} rw_flow_edge;

/* Instructions are numbered in postorder, so except in loops each comes after its successors. The
 * last is the *prologue*, an imaginary instruction that writes the arguments and jumps to position
 * 0. */
typedef struct rw_flow {
    const rw_allocator *allocator;
    const rw_bytecode *bytecode;
    rw_report report;    /* the first failure, in any stage */
    rw_vector positions; /* uint32_t, by instruction */
    rw_vector operands, edges;
    rw_vector first_operand; /* uint32_t links, by bitmap word */
    rw_vector first_edge;    /* uint32_t links, by position */
} rw_flow;

/* Fills the vectors, which start empty. They need rw_flow_free even after a failure. */
rw_status rw_flow_discover(rw_flow *flow);
void rw_flow_free(rw_flow *flow);

/* Each records its failure in the report, and returns the report's status. The second fails only if
 * so many words of bitmaps are over the limit. */
rw_status rw_flow_out_of_memory(rw_flow *flow);
rw_status rw_flow_check_size(rw_flow *flow, size_t word_count);

static inline uint32_t rw_flow_prologue(const rw_flow *flow)
{
    return flow->positions.count - 1;
}

static inline uint32_t rw_flow_position(const rw_flow *flow, uint32_t instruction)
{
    return ((const uint32_t *)flow->positions.items)[instruction];
}
