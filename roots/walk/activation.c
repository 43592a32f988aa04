#include "roots/walk/activation.h"

#include <inttypes.h>

void rw_run_place(rw_run *run, const rw_exit_record *record, const rw_entry_record *entry,
                  uint64_t wanted)
{
    run->sp = record->sp;
    run->end = entry->sp;
    run->limit = entry->sp + entry->argument_size;
    run->known = record->saved & wanted & ~rw_bit(RW_ARCH_SP);
    /* The lanes get homes even if they are unknown, which is quicker than asking. */
#pragma GCC unroll 32
    for (uint32_t reg = 0; reg < RW_ARCH_GENERALS; reg++)
        if (RW_LANE_REGISTERS >> reg & 1)
            run->registers[reg] = (rw_word *)&record->registers[reg];
    for (uint64_t left = run->known & ~(uint64_t)RW_LANE_REGISTERS; left; left &= left - 1)
        run->registers[rw_lowest_bit(left)] = (rw_word *)&record->registers[rw_lowest_bit(left)];
}

rw_status rw_run_open(rw_run *run, const rw_stack *stack, const rw_exit_record *record,
                      rw_error *error)
{
    const rw_entry_record *entry = (const rw_entry_record *)record->record.older;
    run->stack = stack;
    run->return_slot = record->return_slot;
    run->slot_key = RW_NO_KEY;
    run->pc = rw_arch_return_address(*run->return_slot);
    if (!entry || entry->record.kind != RW_FRAME_ENTRY || entry->sp < record->sp)
        return rw_fail(error, RW_ERR_STACK,
                       "the code at 0x%" PRIxPTR " left through a stub, but no entry record is "
                       "below it; call compiled code through rw_enter",
                       run->pc);
    rw_fetch_stack(record->sp);
    __builtin_prefetch(entry->record.older);
    /* Other registers are lost across any call but a poll, or hold the callee's arguments. */
    rw_run_place(run, record, entry,
                 record->record.kind == RW_FRAME_POLL ? UINT64_MAX : RW_ARCH_CALLEE_SAVED);
    return RW_OK;
}

/* The search ends at the nearest frame that saves the register. Every frame that uses a register
 * saves it or makes it unknown, so the searches for one register pass each frame about once. */
rw_word *rw_frames_home(const rw_run *run, const rw_frames *frames, size_t index, rw_register reg)
{
    while (index-- > 0) {
        const rw_shape *shape = frames->shapes[index];
        if (!(shape->summary.saved_registers & rw_bit(reg)))
            continue;
        const rw_shape_save *save = shape->saves;
        while (save->index != reg)
            save++;
        return (rw_word *)(frames->edges[index + 1] + (uintptr_t)save->offset);
    }
    return run->registers[reg];
}

rw_word *rw_run_locate(const rw_run *run, rw_location location)
{
    if (!location.is_slot)
        return run->registers[rw_register_index(location.reg)];
    uintptr_t from = location.reg == RW_FRAME_BASE ? run->base
                     : location.reg == RW_ARCH_SP  ? run->sp
                                                   : *run->registers[location.reg];
    return (rw_word *)(from + (uintptr_t)location.offset);
}

static void go_to_caller(rw_run *run, const rw_shape *shape, uintptr_t base)
{
    run->return_slot = rw_return_slot(shape, base);
    run->slot_key = (rw_key)shape->key;
    run->pc = rw_arch_return_address(*run->return_slot);
    run->sp = base;
}

/* Only the last save of each register matters, and that is seldom far back. */
void rw_run_leave(rw_run *run, const rw_frames *frames)
{
    uint64_t wanted = frames->summary.saved_registers;
    for (size_t i = frames->count; wanted; i--) {
        const rw_shape *shape = frames->shapes[i - 1];
        if (shape->summary.saved_registers & wanted)
            rw_run_note_saves(run, shape, frames->edges[i], wanted);
        wanted &= ~shape->summary.saved_registers;
    }
    run->known = frames->known;
    go_to_caller(run, frames->shapes[frames->count - 1], frames->edges[frames->count]);
}

void rw_run_step(rw_run *run)
{
    const rw_shape *shape = rw_site_shape(run->site);
    rw_run_note_saves(run, shape, run->base, UINT64_MAX);
    run->known = rw_known_after(shape, run->known);
    go_to_caller(run, shape, run->base);
}

void rw_run_frame(const rw_run *run, rw_frames *frames)
{
    const rw_shape *shape = rw_site_shape(run->site);
    frames->count = 1;
    frames->summary = shape->summary;
    frames->known = rw_known_after(shape, run->known);
    frames->edges[0] = run->sp;
    frames->edges[1] = run->base;
    if (shape->summary.flags & RW_SHAPE_BASE_POINTER)
        frames->base_pointers[0] = *run->registers[RW_ARCH_BASE_POINTER];
    frames->shapes[0] = shape;
    frames->bitmaps[0] = (uint16_t)rw_site_bitmap(run->site);
}
