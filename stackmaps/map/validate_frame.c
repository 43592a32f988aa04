/* Checks that a step describes a possible frame, and that locations lie inside that frame. */
#include "stackmaps/map/validate_frame.h"

#include "arch/arch.h"
#include "base/bits.h"
#include "stackmaps/map/location.h"

#include <rootwalk/cursor.h>
#include <stdio.h>

enum { WORD = sizeof(rw_word) };

rw_location_text rw_location_name(const rw_checker *check, rw_location location)
{
    int64_t offset = location.offset;
    if (location.is_slot && location.reg == RW_FRAME_BASE) {
        location.reg = check->step->base_register;
        offset += check->step->base_offset;
    }
    const char *name = rw_register_name(location.reg);
    rw_location_text written;
    (void)snprintf(written.text, sizeof written.text, location.is_slot ? "slot [%s%+lld]" : "%s",
                   name ? name : "?", (long long)offset);
    return written;
}

static bool check_general(rw_checker *check, rw_register reg, const char *role)
{
    if (reg >= RW_ARCH_GENERALS)
        RW_INVALID(check, "unknown register %u as %s; general registers have DWARF numbers 0 to %d",
                   reg, role, RW_ARCH_GENERALS - 1);
    return reg < RW_ARCH_GENERALS;
}

static int64_t frame_depth(const rw_step *step)
{
    return step->frame_size || step->base_register == RW_ARCH_SP ? step->frame_size
                                                                 : RW_MAX_FRAME_SIZE;
}

static bool is_frame_word(const rw_step *step, int32_t offset)
{
    return offset % WORD == 0 && offset < 0 && offset >= -frame_depth(step);
}

/* If a callee-saved register points into the frame, the function has overwritten the caller's
 * value, so the step must say where that value is saved. */
static void check_base_is_saved(rw_checker *check, rw_register reg)
{
    for (uint32_t i = 0; i < check->step->save_count; i++)
        if (check->step->saves[i].reg == reg)
            return;
    if (RW_ARCH_CALLEE_SAVED & rw_bit(reg))
        RW_INVALID(check,
                   "%s points into the frame, but the step does not say where the caller's %s is "
                   "saved; add it to the saves",
                   rw_register_name(reg), rw_register_name(reg));
}

static void check_save(rw_checker *check, uint32_t index)
{
    const rw_step *step = check->step;
    rw_save save = step->saves[index];
    if (rw_register_index(save.reg) < 0 || save.reg == RW_ARCH_SP) {
        RW_INVALID(check, "unknown register %u among the saves, or the stack pointer", save.reg);
        return;
    }
    if (index > 0 && save.reg <= step->saves[index - 1].reg)
        RW_INVALID(check, "%s is saved twice, or out of order", rw_register_name(save.reg));
    if (!is_frame_word(step, save.offset))
        RW_INVALID(
            check,
            "%s is saved at %d from the frame base, which is not an aligned word of the frame",
            rw_register_name(save.reg), save.offset);
    bool taken = save.offset == step->return_offset;
    for (uint32_t i = 0; i < index; i++)
        taken |= step->saves[i].offset == save.offset;
    if (taken)
        RW_INVALID(
            check,
            "%s is saved at %d from the frame base, over the return address or another save; "
            "the frame base is the caller's stack pointer at the call",
            rw_register_name(save.reg), save.offset);
}

void rw_check_step(rw_checker *check, const rw_step *step, bool is_at_call)
{
    bool is_in_link =
        !is_at_call && !RW_ARCH_CALL_PUSHES && step->return_offset == RW_IN_LINK_REGISTER;
    check->step = step;
    if (!check_general(check, step->base_register, "the frame's base register"))
        return;
    if (step->frame_size > RW_MAX_FRAME_SIZE || step->base_offset > RW_MAX_FRAME_SIZE ||
        step->base_offset < -RW_MAX_FRAME_SIZE)
        RW_REFUSE(&check->report, RW_ERR_LIMIT, "the frame is larger than the limit of %d bytes",
                  RW_MAX_FRAME_SIZE);
    if (step->frame_size % WORD || step->base_offset % WORD)
        RW_INVALID(check, "the frame's size and base offset must be multiples of 8");
    if (step->base_register == RW_ARCH_SP && (step->base_offset < (is_in_link ? 0 : WORD) ||
                                              step->frame_size != (uint32_t)step->base_offset))
        RW_INVALID(
            check,
            "the frame base is %d bytes above the stack pointer, but the frame's size is %u; "
            "they must be equal, and count the return address",
            step->base_offset, step->frame_size);
    if (RW_ARCH_CALL_PUSHES ? step->return_offset != -RW_ARCH_CALL_PUSHES
                            : !is_in_link && !is_frame_word(step, step->return_offset))
        RW_INVALID(check, "the return address cannot be at %d from the frame base; %s",
                   step->return_offset,
                   RW_ARCH_CALL_PUSHES ? "a call leaves it at -8"
                                       : "it must be a word of the frame");
    for (uint32_t i = 0; i < step->save_count && check->report.status == RW_OK; i++)
        check_save(check, i);
    check_base_is_saved(check, step->base_register);
}

rw_key_range rw_locals_of(const rw_step *step)
{
    int32_t top = step->return_offset < 0 ? step->return_offset : 0;
    for (uint32_t i = 0; i < step->save_count; i++)
        top = step->saves[i].offset < top ? step->saves[i].offset : top;
    int64_t depth = frame_depth(step) < RW_MAX_FRAME_SIZE ? frame_depth(step) : RW_MAX_FRAME_SIZE;
    return (rw_key_range){rw_location_key(rw_in_slot(RW_FRAME_BASE, (int32_t)-depth)),
                          rw_location_key(rw_in_slot(RW_FRAME_BASE, top))};
}

static void check_frame_bounds(rw_checker *check, rw_location slot, int64_t size)
{
    const rw_step *step = check->step;
    if (slot.offset < -frame_depth(step) || slot.offset + size > check->body->argument_size)
        RW_INVALID(check,
                   "%s is outside its frame, which has %lld bytes and %u more of stack arguments",
                   rw_location_name(check, slot).text, (long long)frame_depth(step),
                   check->body->argument_size);
}

static void check_frame_slot(rw_checker *check, rw_location slot, int32_t size)
{
    const rw_step *step = check->step;
    check_frame_bounds(check, slot, size);
    int32_t word = slot.offset & -WORD;
    if (word == step->return_offset)
        RW_INVALID(check, "%s holds the return address", rw_location_name(check, slot).text);
    for (uint32_t i = 0; i < step->save_count; i++)
        if (word == step->saves[i].offset)
            RW_INVALID(check, "%s holds the caller's %s, which is the caller's to name",
                       rw_location_name(check, slot).text, rw_register_name(step->saves[i].reg));
}

/* Checks a slot that is addressed from a register whose distance to the CFA varies. Only wide
 * bounds can be applied. */
static void check_register_slot(rw_checker *check, rw_location slot)
{
    if (!check_general(check, slot.reg, "a slot's base"))
        return;
    int32_t lowest = slot.reg == RW_ARCH_SP ? 0 : -RW_MAX_FRAME_SIZE;
    if (slot.offset < lowest || slot.offset >= RW_MAX_FRAME_SIZE)
        RW_INVALID(check, "%s is outside its frame", rw_location_name(check, slot).text);
    if (rw_location_canonical(check->step, slot).reg != slot.reg)
        RW_INVALID(check, "%s should be given from the frame base",
                   rw_location_name(check, slot).text);
    check_base_is_saved(check, slot.reg);
}

/* A register with an offset was probably meant as a slot, and a scan would miss the root there. */
static void check_no_offset(rw_checker *check, rw_location location)
{
    if (!location.is_slot && location.offset)
        RW_INVALID(check, "the register %s has an offset; for a slot, use rw_in_slot",
                   rw_location_name(check, location).text);
}

void rw_check_root_place(rw_checker *check, rw_location location, int32_t size)
{
    check_no_offset(check, location);
    if (!location.is_slot) {
        check_general(check, location.reg, "a root or derived pointer");
        return;
    }
    if (location.offset % size)
        RW_INVALID(check, "%s is not aligned to %d bytes", rw_location_name(check, location).text,
                   size);
    if (location.reg == RW_FRAME_BASE)
        check_frame_slot(check, location, size);
    else
        check_register_slot(check, location);
}

void rw_check_value_place(rw_checker *check, const rw_value *value, uint32_t index)
{
    rw_location location = value->location;
    check_no_offset(check, location);
    if (location.is_slot && location.reg == RW_FRAME_BASE)
        check_frame_bounds(check, location, value->kind == RW_VALUE_STORED ? value->size : 0);
    else if (location.is_slot)
        check_register_slot(check, location);
    else if (!rw_register_name(location.reg) || location.reg == RW_ARCH_SP)
        RW_INVALID(check, "unknown register %u, or the stack pointer, as value %u", location.reg,
                   index);
}
