#include "roots/profile/async_step.h"

#include "stackmaps/dwarf/cfi.h"

static bool is_known(const rw_run *run, uint64_t reg)
{
    return reg < RW_ARCH_GENERALS && run->known & rw_bit((uint32_t)reg);
}

static bool set_base(rw_run *run, uint64_t reg, int64_t offset)
{
    if (reg != RW_ARCH_SP && !is_known(run, reg))
        return false;
    run->base = (reg == RW_ARCH_SP ? run->sp : *run->registers[reg]) + (uintptr_t)offset;
    return run->base >= run->sp && run->base <= run->end && run->base % sizeof(rw_word) == 0;
}

/* NULL unless that is a word of the frame. A leaf may have saved registers in the red zone. */
static rw_word *frame_word(const rw_run *run, int32_t offset)
{
    uintptr_t address = run->base + (uintptr_t)offset;
    bool is_inside = offset < 0 && address < run->base && address >= run->sp - RW_ARCH_RED_ZONE;
    return is_inside && address % sizeof(rw_word) == 0 ? (rw_word *)address : NULL;
}

static void note_save(rw_run *run, uint32_t reg, rw_word *slot)
{
    run->registers[reg] = slot;
    run->known = slot ? run->known | rw_bit(reg) : run->known & ~rw_bit(reg);
}

/* Only an interrupted frame has a link register, so a walk can stand still at most once. */
static bool go_to_caller(rw_run *run, int32_t return_offset)
{
    const rw_word *slot = frame_word(run, return_offset);
    if (return_offset == RW_IN_LINK_REGISTER && is_known(run, RW_ARCH_LINK))
        slot = run->registers[RW_ARCH_LINK];
    if (!slot)
        return false;
    run->pc = rw_arch_return_address(__atomic_load_n(slot, __ATOMIC_RELAXED));
    run->sp = run->base;
    run->known &= RW_ARCH_CALLEE_SAVED;
    return true;
}

/* By the size where that is fixed, so that no register need have been followed this far. */
static bool step_by_shape(rw_run *run, const rw_shape *shape)
{
    if (!(shape->slack ? set_base(run, shape->base_register, shape->base_offset)
                       : set_base(run, RW_ARCH_SP, (int64_t)shape->depth)) ||
        !rw_frame_has_size(shape, run->sp, run->base))
        return false;
    rw_run_note_saves(run, shape, run->base, UINT64_MAX);
    run->known = rw_known_after(shape, run->known) & RW_ARCH_CALLEE_SAVED;
    return go_to_caller(run, shape->return_offset);
}

static bool step_by_rule(rw_run *run, const rw_brief_step *step)
{
    if (!set_base(run, step->base_register, step->base_offset))
        return false;
    run->known &= rw_bit(RW_ARCH_FP) | rw_bit(RW_ARCH_LINK);
    if (step->fp_offset)
        note_save(run, RW_ARCH_FP, frame_word(run, step->fp_offset));
    return go_to_caller(run, step->return_offset);
}

bool rw_step_compiled(rw_run *run, const rw_index *index, const rw_code *code, bool is_at_call)
{
    rw_site site = is_at_call ? rw_index_site(index, run->pc) : 0;
    if (is_at_call && !site)
        site = rw_body_rule(code, run->pc);
    if (site)
        return step_by_shape(run, rw_site_shape(site));
    rw_brief_step step;
    return rw_body_brief_step(code, run->pc - 1, &step) && step_by_rule(run, &step);
}

static bool step_by_row(rw_run *run, const rw_row *row, rw_column link)
{
    if (!set_base(run, row->base_register, row->base_offset) ||
        (link.kind != RW_COLUMN_SAVED && link.kind != RW_COLUMN_UNCHANGED))
        return false;
    for (uint32_t reg = 0; reg < RW_ARCH_GENERALS; reg++) {
        rw_column column = rw_row_column(row, reg, RW_ARCH_RED_ZONE);
        if (column.kind != RW_COLUMN_UNCHANGED)
            note_save(run, reg,
                      column.kind == RW_COLUMN_SAVED ? frame_word(run, column.offset) : NULL);
    }
    return go_to_caller(run, link.kind == RW_COLUMN_SAVED ? link.offset : RW_IN_LINK_REGISTER);
}

static bool seek_row(rw_rows *rows, const rw_fde *fde, uint64_t offset)
{
    rw_rows_start(rows, fde);
    while (rows->end <= offset)
        if (!rw_rows_next(rows))
            return false;
    return true;
}

/* The rows of glibc's lazy binder on AArch64 leave out the two words that the PLT's header has
 * pushed. That shows from its second instruction on, as a return address above the base. */
enum { BINDER_PUSHED = 16, BINDER_SECOND_ROW = 4 };

static bool is_binders(const rw_rows *rows)
{
    rw_column link = rw_row_column(&rows->row, rows->fde->return_column, BINDER_PUSHED);
    return link.kind == RW_COLUMN_SAVED && link.offset == BINDER_PUSHED - sizeof(rw_word);
}

/* The row for the instruction at `offset`, corrected if it is the binder's. */
static bool find_row(rw_rows *rows, const rw_fde *fde, uint64_t offset)
{
    bool is_binders_first = offset == 0 && seek_row(rows, fde, BINDER_SECOND_ROW) &&
                            is_binders(rows) && rows->row.base_offset == 0;
    if (!is_binders_first && !seek_row(rows, fde, offset))
        return false;
    if (is_binders(rows)) {
        rw_row *row = &rows->row;
        row->base_offset = (int32_t)((uint32_t)row->base_offset + BINDER_PUSHED);
        for (size_t i = 0; i < RW_COLUMNS; i++)
            row->columns[i].offset = (int32_t)((uint32_t)row->columns[i].offset - BINDER_PUSHED);
    }
    return true;
}

typedef enum outcome { FAILED, STEPPED, HAS_EXPRESSION } outcome;

/* Not inlined, so that its rows and those of rw_rows_are_exact are never on the stack together. */
static __attribute__((noinline)) outcome step_by_fde(rw_run *run, const rw_fde *fde)
{
    rw_rows rows;
    if (!find_row(&rows, fde, run->pc - 1 - fde->start))
        return FAILED;
    if (!rows.row.has_base)
        return HAS_EXPRESSION;
    rw_column link = rw_row_column(&rows.row, fde->return_column, RW_ARCH_RED_ZONE);
    return step_by_row(run, &rows.row, link) ? STEPPED : FAILED;
}

/* Linkers give PLT entries and veneers no rows, or rows with expressions in them. */
static bool step_from_plt(rw_run *run, rw_bytes segment)
{
    int pushed = segment.left ? rw_arch_plt_pushed(segment.at, segment.left,
                                                   run->pc - 1 - (uintptr_t)segment.at)
                              : -1;
    return pushed >= 0 && set_base(run, RW_ARCH_SP, pushed + RW_ARCH_CALL_PUSHES) &&
           go_to_caller(run, RW_ARCH_CALL_PUSHES ? -RW_ARCH_CALL_PUSHES : RW_IN_LINK_REGISTER);
}

bool rw_step_native(rw_run *run, rw_fde_hints *hints, bool is_at_call)
{
    rw_loaded_object object;
    if (!rw_loaded_object_at(run->pc - 1, &object))
        return false;
    rw_fde fde;
    if (rw_loaded_fde(&object, hints, run->pc - 1, &fde)) {
        if (fde.is_signal_frame || !(is_at_call || rw_rows_are_exact(&fde)))
            return false;
        outcome by_rows = step_by_fde(run, &fde);
        if (by_rows != HAS_EXPRESSION)
            return by_rows == STEPPED;
    }
    return !is_at_call && step_from_plt(run, rw_loaded_segment(&object, run->pc - 1));
}
