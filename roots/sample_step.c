#include "roots/sample_step.h"

#include "stackmaps/rows.h"

#include <dlfcn.h>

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

static bool find_fde(uintptr_t address, rw_fde *fde)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0 || !found.dlfo_eh_frame)
        return false;
    size_t size = (uintptr_t)found.dlfo_map_end - (uintptr_t)found.dlfo_map_start;
    rw_bytes object = {found.dlfo_map_start, size, false};
    return rw_eh_frame_find(object, found.dlfo_eh_frame, address, fde) && !fde->is_signal_frame;
}

static bool step_by_row(rw_run *run, const rw_row *row, rw_column link)
{
    if (!row->has_base || !set_base(run, row->base_register, row->base_offset) ||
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

/* Not inlined, so that its rows and those of rw_rows_are_exact are never on the stack together. */
static __attribute__((noinline)) bool step_by_fde(rw_run *run, const rw_fde *fde)
{
    rw_rows rows;
    rw_rows_start(&rows, fde);
    while (rows.end < run->pc - fde->start)
        if (!rw_rows_next(&rows))
            return false;
    return step_by_row(run, &rows.row,
                       rw_row_column(&rows.row, fde->return_column, RW_ARCH_RED_ZONE));
}

bool rw_step_native(rw_run *run, bool is_at_call)
{
    rw_fde fde;
    return find_fde(run->pc - 1, &fde) && (is_at_call || rw_rows_are_exact(&fde)) &&
           step_by_fde(run, &fde);
}
