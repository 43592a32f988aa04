/* Checks the host's description of its bytecode, runs the analysis, and lays the result out. */
#include "stackmaps/liveness/liveness.h"

#include "base/alloc.h"
#include "base/fail.h"
#include "base/intern.h"
#include "base/vector.h"
#include "stackmaps/liveness/cfg.h"
#include "stackmaps/liveness/dataflow.h"

/* Where a sparse bitmap goes among the table's words. A bitmap is given the width of the widest row
 * that uses it, so that rows of different widths can share it. */
typedef struct placement {
    uint32_t start, word_count;
} placement;

typedef struct layout {
    rw_flow *flow;
    rw_interner words;    /* rw_sparse_word */
    rw_interner rows;     /* rw_sparse_roots */
    rw_vector roots;      /* rw_sparse_roots, by instruction */
    rw_vector row_of;     /* uint32_t, by instruction */
    rw_vector placements; /* by link; index 0 stands for the empty bitmap, and is unused */
} layout;

static const rw_sparse_word *word_at(const layout *plan, uint32_t link)
{
    return link ? (const rw_sparse_word *)plan->words.bytes.items + link - 1 : NULL;
}

static uint32_t row_width(const layout *plan, const rw_sparse_roots *row)
{
    uint32_t width = 0;
    for (int type = 0; type <= RW_NO_REFERENCE; type++) {
        const rw_sparse_word *highest = word_at(plan, row->bitmaps[type]);
        if (highest && highest->index >= width)
            width = highest->index + 1;
    }
    return width;
}

static bool number_rows(layout *plan)
{
    const rw_sparse_roots *roots = plan->roots.items;
    for (uint32_t i = 0; i < rw_flow_prologue(plan->flow); i++) {
        uint32_t row;
        if (!rw_intern(&plan->rows, plan->flow->allocator, &roots[i], sizeof *roots, &row) ||
            !rw_vector_append(&plan->row_of, plan->flow->allocator, &row, 1, sizeof row))
            return false;
    }
    return true;
}

/* Fills in the placements, and returns the number of words that all the bitmaps take. */
static size_t place_bitmaps(layout *plan)
{
    const rw_sparse_roots *rows = plan->rows.bytes.items;
    placement *placements = plan->placements.items;
    for (uint32_t i = 0; i < plan->rows.entries.count; i++) {
        uint32_t width = row_width(plan, &rows[i]);
        for (int type = 0; type <= RW_NO_REFERENCE; type++) {
            placement *place = &placements[rows[i].bitmaps[type]];
            if (place->word_count < width)
                place->word_count = width;
        }
    }
    size_t total = 0;
    for (uint32_t link = 1; link < plan->placements.count; link++) {
        placements[link].start = (uint32_t)total;
        total += placements[link].word_count;
    }
    return total;
}

static rw_liveness_entry entry_for(const rw_liveness *table, uint32_t row)
{
    const rw_live_slots *live = &rw_liveness_rows(table)[row];
    const uint64_t *plain = live->bitmaps[RW_REF], *tagged = live->bitmaps[RW_TAGGED];
    uint64_t bitmap = plain ? *plain : tagged ? *tagged : 0;
    uint32_t number = row + 1;
    if ((plain && tagged) || live->bitmaps[RW_NARROW] || live->word_count > 1 ||
        bitmap >> RW_INLINE_SLOTS || number >> RW_INLINE_ROW_BITS)
        return (rw_liveness_entry){.row = number & INT32_MAX};
    return (rw_liveness_entry){{true, tagged != NULL, number & ((1 << RW_INLINE_ROW_BITS) - 1),
                                bitmap & ((1 << RW_INLINE_SLOTS) - 1)}};
}

static void fill_table(const layout *plan, rw_liveness *table, uint64_t *words)
{
    const placement *placements = plan->placements.items;
    for (uint32_t link = 1; link < plan->placements.count; link++) {
        if (!placements[link].word_count)
            continue;
        for (const rw_sparse_word *word = word_at(plan, link); word;
             word = word_at(plan, word->lower))
            words[placements[link].start + word->index] = word->bits;
    }
    const rw_sparse_roots *rows = plan->rows.bytes.items;
    for (uint32_t i = 0; i < plan->rows.entries.count; i++) {
        rw_liveness_rows(table)[i].tracks_all_slots = plan->flow->bytecode->tracks_all_slots;
        rw_liveness_rows(table)[i].word_count = row_width(plan, &rows[i]);
        for (int type = 0; type <= RW_NO_REFERENCE; type++)
            if (rows[i].bitmaps[type])
                rw_liveness_rows(table)[i].bitmaps[type] =
                    words + placements[rows[i].bitmaps[type]].start;
    }
    const uint32_t *row_of = plan->row_of.items;
    for (uint32_t i = 0; i < plan->row_of.count; i++)
        table->entries[rw_flow_position(plan->flow, i)] = entry_for(table, row_of[i]);
}

static rw_status build_table(layout *plan, rw_liveness **liveness)
{
    rw_flow *flow = plan->flow;
    if (!rw_vector_append(&plan->roots, flow->allocator, NULL, flow->positions.count,
                          sizeof(rw_sparse_roots)))
        return rw_flow_out_of_memory(flow);
    RW_TRY(rw_flow_solve(flow, &plan->words, plan->roots.items));
    if (!number_rows(plan) ||
        !rw_vector_append(&plan->placements, flow->allocator, NULL,
                          (size_t)plan->words.entries.count + 1, sizeof(placement)))
        return rw_flow_out_of_memory(flow);
    size_t word_count = place_bitmaps(plan);
    RW_TRY(rw_flow_check_size(flow, word_count));

    uint32_t row_count = plan->rows.entries.count, length = flow->bytecode->length;
    size_t size = sizeof(rw_liveness) + row_count * sizeof(rw_live_slots) +
                  word_count * sizeof(uint64_t) + (length + length % 2) * sizeof(rw_liveness_entry);
    rw_liveness *table = rw_zeroed(flow->allocator, size);
    if (!table)
        return rw_flow_out_of_memory(flow);
    *table = (rw_liveness){*flow->allocator, size, length};
    fill_table(plan, table, (uint64_t *)(rw_liveness_rows(table) + row_count));
    *liveness = table;
    return RW_OK;
}

static rw_status check_bytecode(const rw_bytecode *bytecode, rw_report *report)
{
    if (!bytecode->describe)
        return RW_REFUSE(report, RW_ERR_USAGE, "the `describe` callback is NULL; set it");
    if (bytecode->length == 0)
        return RW_REFUSE(report, RW_ERR_BYTECODE,
                         "the length is 0, but execution starts at position 0");
    if (bytecode->length > RW_MAX_BYTECODE_LENGTH)
        return RW_REFUSE(report, RW_ERR_LIMIT,
                         "length %u is above RW_MAX_BYTECODE_LENGTH (%d); split the function",
                         bytecode->length, RW_MAX_BYTECODE_LENGTH);
    if (bytecode->slot_count > RW_MAX_BYTECODE_SLOTS)
        return RW_REFUSE(report, RW_ERR_LIMIT,
                         "slot_count %u is above RW_MAX_BYTECODE_SLOTS (%d); reuse slots",
                         bytecode->slot_count, RW_MAX_BYTECODE_SLOTS);
    if (bytecode->argument_count > bytecode->slot_count)
        return RW_REFUSE(report, RW_ERR_BYTECODE,
                         "argument_count %u is above slot_count %u; arguments are slots too",
                         bytecode->argument_count, bytecode->slot_count);
    if (bytecode->argument_count && !bytecode->arguments)
        return RW_REFUSE(report, RW_ERR_USAGE,
                         "argument_count is %u, but `arguments` is NULL; list their types",
                         bytecode->argument_count);
    for (uint32_t i = 0; i < bytecode->argument_count; i++)
        if ((uint32_t)bytecode->arguments[i] >= RW_ORDINARY_TYPE_COUNT &&
            bytecode->arguments[i] != RW_INT && bytecode->arguments[i] != RW_FLOAT)
            return RW_REFUSE(report, RW_ERR_BYTECODE,
                             "argument %u has type %u, which is not an ordinary reference, "
                             "RW_INT or RW_FLOAT",
                             i, (uint32_t)bytecode->arguments[i]);
    return RW_OK;
}

rw_status rw_liveness_compute(const rw_allocator *allocator, const rw_bytecode *bytecode,
                              rw_liveness **liveness, rw_error *error)
{
    RW_TRY(rw_check_reserved("rw_bytecode", bytecode->reserved, sizeof bytecode->reserved, error));
    const rw_allocator hooks = rw_allocator_or_default(allocator);
    const rw_bytecode copy = *bytecode;
    rw_flow flow = {&hooks, &copy,
                    .report = {error, copy.name ? copy.name : "(unnamed)", RW_WHOLE_BODY, RW_OK}};
    layout plan = {.flow = &flow};
    if (check_bytecode(&copy, &flow.report) == RW_OK && rw_flow_discover(&flow) == RW_OK)
        build_table(&plan, liveness);
    rw_interner_free(&plan.words, &hooks);
    rw_interner_free(&plan.rows, &hooks);
    rw_vector_free(&plan.roots, &hooks, sizeof(rw_sparse_roots));
    rw_vector_free(&plan.row_of, &hooks, sizeof(uint32_t));
    rw_vector_free(&plan.placements, &hooks, sizeof(placement));
    rw_flow_free(&flow);
    return flow.report.status;
}

void rw_liveness_destroy(rw_liveness *liveness)
{
    if (!liveness)
        return;
    rw_allocator allocator = liveness->allocator;
    rw_release(&allocator, liveness, liveness->size);
}

bool rw_liveness_at(const rw_liveness *liveness, uint32_t position, rw_live_slots *live)
{
    const rw_live_slots *row = rw_liveness_row(liveness, position);
    if (row)
        *live = *row;
    return row != NULL;
}
