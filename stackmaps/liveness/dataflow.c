/* Carries reads backwards through the graph, for one type and one bitmap word at a time. A pass
 * visits only the instructions where its slots are live, so dead slots cost nothing. */
#include "stackmaps/liveness/liveness.h"
#include "stackmaps/map/map.h"

#include <stdio.h>

enum { QUEUE_LEVELS = 4 };
_Static_assert(RW_MAX_BYTECODE_LENGTH <= 1 << 6 * QUEUE_LEVELS, "the top level is one word");

/* A set of instructions that yields the lowest first. Level 0 has a bit for each instruction, and
 * every other level a bit for each word below it that is not 0. */
typedef struct queue {
    uint64_t *levels[QUEUE_LEVELS];
} queue;

/* What one pass is about: some slots of one word, where they are read as one type. */
typedef struct group {
    uint32_t word;
    uint8_t type;
    uint64_t slots;
} group;

/* One instruction's view of the group. All are 0 between passes. */
typedef struct fact {
    uint64_t live;     /* on entry */
    uint64_t kept;     /* live during a collection; a subset of `live` */
    uint64_t written;  /* with any type */
    uint64_t mistyped; /* written with another type than the group's */
} fact;

typedef struct solver {
    const rw_flow *flow;
    fact *facts;
    uint32_t *readers; /* by instruction: one that reads the slot that last became live there */
    uint32_t *reached; /* the instructions where any slot is live */
    uint32_t reached_count;
    queue pending; /* those whose live slots have not all been passed on */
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
        pending->levels[level][item / 64] |= UINT64_C(1) << item % 64;
}

static bool queue_take(queue *pending, uint32_t *lowest)
{
    if (!pending->levels[QUEUE_LEVELS - 1][0])
        return false;
    uint32_t item = 0;
    for (int level = QUEUE_LEVELS - 1; level >= 0; level--)
        item = 64 * item + (uint32_t)__builtin_ctzll(pending->levels[level][item]);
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

static uint64_t slot_bit(const rw_flow_operand *operand)
{
    return UINT64_C(1) << operand->slot % 64;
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
        uint64_t bit = slot_bit(operand) & pass.slots;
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

/* Taking instructions in postorder settles code without loops in one visit each, whatever the
 * order of its positions. */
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
    /* `readers` tells slots apart only in a pass that has just one. */
    clear_facts(state, pass);
    pass.slots = slots & -slots;
    conflict found = propagate(state, pass);

    uint32_t slot = 64 * pass.word + (uint32_t)__builtin_ctzll(slots);
    const char *other = "nothing";
    for (const rw_flow_operand *operand = first_operand(flow, pass.word); operand;
         operand = operand_at(flow, operand->next))
        if (operand->instruction == found.writer && operand->slot == slot &&
            operand->access == RW_ACCESS_WRITE)
            other = type_name(operand->type);
    char origin[32] = "the start";
    if (found.writer != rw_flow_prologue(flow))
        (void)snprintf(origin, sizeof origin, "position %u", rw_flow_position(flow, found.writer));
    return rw_fail_in(flow->error, RW_ERR_BYTECODE, flow->bytecode->name, RW_WHOLE_BODY,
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
        /* Neighbours are mostly alike, and comparing is far cheaper than hashing. */
        if ((word.bits != last.bits || word.lower != last.lower) &&
            !rw_intern(words, state->flow->allocator, &word, sizeof word, &number))
            return rw_flow_out_of_memory(state->flow);
        last = word;
        *bitmap = number + 1;
    }
    /* Every sparse word is at least one word of the final bitmaps. */
    if (words->entries.count > RW_MAX_LIVENESS_BYTES / sizeof(uint64_t))
        return rw_flow_too_many_bitmaps(state->flow);
    return RW_OK;
}

static rw_status solve_group(solver *state, group pass, rw_interner *words, rw_sparse_roots *roots)
{
    conflict found = propagate(state, pass);
    if (found.slots)
        return report_conflict(state, pass, found.slots);
    if (state->steps > RW_MAX_LIVENESS_STEPS)
        return rw_fail_in(state->flow->error, RW_ERR_LIMIT, state->flow->bytecode->name,
                          RW_WHOLE_BODY,
                          "too many slots are live across too many instructions, which takes "
                          "more than RW_MAX_LIVENESS_STEPS (%d); split the function",
                          RW_MAX_LIVENESS_STEPS);
    rw_status status = pass.type == RW_NO_REFERENCE && !state->flow->bytecode->tracks_all_slots
                           ? RW_OK
                           : record_roots(state, pass, words, roots);
    clear_facts(state, pass);
    return status;
}

static rw_status solve_word(solver *state, uint32_t word, rw_interner *words,
                            rw_sparse_roots *roots)
{
    uint64_t read_as[RW_NO_REFERENCE + 1] = {0};
    uint64_t tracked = state->flow->bytecode->tracks_all_slots ? UINT64_MAX : 0;
    for (const rw_flow_operand *operand = first_operand(state->flow, word); operand;
         operand = operand_at(state->flow, operand->next)) {
        if (operand->access != RW_ACCESS_WRITE)
            read_as[operand->type] |= slot_bit(operand);
        else if (operand->type != RW_NO_REFERENCE)
            tracked |= slot_bit(operand);
    }
    rw_status status = RW_OK;
    for (uint8_t type = 0; type <= RW_NO_REFERENCE && status == RW_OK; type++) {
        group pass = {word, type, read_as[type] & tracked};
        if (pass.slots)
            status = solve_group(state, pass, words, roots);
    }
    return status;
}

rw_status rw_flow_solve(const rw_flow *flow, rw_interner *words, rw_sparse_roots *roots)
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

    rw_status status = RW_OK;
    for (uint32_t word = 0; word < flow->first_operand.count && status == RW_OK; word++)
        status = solve_word(&state, word, words, roots);
    rw_release(flow->allocator, state.facts, size);
    return status;
}
