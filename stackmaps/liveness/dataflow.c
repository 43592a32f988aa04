/* Carries reads backwards through the graph. Each *pass* handles one type and the 64 slots of one
 * bitmap word. A pass visits only the instructions where its slots are live, so dead slots cost
 * nothing. */
#include "stackmaps/liveness/dataflow.h"

#include "base/alloc.h"
#include "base/bits.h"
#include "base/fail.h"

#include <stdio.h>

enum { QUEUE_LEVELS = 4 };
_Static_assert(RW_MAX_BYTECODE_LENGTH <= 1 << 6 * QUEUE_LEVELS, "the top level is one word");

/* A priority queue of instructions that yields the lowest first. Level 0 has a bit for each
 * instruction. Every other level has a bit for each word of the level below, set if that word is
 * not 0. */
typedef struct queue {
    uint64_t *levels[QUEUE_LEVELS];
} queue;

/* The subject of one pass: those slots of one bitmap word that are read as one type. */
typedef struct group {
    uint32_t word;
    uint8_t type;
    uint64_t slots;
} group;

/* The state of the group's slots at one instruction. All facts are 0 between passes. */
typedef struct fact {
    uint64_t live;     /* on entry */
    uint64_t kept;     /* live during a collection; a subset of `live` */
    uint64_t written;  /* with any type */
    uint64_t mistyped; /* written with another type than the group's */
} fact;

typedef struct solver {
    rw_flow *flow;
    fact *facts;
    uint32_t *readers; /* by instruction: a reader of the slot that last became live there */
    uint32_t *reached; /* the instructions where any slot is live */
    uint32_t reached_count;
    queue pending; /* the instructions whose live slots their predecessors have yet to get */
    uint64_t steps;
} solver;

/* Slots that `writer` leaves with the wrong type for `reader`. */
typedef struct conflict {
    uint64_t slots;
    uint32_t writer, reader;
} conflict;

static void queue_add(queue *pending, uint32_t item)
{
    for (int level = 0; level < QUEUE_LEVELS; level++, item /= 64)
        pending->levels[level][item / 64] |= rw_bit(item);
}

static bool queue_take(queue *pending, uint32_t *lowest)
{
    if (!pending->levels[QUEUE_LEVELS - 1][0])
        return false;
    uint32_t item = 0;
    for (int level = QUEUE_LEVELS - 1; level >= 0; level--)
        item = 64 * item + rw_lowest_bit(pending->levels[level][item]);
    *lowest = item;
    for (int level = 0; level < QUEUE_LEVELS; level++, item /= 64) {
        uint64_t *word = &pending->levels[level][item / 64];
        *word &= *word - 1;
        if (*word)
            break;
    }
    return true;
}

static const rw_flow_operand *operand_at(const rw_flow *flow, uint32_t link)
{
    return link ? (const rw_flow_operand *)flow->operands.items + link - 1 : NULL;
}

static const rw_flow_operand *first_operand(const rw_flow *flow, uint32_t word)
{
    return operand_at(flow, ((const uint32_t *)flow->first_operand.items)[word]);
}

static void make_live(solver *state, uint32_t instruction, uint64_t slots, uint32_t reader)
{
    fact *facts = &state->facts[instruction];
    if (!(slots & ~facts->live))
        return;
    if (!facts->live)
        state->reached[state->reached_count++] = instruction;
    facts->live |= slots;
    state->readers[instruction] = reader;
    if (instruction != rw_flow_prologue(state->flow))
        queue_add(&state->pending, instruction);
}

static void load_operands(solver *state, group pass)
{
    const rw_flow *flow = state->flow;
    for (const rw_flow_operand *operand = first_operand(flow, pass.word); operand;
         operand = operand_at(flow, operand->next)) {
        fact *facts = &state->facts[operand->instruction];
        uint64_t bit = rw_bit(operand->slot) & pass.slots;
        if (operand->access == RW_ACCESS_WRITE) {
            facts->written |= bit;
            facts->mistyped = (facts->mistyped & ~bit) | (operand->type == pass.type ? 0 : bit);
        } else if (operand->type == pass.type) {
            facts->kept |= operand->access == RW_ACCESS_USE ? bit : 0;
            make_live(state, operand->instruction, bit, operand->instruction);
        }
    }
}

static void clear_facts(solver *state, group pass)
{
    const rw_flow *flow = state->flow;
    for (const rw_flow_operand *operand = first_operand(flow, pass.word); operand;
         operand = operand_at(flow, operand->next))
        state->facts[operand->instruction] = (fact){0};
    while (state->reached_count)
        state->facts[state->reached[--state->reached_count]] = (fact){0};
}

/* Runs one pass, and returns a conflict if it finds one. Instructions are taken in postorder, so
 * code without loops needs one visit to each, whatever the order of its positions. */
static conflict propagate(solver *state, group pass)
{
    const rw_flow *flow = state->flow;
    const rw_flow_edge *edges = flow->edges.items;
    const uint32_t *first_edge = flow->first_edge.items;
    conflict found = {0};
    load_operands(state, pass);
    for (uint32_t at; queue_take(&state->pending, &at);) {
        uint64_t live = state->facts[at].live;
        uint32_t reader = state->readers[at];
        for (uint32_t link = first_edge[rw_flow_position(flow, at)]; link; state->steps++) {
            const rw_flow_edge *edge = &edges[link - 1];
            fact *before = &state->facts[edge->from];
            uint64_t written = edge->is_handler ? 0 : before->written;
            if (live & written & before->mistyped)
                found = (conflict){live & before->mistyped, edge->from, reader};
            before->kept |= live & ~written;
            make_live(state, edge->from, live & ~written, reader);
            link = edge->next;
        }
    }
    uint32_t prologue = rw_flow_prologue(flow);
    uint64_t unwritten = state->facts[prologue].live;
    if (unwritten && pass.type != RW_NO_REFERENCE)
        found = (conflict){unwritten, prologue, state->readers[prologue]};
    return found;
}

static const char *type_name(uint8_t type)
{
    static const char names[][24] = {
        [RW_REF] = "a reference",
        [RW_TAGGED] = "a tagged value",
        [RW_NARROW] = "a narrow reference",
        [RW_NO_REFERENCE] = "no reference",
    };
    return names[type];
}

static rw_status report_conflict(solver *state, group pass, uint64_t slots)
{
    const rw_flow *flow = state->flow;
    /* `readers` identifies a slot's reader only in a pass over a single slot, so run one. */
    clear_facts(state, pass);
    pass.slots = slots & -slots;
    conflict found = propagate(state, pass);

    uint32_t slot = 64 * pass.word + rw_lowest_bit(slots);
    const char *other = "nothing";
    for (const rw_flow_operand *operand = first_operand(flow, pass.word); operand;
         operand = operand_at(flow, operand->next))
        if (operand->instruction == found.writer && operand->slot == slot &&
            operand->access == RW_ACCESS_WRITE)
            other = type_name(operand->type);
    char origin[32] = "the start";
    if (found.writer != rw_flow_prologue(flow))
        (void)snprintf(origin, sizeof origin, "position %u", rw_flow_position(flow, found.writer));
    return RW_REFUSE(&state->flow->report, RW_ERR_BYTECODE,
                     "position %u: slot %u is read, but holds %s on one path and %s on "
                     "another (from %s); write one type to it on every path, or use two slots",
                     rw_flow_position(flow, found.reader), slot, type_name(pass.type), other,
                     origin);
}

static rw_status record_roots(const solver *state, group pass, rw_interner *words,
                              rw_sparse_roots *roots)
{
    rw_sparse_word last = {0};
    uint32_t number = 0;
    for (uint32_t i = 0; i < state->reached_count; i++) {
        uint32_t instruction = state->reached[i];
        uint32_t *bitmap = &roots[instruction].bitmaps[pass.type];
        rw_sparse_word word = {state->facts[instruction].kept, pass.word, *bitmap};
        if (!word.bits)
            continue;
        /* Neighbouring instructions mostly have equal words, and comparing is cheaper than
         * hashing. */
        if ((word.bits != last.bits || word.lower != last.lower) &&
            !rw_intern(words, state->flow->allocator, &word, sizeof word, &number))
            return rw_flow_out_of_memory(state->flow);
        last = word;
        *bitmap = number + 1;
    }
    /* Every sparse word is at least one word of the final bitmaps. */
    return rw_flow_check_size(state->flow, words->entries.count);
}

static rw_status solve_group(solver *state, group pass, rw_interner *words, rw_sparse_roots *roots)
{
    conflict found = propagate(state, pass);
    if (found.slots)
        return report_conflict(state, pass, found.slots);
    if (state->steps > RW_MAX_LIVENESS_STEPS)
        return RW_REFUSE(&state->flow->report, RW_ERR_LIMIT,
                         "too many slots are live across too many instructions, which takes "
                         "more than RW_MAX_LIVENESS_STEPS (%d); split the function",
                         RW_MAX_LIVENESS_STEPS);
    if (pass.type != RW_NO_REFERENCE || state->flow->bytecode->tracks_all_slots)
        RW_TRY(record_roots(state, pass, words, roots));
    clear_facts(state, pass);
    return RW_OK;
}

static rw_status solve_word(solver *state, uint32_t word, rw_interner *words,
                            rw_sparse_roots *roots)
{
    uint64_t read_as[RW_NO_REFERENCE + 1] = {0};
    uint64_t tracked = state->flow->bytecode->tracks_all_slots ? UINT64_MAX : 0;
    for (const rw_flow_operand *operand = first_operand(state->flow, word); operand;
         operand = operand_at(state->flow, operand->next)) {
        if (operand->access != RW_ACCESS_WRITE)
            read_as[operand->type] |= rw_bit(operand->slot);
        else if (operand->type != RW_NO_REFERENCE)
            tracked |= rw_bit(operand->slot);
    }
    for (uint8_t type = 0; type <= (uint8_t)RW_NO_REFERENCE; type++)
        if (read_as[type] & tracked)
            RW_TRY(solve_group(state, (group){word, type, read_as[type] & tracked}, words, roots));
    return RW_OK;
}

rw_status rw_flow_solve(rw_flow *flow, rw_interner *words, rw_sparse_roots *roots)
{
    size_t count = flow->positions.count, level_words = count / 64 + 1;
    size_t size = count * (sizeof(fact) + 2 * sizeof(uint32_t)) +
                  QUEUE_LEVELS * level_words * sizeof(uint64_t);
    solver state = {.flow = flow, .facts = rw_zeroed(flow->allocator, size)};
    if (!state.facts)
        return rw_flow_out_of_memory(flow);
    state.readers = (uint32_t *)(state.facts + count);
    state.reached = state.readers + count;
    for (size_t level = 0; level < QUEUE_LEVELS; level++)
        state.pending.levels[level] = (uint64_t *)(state.reached + count) + level * level_words;

    for (uint32_t word = 0; word < flow->first_operand.count && flow->report.status == RW_OK;
         word++)
        solve_word(&state, word, words, roots);
    rw_release(flow->allocator, state.facts, size);
    return flow->report.status;
}
