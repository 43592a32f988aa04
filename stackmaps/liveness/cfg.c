/* Turns the host's description of its bytecode into a graph, by a depth-first search that keeps
 * track of the slots' types along its current path. */
#include "stackmaps/liveness/liveness.h"
#include "stackmaps/map/map.h"

#include <string.h>

enum { PROLOGUE_POSITION = RW_MAX_BYTECODE_LENGTH };

/* An instruction on the current path. It follows its handlers, writes, then follows its
 * successors. */
typedef struct visit {
    uint32_t position;
    uint32_t first_operand, end_operand;
    uint32_t first_edge, next_edge, end_edge;
    bool has_written;
} visit;

/* The whole search, which the host sees as the instruction at `position`. */
struct rw_instruction {
    rw_flow *flow;
    rw_status status; /* the first failure */
    uint32_t position;
    uint8_t *types; /* by slot, at the end of the path */
    rw_vector path; /* visit */
};

typedef rw_instruction search;

rw_status rw_flow_out_of_memory(const rw_flow *flow)
{
    return rw_fail_in(flow->error, RW_ERR_MEMORY, flow->bytecode->name, RW_WHOLE_BODY,
                      "out of memory while computing liveness");
}

rw_status rw_flow_too_many_bitmaps(const rw_flow *flow)
{
    return rw_fail_in(flow->error, RW_ERR_LIMIT, flow->bytecode->name, RW_WHOLE_BODY,
                      "the bitmaps take more than RW_MAX_LIVENESS_BYTES (%d); reuse slots, "
                      "or split the function",
                      RW_MAX_LIVENESS_BYTES);
}

static void append(search *state, rw_vector *vector, const void *items, size_t count, size_t size)
{
    if (state->status == RW_OK &&
        !rw_vector_append(vector, state->flow->allocator, items, count, size))
        state->status = rw_flow_out_of_memory(state->flow);
}

/* False after any failure, so that the first message stands. */
static bool check_below(search *state, const char *what, uint32_t value, const char *bound_name,
                        uint32_t bound)
{
    if (state->status == RW_OK && value >= bound)
        state->status =
            rw_fail_in(state->flow->error, RW_ERR_BYTECODE, state->flow->bytecode->name,
                       RW_WHOLE_BODY, "position %u: %s %u is out of range; it must be below %s, %u",
                       state->position, what, value, bound_name, bound);
    return state->status == RW_OK;
}

static bool check_slot(search *state, uint32_t slot)
{
    return check_below(state, "slot", slot, "slot_count", state->flow->bytecode->slot_count);
}

static void add_read(search *state, uint32_t slot, rw_access access)
{
    if (!check_slot(state, slot))
        return;
    rw_flow_operand read = {.slot = slot, .access = (uint8_t)access, .type = state->types[slot]};
    append(state, &state->flow->operands, &read, 1, sizeof read);
}

static void add_edge(search *state, uint32_t position, bool is_handler)
{
    rw_flow_edge edge = {.to = position, .is_handler = is_handler};
    if (check_below(state, is_handler ? "handler" : "successor", position, "the length",
                    state->flow->bytecode->length))
        append(state, &state->flow->edges, &edge, 1, sizeof edge);
}

void rw_instruction_use(rw_instruction *instruction, uint32_t slot)
{
    add_read(instruction, slot, RW_ACCESS_USE);
}

void rw_instruction_consume(rw_instruction *instruction, uint32_t slot)
{
    add_read(instruction, slot, RW_ACCESS_CONSUME);
}

static void add_write(search *state, uint32_t slot, uint8_t type)
{
    rw_flow_operand write = {.slot = slot, .access = RW_ACCESS_WRITE, .type = type};
    if (check_slot(state, slot))
        append(state, &state->flow->operands, &write, 1, sizeof write);
}

void rw_instruction_define(rw_instruction *instruction, uint32_t slot, rw_type type)
{
    if (type == RW_INT || type == RW_FLOAT)
        add_write(instruction, slot, RW_NO_REFERENCE);
    else if (check_below(instruction, "type", type, "RW_PINNED", RW_ORDINARY_TYPE_COUNT))
        add_write(instruction, slot, (uint8_t)type);
}

void rw_instruction_copy(rw_instruction *instruction, uint32_t to, uint32_t from)
{
    rw_instruction_use(instruction, from);
    if (instruction->status == RW_OK)
        add_write(instruction, to, instruction->types[from]);
}

void rw_instruction_successor(rw_instruction *instruction, uint32_t position)
{
    add_edge(instruction, position, false);
}

void rw_instruction_handler(rw_instruction *instruction, uint32_t position)
{
    add_edge(instruction, position, true);
}

static void describe_prologue(search *state)
{
    const rw_bytecode *bytecode = state->flow->bytecode;
    for (uint32_t slot = 0; slot < bytecode->argument_count; slot++)
        rw_instruction_define(state, slot, bytecode->arguments[slot]);
    rw_instruction_successor(state, 0);
}

static void enter(search *state, uint32_t position)
{
    const rw_flow *flow = state->flow;
    visit entered = {.position = position,
                     .first_operand = flow->operands.count,
                     .first_edge = flow->edges.count,
                     .next_edge = flow->edges.count};
    state->position = position;
    if (position == PROLOGUE_POSITION)
        describe_prologue(state);
    else
        flow->bytecode->describe(flow->bytecode->context, position, state);
    entered.end_operand = flow->operands.count;
    entered.end_edge = flow->edges.count;
    append(state, &state->path, &entered, 1, sizeof entered);
}

/* Does a write, or undoes it: in between, the operand keeps the type that it replaced. */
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
    /* Only the first edge into a position finds its list empty. */
    if (!edge->next)
        enter(state, edge->to);
}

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
    append(state, &flow->positions, &current->position, 1, sizeof current->position);
    state->path.count--;
}

static void search_from_prologue(search *state)
{
    enter(state, PROLOGUE_POSITION);
    while (state->status == RW_OK && state->path.count) {
        visit *current = (visit *)state->path.items + state->path.count - 1;
        if (current->next_edge < current->end_edge)
            follow_next_edge(state, current);
        else if (!current->has_written)
            do_writes(state, current);
        else
            leave(state, current);
    }
}

rw_status rw_flow_discover(rw_flow *flow)
{
    const rw_bytecode *bytecode = flow->bytecode;
    size_t word_count = bytecode->slot_count / 64 + 1;
    search state = {.flow = flow, .types = rw_zeroed(flow->allocator, 64 * word_count)};
    if (!state.types)
        return rw_flow_out_of_memory(flow);
    memset(state.types, RW_NO_REFERENCE, bytecode->slot_count);
    append(&state, &flow->first_operand, NULL, word_count, sizeof(uint32_t));
    append(&state, &flow->first_edge, NULL, bytecode->length, sizeof(uint32_t));
    search_from_prologue(&state);
    rw_vector_free(&state.path, flow->allocator, sizeof(visit));
    rw_release(flow->allocator, state.types, 64 * word_count);
    return state.status;
}

void rw_flow_free(rw_flow *flow)
{
    rw_vector_free(&flow->positions, flow->allocator, sizeof(uint32_t));
    rw_vector_free(&flow->operands, flow->allocator, sizeof(rw_flow_operand));
    rw_vector_free(&flow->edges, flow->allocator, sizeof(rw_flow_edge));
    rw_vector_free(&flow->first_operand, flow->allocator, sizeof(uint32_t));
    rw_vector_free(&flow->first_edge, flow->allocator, sizeof(uint32_t));
}
