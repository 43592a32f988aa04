#include "roots/run.h"

#include "roots/patch.h"
#include "stackmaps/map.h"

#include <inttypes.h>
#include <stdio.h>

rw_status rw_run_open(rw_run *run, const rw_stack *stack, rw_exit_record *record, rw_error *error)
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
    run->sp = record->sp;
    run->end = entry->sp;
    run->limit = entry->sp + entry->argument_size;
    run->known = record->saved;
    /* Other registers are lost across such a call, or hold the callee's arguments. */
    if (record->record.kind != RW_FRAME_POLL)
        run->known &= RW_ARCH_CALLEE_SAVED;
    for (uint64_t left = run->known; left; left &= left - 1)
        run->registers[rw_lowest_bit(left)] = &record->registers[rw_lowest_bit(left)];
    return RW_OK;
}

/* Writes the offset of the next safepoint of `code` in one direction, if it is near. */
static void spell_nearest(char text[static 16], const rw_index *index, const rw_code *code,
                          uintptr_t pc, intptr_t direction)
{
    text[0] = '\0';
    for (int tries = 0; tries < RW_PAGE_SIZE && !text[0]; tries++) {
        pc += (uintptr_t)direction;
        if (rw_index_site(index, pc) && rw_index_code(index, pc - 1) == code)
            (void)snprintf(text, 16, "+0x%" PRIx32, (uint32_t)(pc - code->start));
    }
}

static rw_status fail_unmapped(const rw_index *index, const rw_code *code, uintptr_t pc,
                               rw_error *error)
{
    /* A signal handler may be walking, and must not come to snprintf. */
    if (!error)
        return RW_ERR_NO_MAP;
    if (!code)
        return rw_fail(error, RW_ERR_NO_MAP,
                       "no registered code contains the return address 0x%" PRIxPTR
                       "; register every body between an entry and an exit (from LLVM, each needs "
                       "uwtable), or check the step of "
                       "the frame that it called",
                       pc);
    char before[16], after[16];
    spell_nearest(before, index, code, pc, -1);
    spell_nearest(after, index, code, pc, 1);
    return rw_fail_in(error, RW_ERR_NO_MAP, rw_code_name(code), (int64_t)(pc - code->start),
                      "no stack map for this return address (nearest: %s%s%s); record one after "
                      "every call that can collect",
                      before[0] || after[0] ? before : "none", before[0] && after[0] ? ", " : "",
                      after);
}

static uintptr_t register_value(const rw_run *run, rw_register reg)
{
    if (reg == RW_FRAME_BASE)
        return run->base;
    return reg == RW_ARCH_SP ? run->sp : *run->registers[reg];
}

static rw_status fail_misfit(const rw_run *run, const rw_index *index, uint64_t missing,
                             rw_error *error)
{
    const rw_code *code = rw_index_code(index, run->pc - 1);
    int64_t offset = (int64_t)(run->pc - code->start);
    if (missing)
        return rw_fail_in(error, RW_ERR_STACK, rw_code_name(code), offset,
                          "the map needs %s, which nothing newer on the stack has saved; only "
                          "rw_poll_stub keeps caller-saved registers, and a callee must declare "
                          "each register that it saves; registers go by DWARF number",
                          rw_register_name((rw_register)rw_lowest_bit(missing)));
    const rw_shape *shape = rw_site_shape(run->site);
    if (rw_frame_fits(shape, run->base, run->sp, run->end))
        return rw_fail_in(error, RW_ERR_STACK, rw_code_name(code), offset,
                          "a slot lies outside the frames of this run; check the slots' base "
                          "register, and the size of the stack arguments");
    return rw_fail_in(error, RW_ERR_STACK, rw_code_name(code), offset,
                      "a frame of %s%u bytes does not fit: its base is %" PRIdPTR
                      " above the stack pointer, and the entry is %" PRIdPTR
                      " above; check the step at this call, and the saves of the frames it called",
                      shape->slack ? "at least " : "", shape->depth,
                      (intptr_t)(run->base - run->sp), (intptr_t)(run->end - run->sp));
}

typedef struct bounds {
    const rw_run *run;
    bool exceeded;
} bounds;

static void check_bounds(void *context, const rw_frame_root *root)
{
    bounds *check = context;
    uintptr_t address = (uintptr_t)root->slot.word;
    check->exceeded |=
        !root->is_in_register && (address < check->run->sp || address >= check->run->limit);
}

static bool slots_fit(const rw_run *run)
{
    bounds check = {run, false};
    rw_run_derived(run, check_bounds, &check);
    rw_run_roots(run, check_bounds, &check);
    return !check.exceeded;
}

rw_status rw_run_find(rw_run *run, const rw_index *index, rw_error *error)
{
    const rw_patch *patch =
        run->pc == (uintptr_t)rw_arch_barrier ? rw_patch_find(run->stack, run->sp) : NULL;
    if (patch)
        run->pc = patch->pc;
    run->site = rw_index_site(index, run->pc);
    if (!run->site) {
        const rw_code *code = rw_index_code(index, run->pc - 1);
        run->site = code ? rw_body_rule(code, run->pc) : 0;
        if (!run->site)
            return fail_unmapped(index, code, run->pc, error);
    }
    const rw_shape *shape = rw_site_shape(run->site);
    uint64_t missing = (shape->held_registers | shape->base_registers) & ~run->known;
    if (missing)
        return fail_misfit(run, index, missing, error);
    run->base = register_value(run, shape->base_register) + (uintptr_t)shape->base_offset;
    if (!rw_frame_fits(shape, run->base, run->sp, run->end) || (shape->reach && !slots_fit(run)))
        return fail_misfit(run, index, 0, error);
    return RW_OK;
}

rw_word *rw_run_locate(const rw_run *run, rw_location location)
{
    if (!location.is_slot)
        return run->registers[rw_register_index(location.reg)];
    return (rw_word *)(register_value(run, location.reg) + (uintptr_t)location.offset);
}

static rw_frame_root root_at(const rw_run *run, rw_location location, rw_type type)
{
    return (rw_frame_root){.slot.word = rw_run_locate(run, location),
                           .type = type,
                           .is_in_register = !location.is_slot,
                           .reg = location.reg};
}

void rw_run_derived(const rw_run *run, rw_root_callback *each, void *context)
{
    const rw_shape *shape = rw_site_shape(run->site);
    const rw_rare_derived *derived = rw_shape_derived(shape);
    for (uint32_t i = 0; i < shape->derived_count; i++) {
        rw_frame_root root = root_at(run, derived[i].location, derived[i].base_type);
        root.base.word = rw_run_locate(run, derived[i].base);
        each(context, &root);
    }
}

static void list_root(const rw_run *run, rw_root root, rw_root_callback *each, void *context)
{
    rw_frame_root found = root_at(run, root.location, root.type);
    each(context, &found);
}

static void list_window(const rw_run *run, rw_window window, rw_root_callback *each, void *context)
{
    rw_register base = rw_site_shape(run->site)->slot_register;
    for (uint32_t left = window.bitmap; left; left &= left - 1) {
        int32_t offset = window.offset + (int32_t)(rw_lowest_bit(left) * sizeof(rw_word));
        list_root(run, (rw_root){rw_in_slot(base, offset), RW_REF}, each, context);
    }
}

void rw_run_rare_roots(const rw_run *run, rw_root_callback *each, void *context)
{
    const rw_shape *shape = rw_site_shape(run->site);
    for (uint32_t i = 0; i < shape->window_count; i++)
        list_window(run, rw_shape_windows(shape)[i], each, context);
    for (uint32_t i = 0; i < shape->rare_count; i++)
        list_root(run, rw_shape_rare(shape)[i], each, context);
}

void rw_run_roots(const rw_run *run, rw_root_callback *each, void *context)
{
    const rw_shape *shape = rw_site_shape(run->site);
    for (uint32_t left = shape->root_registers; left; left &= left - 1)
        list_root(run, (rw_root){rw_in_register((rw_register)rw_lowest_bit(left)), RW_REF}, each,
                  context);
    list_window(run, (rw_window){shape->window, rw_site_bitmap(run->site)}, each, context);
    rw_run_rare_roots(run, each, context);
}

void rw_run_step(rw_run *run)
{
    const rw_shape *shape = rw_site_shape(run->site);
    rw_run_note_saves(run, shape, run->base);
    rw_run_note_return(run, shape, run->base);
    run->pc = rw_arch_return_address(*run->return_slot);
    run->sp = run->base;
}
