/* Converts a function's unwind rows into steps, and its records into safepoints. */
#include "stackmaps/llvm/function.h"

#include "arch/arch.h"
#include "base/bits.h"
#include "base/fail.h"
#include "base/vector.h"
#include "stackmaps/dwarf/cfi.h"
#include "stackmaps/llvm/defects.h"
#include "stackmaps/llvm/section.h"
#include "stackmaps/llvm/statepoint.h"

#include <inttypes.h>

/* An unwind row, converted. `step` points into the struct, so the struct cannot be copied. */
typedef struct row_step {
    rw_step step;
    rw_save saves[RW_RECORD_REGISTER_COUNT];
    rw_key key;
} row_step;

static const char *add_saves(const rw_rows *rows, row_step *made)
{
    rw_step *step = &made->step;
    for (uint32_t reg = 0; reg < RW_COLUMNS; reg++) {
        rw_column column = rw_row_column(&rows->row, reg, 0);
        int index = column.kind == RW_COLUMN_UNCHANGED ? -1 : rw_register_index(reg);
        if (index < 0 || reg == rows->fde->return_column)
            continue;
        if (column.kind != RW_COLUMN_SAVED && RW_ARCH_CALLEE_SAVED & rw_bit((uint32_t)index))
            return "a callee-saved register is kept at no fixed place in the frame; keep scalable "
                   "vectors out of functions with statepoints";
        if (column.kind == RW_COLUMN_SAVED)
            made->saves[step->save_count++] = (rw_save){(rw_register)reg, column.offset};
    }
    return NULL;
}

/* Converts the current row. Returns why it cannot be an rw_step, or NULL. */
static const char *make_step(const rw_rows *rows, bool is_at_call, row_step *made)
{
    const rw_row *row = &rows->row;
    if (!row->has_base || row->base_register >= RW_ARCH_GENERALS)
        return "the frame base is given by a DWARF expression; move SVE locals, or inline assembly "
               "that clobbers the base pointer, to a function without statepoints";
    rw_column link = rw_row_column(row, rows->fde->return_column, 0);
    if (!is_at_call && !RW_ARCH_CALL_PUSHES && link.kind == RW_COLUMN_UNCHANGED)
        link.offset = RW_IN_LINK_REGISTER;
    else if (link.kind != RW_COLUMN_SAVED || link.offset == RW_IN_LINK_REGISTER)
        return "the unwind row does not say where in the frame the return address is, as under "
               "ghccc on AArch64, which never saves it; use another convention";
    made->step = (rw_step){
        .base_register = (rw_register)row->base_register,
        .base_offset = row->base_offset,
        .frame_size = row->base_register == RW_ARCH_SP ? (uint32_t)row->base_offset : 0,
        .return_offset = link.offset,
        .saves = made->saves,
    };
    return add_saves(rows, made);
}

/* Whether a function may be trusted to leave alone every register that it does not save, as it does
 * under preserve_mostcc. There is one exception. On x86-64, LLVM aligns a frame that saves nothing
 * by pushing and popping rax, and no row says so. The pop would undo a collector's update, so a
 * walk must fail if it needs an older frame's register from beyond such a frame. */
static bool preserves_registers(const rw_step *step)
{
    return !RW_ARCH_CALL_PUSHES || step->save_count > 0;
}

/* LLVM 19 emits the same rows whether or not it signs with the pc, so only the prologue can
 * tell. */
static rw_key key_of(const rw_rows *rows, const rw_prologue *prologue)
{
    if (rows->is_unpatchable || prologue->signs_with_pc)
        return RW_UNPATCHABLE;
    if (!rows->has_signed)
        return RW_NO_KEY;
    return rows->fde->uses_key_b ? RW_KEY_B : RW_KEY_A;
}

static uint32_t body_size(const rw_fde *fde)
{
    /* The builder refuses UINT32_MAX as too large, as it would the true size. */
    return fde->size < UINT32_MAX ? (uint32_t)fde->size : UINT32_MAX;
}

/* Advances to the row of the call that returns to `offset`. That is the row of the byte before
 * `offset`, because a call that never returns may be the last instruction of its row or
 * function. */
static rw_status go_to_call(rw_rows *rows, uint32_t offset, rw_report *report)
{
    if (offset <= rows->start || offset > rows->fde->size)
        return RW_REFUSE(report, RW_ERR_MAP,
                         "the record is out of order, or outside the function's unwind entry; "
                         "if another definition replaced this one, link only that");
    while (offset > rows->end)
        if (!rw_rows_next(rows))
            return RW_REFUSE(report, RW_ERR_CORRUPT, "the unwind entry is corrupt: %s",
                             rows->fault);
    return RW_OK;
}

/* Checks the statepoint, and makes its step. */
static rw_status step_at(const rw_llvm_record *record, rw_defect_finder *finder, rw_rows *rows,
                         row_step *made, rw_report *report)
{
    const char *fault = rw_check_layout(record);
    if (!fault)
        RW_TRY(go_to_call(rows, record->offset, report));
    if (fault || (fault = rw_find_defect(finder, record, rows)))
        return RW_REFUSE(report, RW_ERR_MAP, "record %" PRIu64 " %s", record->id, fault);
    if ((fault = make_step(rows, true, made)))
        return RW_REFUSE(report, RW_ERR_MAP, "%s", fault);
    made->key = key_of(rows, &finder->prologue);
    /* Pushed arguments can make a frame larger than its recorded size, but nothing makes it
     * smaller. */
    uint64_t recorded = finder->stack_size + RW_ARCH_CALL_PUSHES;
    uint32_t actual = made->step.frame_size;
    if (!actual || finder->stack_size == RW_LLVM_SIZE_VARIES || recorded <= actual)
        return RW_OK;
    return RW_REFUSE(report, RW_ERR_MAP,
                     "the records are for a frame of %" PRIu64 " bytes, but the code has one of "
                     "%u; if another definition replaced this one, link only that",
                     recorded, actual);
}

static rw_status add_statepoints(const rw_function_source *source, rw_llvm_function rest,
                                 rw_translator *translator, row_step *last)
{
    const rw_llvm_options *options = source->catalog->options;
    rw_defect_finder finder = {source->catalog, source->fde, .stack_size = rest.stack_size};
    rw_rows rows;
    rw_rows_start(&rows, source->fde);
    for (rw_llvm_record record; rw_next_statepoint(options, &rest, &record);) {
        translator->report.offset = record.offset;
        RW_TRY(step_at(&record, &finder, &rows, last, &translator->report));
        uint32_t position = options->position ? options->position(options->context, record.id) : 0;
        rw_builder_safepoint(translator->builder, record.offset, position);
        rw_builder_step(translator->builder, &last->step);
        RW_TRY(rw_translate(translator, &record, &last->step));
    }
    return RW_OK;
}

/* Adds an unwind rule for every row. Returns false if some row cannot be an rw_step. */
static bool add_every_rule(const rw_fde *fde, rw_builder *builder)
{
    rw_rows rows;
    rw_rows_start(&rows, fde);
    for (row_step made; rw_rows_next(&rows);) {
        if (make_step(&rows, false, &made))
            return false;
        rw_builder_rule(builder, (uint32_t)rows.start, &made.step);
    }
    return !rows.fault;
}

static rw_status map_function(const rw_function_source *source, const rw_llvm_function *function,
                              bool with_rules, rw_map **map, rw_error *error)
{
    const rw_allocator *allocator = source->catalog->allocator;
    rw_translator translator = {allocator,
                                rw_builder_create(allocator),
                                {error, source->name, RW_WHOLE_BODY, RW_OK},
                                .type = source->catalog->options->type};
    row_step last = {0};
    rw_status status = with_rules && !add_every_rule(source->fde, translator.builder)
                           ? RW_ERR_MAP
                           : add_statepoints(source, *function, &translator, &last);
    rw_body body = {source->name,
                    body_size(source->fde),
                    last.step,
                    .argument_size = translator.argument_size,
                    .preserves_registers = preserves_registers(&last.step),
                    .shares_slots = translator.has_allocas,
                    .signs_return_address = last.key};
    if (status == RW_OK)
        status = rw_builder_finish(translator.builder, &body, map, error);
    rw_builder_destroy(translator.builder);
    rw_vector_free(&translator.pointers, allocator, sizeof(rw_derived));
    return status;
}

rw_status rw_map_statepoints(const rw_function_source *source, const rw_llvm_function *function,
                             rw_map **map, rw_error *error)
{
    rw_error first;
    rw_status status = map_function(source, function, rw_rows_are_exact(source->fde), map, &first);
    if (status == RW_ERR_MEMORY)
        return rw_fail(error, status, "%s", first.message);
    /* Only the sampling profiler needs the unwind rules. So if a row away from the calls is odd,
     * the function is mapped without them. */
    return status == RW_OK ? RW_OK : map_function(source, function, false, map, error);
}

static bool add_range(rw_vector *ranges, const rw_allocator *allocator, const rw_rows *rows)
{
    rw_code_range range = {(uint32_t)rows->start, (uint32_t)(rows->end - rows->start)};
    rw_code_range *last = ranges->count ? (rw_code_range *)ranges->items + ranges->count - 1 : NULL;
    if (!last || last->offset + last->size != range.offset)
        return rw_vector_append(ranges, allocator, &range, 1, sizeof range);
    last->size += range.size;
    return true;
}

/* Adds an unwind rule and a range for each row that can be an rw_step. The first such row also
 * gives the body's step. Returns false for lack of memory. */
static bool add_rules(const rw_function_source *source, rw_builder *builder, rw_vector *ranges,
                      row_step *first, rw_body *body)
{
    rw_rows rows;
    rw_rows_start(&rows, source->fde);
    bool is_exact = rw_rows_are_exact(source->fde);
    rw_defect_finder finder = {source->catalog, .fde = source->fde};
    for (row_step later; rw_rows_next(&rows);) {
        row_step *made = ranges->count ? &later : first;
        const rw_prologue *prologue = rw_read_prologue(&finder, &rows, rows.start);
        if ((prologue->tags_frame_pointer && rw_catalog_frame_pointers(source->catalog).users) ||
            make_step(&rows, !is_exact, made))
            continue;
        if (made != first || is_exact)
            rw_builder_rule(builder, made == first ? 0 : (uint32_t)rows.start, &made->step);
        body->preserves_registers |= preserves_registers(&made->step);
        if (!add_range(ranges, source->catalog->allocator, &rows))
            return false;
    }
    body->step = first->step;
    body->signs_return_address = key_of(&rows, &finder.prologue);
    body->range_count = ranges->count;
    body->ranges = ranges->items;
    return true;
}

rw_status rw_map_rules(const rw_function_source *source, rw_map **map, rw_error *error)
{
    rw_builder *builder = rw_builder_create(source->catalog->allocator);
    rw_vector ranges = {0};
    row_step first = {0};
    rw_body body = {source->name, body_size(source->fde), .holds_no_references = true};
    rw_status status = add_rules(source, builder, &ranges, &first, &body) ? RW_OK : RW_ERR_MEMORY;
    *map = NULL;
    if (status == RW_OK && ranges.count)
        status = rw_builder_finish(builder, &body, map, NULL);
    rw_builder_destroy(builder);
    rw_vector_free(&ranges, source->catalog->allocator, sizeof(rw_code_range));
    /* Hand-written code may have rows that the validator refuses. Such a function is left out, so
     * that only a walk that meets it fails. */
    if (status != RW_ERR_MEMORY)
        return RW_OK;
    return rw_fail_in(error, status, source->name, RW_WHOLE_BODY, "out of memory for its map");
}
