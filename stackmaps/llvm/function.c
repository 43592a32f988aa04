#include "stackmaps/llvm/function.h"

#include "arch/arch.h"
#include "stackmaps/dwarf/cfi.h"
#include "stackmaps/llvm/defects.h"
#include "stackmaps/llvm/statepoint.h"
#include "stackmaps/map/map.h"

#include <inttypes.h>

/* `step` points into the struct, so it cannot be copied. */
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

/* Returns why the current row makes no step, or NULL. */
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

/* Under preserve_mostcc a function leaves alone what it does not save, with one exception. On
 * x86-64, LLVM aligns a frame that saves nothing by pushing and popping rax, and no row says so.
 * The pop would undo a collector's update, so a walk must fail if it needs a register from beyond.
 */
static bool preserves_registers(const rw_step *step)
{
    return !RW_ARCH_CALL_PUSHES || step->save_count > 0;
}

/* LLVM 19 signs with the pc under the same rows as without. */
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
    /* Too large either way, for the builder to refuse. */
    return fde->size < UINT32_MAX ? (uint32_t)fde->size : UINT32_MAX;
}

/* Moves on to the row of the call that returns to `offset`. That is the row of the byte before,
 * since a call that never returns may be the last of its row or function. */
static rw_status go_to_call(const char *name, rw_rows *rows, uint32_t offset, rw_error *error)
{
    if (offset <= rows->start || offset > rows->fde->size)
        return rw_fail_in(error, RW_ERR_MAP, name, offset,
                          "the record is out of order, or outside the function's unwind entry; "
                          "if another definition replaced this one, link only that");
    while (offset > rows->end)
        if (!rw_rows_next(rows))
            return rw_fail_in(error, RW_ERR_CORRUPT, name, offset,
                              "the unwind entry is corrupt: %s", rows->fault);
    return RW_OK;
}

/* Checks the statepoint, and makes its step. */
static rw_status step_at(const char *name, const rw_llvm_record *record, rw_audit *audit,
                         rw_rows *rows, row_step *made, rw_error *error)
{
    const char *fault = rw_check_layout(record);
    rw_status status = fault ? RW_OK : go_to_call(name, rows, record->offset, error);
    if (status != RW_OK)
        return status;
    if (fault || (fault = rw_audit_statepoint(audit, record, rows)))
        return rw_fail_in(error, RW_ERR_MAP, name, record->offset, "record %" PRIu64 " %s",
                          record->id, fault);
    fault = make_step(rows, true, made);
    made->key = key_of(rows, &audit->prologue);
    return fault ? rw_fail_in(error, RW_ERR_MAP, name, record->offset, "%s", fault) : RW_OK;
}

/* Pushed arguments can make a frame larger than its recorded size, but nothing makes it smaller. */
static rw_status check_size(const char *name, uint32_t offset, const rw_step *step,
                            uint64_t stack_size, rw_error *error)
{
    if (!step->frame_size || stack_size == RW_LLVM_SIZE_VARIES ||
        stack_size + RW_ARCH_CALL_PUSHES <= step->frame_size)
        return RW_OK;
    return rw_fail_in(error, RW_ERR_MAP, name, offset,
                      "the records are for a frame of %" PRIu64 " bytes, but the code has one of "
                      "%u; if another definition replaced this one, link only that",
                      stack_size + RW_ARCH_CALL_PUSHES, step->frame_size);
}

static rw_status add_statepoints(const rw_function_source *source, rw_llvm_function rest,
                                 rw_translator *translator, row_step *last, rw_error *error)
{
    const rw_llvm_options *options = source->catalog->options;
    rw_audit audit = {source->catalog, source->fde, .stack_size = rest.stack_size};
    rw_rows rows;
    rw_rows_start(&rows, source->fde);
    for (rw_llvm_record record; rw_next_statepoint(options, &rest, &record);) {
        rw_status status = step_at(source->name, &record, &audit, &rows, last, error);
        if (status == RW_OK)
            status = check_size(source->name, record.offset, &last->step, rest.stack_size, error);
        if (status != RW_OK)
            return status;
        uint32_t position = options->position ? options->position(options->context, record.id) : 0;
        rw_builder_safepoint(translator->builder, record.offset, position);
        rw_builder_step(translator->builder, &last->step);
        status = rw_translate(translator, &record, &last->step, error);
        if (status != RW_OK)
            return status;
    }
    return RW_OK;
}

/* Returns false at a row that makes no step. */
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
    rw_translator translator = {source->catalog->allocator,
                                rw_builder_create(source->catalog->allocator), source->name,
                                .type = source->catalog->options->type};
    row_step last = {0};
    rw_status status = with_rules && !add_every_rule(source->fde, translator.builder)
                           ? RW_ERR_MAP
                           : add_statepoints(source, *function, &translator, &last, error);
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
    rw_translator_free(&translator);
    return status;
}

rw_status rw_map_statepoints(const rw_function_source *source, const rw_llvm_function *function,
                             rw_map **map, rw_error *error)
{
    rw_error first;
    rw_status status = map_function(source, function, rw_rows_are_exact(source->fde), map, &first);
    if (status == RW_ERR_MEMORY)
        return rw_fail(error, status, "%s", first.message);
    /* Only samples need the rules, so an odd row away from the calls costs no more than those. */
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

/* The first row that makes a step gives the body's too. */
static bool add_rules(const rw_function_source *source, rw_builder *builder, rw_vector *ranges,
                      row_step *first, rw_body *body)
{
    rw_rows rows;
    rw_rows_start(&rows, source->fde);
    bool is_exact = rw_rows_are_exact(source->fde);
    rw_audit audit = {source->catalog, .fde = source->fde};
    for (row_step later; rw_rows_next(&rows);) {
        row_step *made = ranges->count ? &later : first;
        const rw_prologue *prologue = rw_audit_prologue(&audit, &rows, rows.start);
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
    body->signs_return_address = key_of(&rows, &audit.prologue);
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
    /* Hand-written code may have rows that no frame could. It is left out, so a walk that does
     * meet it fails. */
    if (status != RW_ERR_MEMORY)
        return RW_OK;
    return rw_fail_in(error, status, source->name, RW_WHOLE_BODY, "out of memory for its map");
}
