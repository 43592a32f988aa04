/* Builds the graph from the host's description of its bytecode, by a depth-first search that tracks
 * the slots' types along its current path. */
#include "stackmaps/liveness/cfg.h"

#include "base/alloc.h"
#include "stackmaps/map/types.h"

#include <string.h>

enum { PROLOGUE_POSITION = RW_MAX_BYTECODE_LENGTH };

/* An instruction on the current path. The search follows the instruction's handlers, then applies
 * its writes, and then follows its successors. */
typedef struct visit {
    uint32_t position;
    uint32_t first_operand, end_operand;
    uint32_t first_edge, next_edge, end_edge;
    bool has_written;
} visit;

/* The state of the whole search. The host's `describe` callback is given it as the instruction at
 * `position`. */
struct rw_instruction {
    rw_flow *flow;
    uint32_t position;
    uint8_t *types; /* each slot's type at the end of the path */
    rw_vector path; /* visit */
};

typedef rw_instruction search;

/* False after any failure, so that the first message stands. */
rw_status rw_flow_out_of_memory(rw_flow *flow)
{
    return RW_REFUSE(&flow->report, RW_ERR_MEMORY, "out of memory while computing liveness");
}

rw_status rw_flow_check_size(rw_flow *flow, size_t word_count)
{
    if (word_count > RW_MAX_LIVENESS_BYTES / sizeof(uint64_t))
        RW_REFUSE(&flow->report, RW_ERR_LIMIT,
                  "the bitmaps take more than RW_MAX_LIVENESS_BYTES (%d); reuse slots, "
                  "or split the function",
                  RW_MAX_LIVENESS_BYTES);
    return flow->report.status;
}

static void append(rw_flow *flow, rw_vector *vector, const void *items, size_t count, size_t size)
{
    if (flow->report.status == RW_OK &&
        !rw_vector_append(vector, flow->allocator, items, count, size))
        rw_flow_out_of_memory(flow);
}

/* Returns false if `value` is out of range, and also after any earlier failure. */
static bool check_below(search *state, const char *what, uint32_t value, const char *bound_name,
                        uint32_t bound)
{
    if (value >= bound)
        RW_REFUSE(&state->flow->report, RW_ERR_BYTECODE,
                  "position %u: %s %u is out of range; it must be below %s, %u", state->position,
                  what, value, bound_name, bound);
    return state->flow->report.status == RW_OK;
}

/* `type` is for a write. A read takes the type that its slot has on the current path. */
static void add_operand(search *state, uint32_t slot, rw_access access, uint8_t type)
{
    if (!check_below(state, "slot", slot, "slot_count", state->flow->bytecode->slot_count))
        return;
    rw_flow_operand operand = {.slot = slot,
                               .access = (uint8_t)access,
                               .type = access == RW_ACCESS_WRITE ? type : state->types[slot]};
    append(state->flow, &state->flow->operands, &operand, 1, sizeof operand);
}

static void add_edge(search *state, uint32_t position, bool is_handler)
{
    rw_flow_edge edge = {.to = position, .is_handler = is_handler};
    if (check_below(state, is_handler ? "handler" : "successor", position, "the length",
                    state->flow->bytecode->length))
        append(state->flow, &state->flow->edges, &edge, 1, sizeof edge);
}

void rw_instruction_use(rw_instruction *instruction, uint32_t slot)
{
    add_operand(instruction, slot, RW_ACCESS_USE, 0);
}

void rw_instruction_consume(rw_instruction *instruction, uint32_t slot)
{
    add_operand(instruction, slot, RW_ACCESS_CONSUME, 0);
}

void rw_instruction_define(rw_instruction *instruction, uint32_t slot, rw_type type)
{
    if (type == RW_INT || type == RW_FLOAT)
        add_operand(instruction, slot, RW_ACCESS_WRITE, RW_NO_REFERENCE);
    else if (check_below(instruction, "type", type, "RW_PINNED", RW_ORDINARY_TYPE_COUNT))
        add_operand(instruction, slot, RW_ACCESS_WRITE, (uint8_t)type);
}

void rw_instruction_copy(rw_instruction *instruction, uint32_t to, uint32_t from)
{
    rw_instruction_use(instruction, from);
    if (instruction->flow->report.status == RW_OK)
        add_operand(instruction, to, RW_ACCESS_WRITE, instruction->types[from]);
}

void rw_instruction_successor(rw_instruction *instruction, uint32_t position)
{
    add_edge(instruction, position, false);
}

void rw_instruction_handler(rw_instruction *instruction, uint32_t position)
{
    add_edge(instruction, position, true);
}

static void enter(search *state, uint32_t position)
{
    const rw_flow *flow = state->flow;
    visit entered = {.position = position,
                     .first_operand = flow->operands.count,
                     .first_edge = flow->edges.count,
                     .next_edge = flow->edges.count};
    state->position = position;
    if (position == PROLOGUE_POSITION) {
        for (uint32_t slot = 0; slot < flow->bytecode->argument_count; slot++)
            rw_instruction_define(state, slot, flow->bytecode->arguments[slot]);
        rw_instruction_successor(state, 0);
    } else {
        flow->bytecode->describe(flow->bytecode->context, position, state);
    }
    entered.end_operand = flow->operands.count;
    entered.end_edge = flow->edges.count;
    append(state->flow, &state->path, &entered, 1, sizeof entered);
}

/* Applies a write to the slots' types, or undoes it. While the write is applied, the operand holds
 * the type that it replaced. */
static void exchange_type(search *state, rw_flow_operand *operand)
{
    if (operand->access != RW_ACCESS_WRITE)
        return;
    uint8_t replaced = state->types[operand->slot];
    state->types[operand->slot] = operand->type;
    operand->type = replaced;
}

static void do_writes(search *state, visit *current)
{
    rw_flow_operand *operands = state->flow->operands.items;
    for (uint32_t i = current->first_operand; i < current->end_operand; i++)
        exchange_type(state, &operands[i]);
    current->has_written = true;
    current->next_edge = current->first_edge;
}

static void follow_next_edge(search *state, visit *current)
{
    rw_flow_edge *edge = (rw_flow_edge *)state->flow->edges.items + current->next_edge++;
    if (edge->is_handler == current->has_written)
        return;
    uint32_t *first = (uint32_t *)state->flow->first_edge.items + edge->to;
    edge->next = *first;
    *first = current->next_edge;
    /* The list of edges into a position is empty only if the search has not been there yet. */
    if (!edge->next)
        enter(state, edge->to);
}

/* Undoes the instruction's writes, gives it its number, and links its operands into their lists. */
static void leave(search *state, const visit *current)
{
    rw_flow *flow = state->flow;
    uint32_t number = flow->positions.count;
    for (uint32_t link = current->end_operand; link > current->first_operand; link--) {
        rw_flow_operand *operand = (rw_flow_operand *)flow->operands.items + link - 1;
        uint32_t *first = (uint32_t *)flow->first_operand.items + operand->slot / 64;
        exchange_type(state, operand);
        operand->instruction = number;
        operand->next = *first;
        *first = link;
    }
    for (uint32_t i = current->first_edge; i < current->end_edge; i++)
        ((rw_flow_edge *)flow->edges.items)[i].from = number;
    append(state->flow, &flow->positions, &current->position, 1, sizeof current->position);
    state->path.count--;
}

rw_status rw_flow_discover(rw_flow *flow)
{
    const rw_bytecode *bytecode = flow->bytecode;
    size_t word_count = bytecode->slot_count / 64 + 1;
    search state = {.flow = flow, .types = rw_zeroed(flow->allocator, 64 * word_count)};
    if (!state.types)
        return rw_flow_out_of_memory(flow);
    memset(state.types, RW_NO_REFERENCE, bytecode->slot_count);
    append(flow, &flow->first_operand, NULL, word_count, sizeof(uint32_t));
    append(flow, &flow->first_edge, NULL, bytecode->length, sizeof(uint32_t));
    enter(&state, PROLOGUE_POSITION);
    while (flow->report.status == RW_OK && state.path.count) {
        visit *current = (visit *)state.path.items + state.path.count - 1;
        if (current->next_edge < current->end_edge)
            follow_next_edge(&state, current);
        else if (!current->has_written)
            do_writes(&state, current);
        else
            leave(&state, current);
    }
    rw_vector_free(&state.path, flow->allocator, sizeof(visit));
    rw_release(flow->allocator, state.types, 64 * word_count);
    return flow->report.status;
}

void rw_flow_free(rw_flow *flow)
{
    rw_vector_free(&flow->positions, flow->allocator, sizeof(uint32_t));
    rw_vector_free(&flow->operands, flow->allocator, sizeof(rw_flow_operand));
    rw_vector_free(&flow->edges, flow->allocator, sizeof(rw_flow_edge));
    rw_vector_free(&flow->first_operand, flow->allocator, sizeof(uint32_t));
    rw_vector_free(&flow->first_edge, flow->allocator, sizeof(uint32_t));
}
