/* The frame: its layout, the ways into and out of it, and moves. */
#include "vm/jit/jit.h"

#include <stddef.h>

static bool is_general(rw_location location)
{
    return !location.is_slot && location.reg < machine.first_float;
}

static bool same_location(rw_location a, rw_location b)
{
    return a.is_slot == b.is_slot && a.reg == b.reg && a.offset == b.offset;
}

static rw_location addressable(const struct jit *jit, rw_location location)
{
    if (location.reg != RW_FRAME_BASE)
        return location;
    return rw_in_slot(jit->step.base_register, jit->step.base_offset + location.offset);
}

void move(struct jit *jit, rw_location to, rw_location from)
{
    to = addressable(jit, to);
    from = addressable(jit, from);
    if (same_location(to, from))
        return;
    if (!is_general(to) && !is_general(from)) {
        move(jit, rw_in_register(machine.scratch[2]), from);
        from = rw_in_register(machine.scratch[2]);
    }
    if (to.is_slot)
        asm_store(&jit->out, to.reg, to.offset, from.reg);
    else if (from.is_slot)
        asm_load(&jit->out, to.reg, from.reg, from.offset);
    else
        asm_move(&jit->out, to.reg, from.reg);
}

static bool must_wait(const struct move *moves, uint32_t count, uint32_t index)
{
    if (is_general(moves[index].to))
        for (uint32_t i = 0; i < count; i++)
            if (i != index && same_location(moves[i].from, moves[index].to))
                return true;
    return false;
}

void move_all(struct jit *jit, struct move *moves, uint32_t count)
{
    while (count) {
        uint32_t next = 0;
        while (next < count && must_wait(moves, count, next))
            next++;
        if (next < count) {
            move(jit, moves[next].to, moves[next].from);
            moves[next] = moves[--count];
        } else {
            /* Only cycles of registers are left, so nothing else needs the scratch register. */
            move(jit, rw_in_register(machine.scratch[2]), moves[0].from);
            moves[0].from = rw_in_register(machine.scratch[2]);
        }
    }
}

static int32_t outgoing_size(const struct jit *jit)
{
    int32_t size = 0;
    for (const struct instruction *at = jit->code; at < jit->code + jit->length; at++) {
        if (!is_call(at))
            continue;
        rw_placer placer = {0};
        for (uint32_t i = 0; i < at->operand_count; i++)
            rw_place_argument(&placer, at->callee->stack_check.signature.types[i]);
        if (WORD * (int32_t)placer.stacked > size)
            size = WORD * (int32_t)placer.stacked;
    }
    return size;
}

static void lay_out_frame(struct jit *jit)
{
    int32_t lowest = -LINKAGE_SIZE;
    bool used[RW_RECORD_FIRST_FLOAT] = {0};
    for (uint32_t i = 0; i < jit->range_count; i++) {
        rw_location location = jit->ranges[i].location;
        if (!location.is_slot)
            used[location.reg] = true;
        else if (location.offset < lowest)
            lowest = location.offset;
    }
    for (uint32_t i = 0; i < jit->range_count; i++) {
        struct object *object = jit->ranges[i].object;
        if (object && !object->offset) {
            object->offset = lowest - WORD * (int32_t)object->type->field_count;
            lowest = object->offset + RW_HEADER_OFFSET;
        }
    }
    rw_step *step = &jit->step;
    *step = (rw_step){.return_offset = -WORD, .saves = jit->saves};
    for (uint32_t i = 0; i < machine.callee_saved.count; i++) {
        rw_register reg = machine.callee_saved.registers[i];
        if (used[reg]) {
            lowest -= WORD;
            jit->saves[step->save_count++] = (rw_save){reg, lowest};
        }
    }
    int32_t size = (outgoing_size(jit) - lowest + STACK_ALIGNMENT - 1) & -STACK_ALIGNMENT;
    step->frame_size = (uint32_t)size;
    if (jit->tier == TIER_OPT) {
        step->base_register = machine.stack_pointer;
        step->base_offset = size;
    } else {
        step->base_register = machine.frame_pointer;
        step->base_offset = LINKAGE_SIZE;
        jit->saves[step->save_count++] = (rw_save){machine.frame_pointer, -LINKAGE_SIZE};
    }
}

/* The back end sees to the register that the frame is based on. */
static void transfer_saves(struct jit *jit, bool restores)
{
    for (uint32_t i = 0; i < jit->step.save_count; i++) {
        rw_location reg = rw_in_register(jit->saves[i].reg);
        rw_location slot = rw_in_slot(RW_FRAME_BASE, jit->saves[i].offset);
        if (reg.reg != jit->step.base_register)
            move(jit, restores ? reg : slot, restores ? slot : reg);
    }
}

/* Until the last register is saved, all still have the caller's values. */
static void build_frame(struct jit *jit)
{
    asm_prologue(&jit->out, &jit->step);
    transfer_saves(jit, false);
    note_step(&jit->out, &jit->step);
}

void enter_frame(struct jit *jit)
{
    lay_out_frame(jit);
    const rw_resolver *resolver = &jit->function->stack_check;
    asm_check_stack(&jit->out, &jit->step, offsetof(struct task, stack_limit), resolver);
    build_frame(jit);

    const rw_signature *signature = &resolver->signature;
    struct move *moves = pool_allocate(&jit->pool, signature->count, sizeof *moves);
    rw_placer placer = {0};
    for (uint32_t i = 0; i < signature->count; i++) {
        jit->held[i] = &jit->ranges[i];
        moves[i].to = jit->ranges[i].location;
        moves[i].from = rw_place_argument(&placer, signature->types[i]);
    }
    move_all(jit, moves, signature->count);
}

void leave_frame(struct jit *jit)
{
    transfer_saves(jit, true);
    asm_epilogue(&jit->out, &jit->step);
    note_step(&jit->out, &jit->step);
}

/* The interpreter has checked the stack, and its cursors are indices. */
void enter_at_loop(struct jit *jit)
{
    struct assembler *out = &jit->out;
    const struct instruction *loop = origin_of(jit).at;
    rw_register slots = machine.scratch[0], work = machine.scratch[1];
    jit->body->entries[loop - jit->function->code] = out->size;
    build_frame(jit);
    asm_load(out, slots, machine.context, offsetof(struct task, entering));
    for (uint32_t slot = 0; slot < jit->function->slot_count; slot++) {
        rw_type type = RW_INT;
        if (is_live(jit->function, loop, slot, &type))
            move(jit, jit->held[slot]->location, rw_in_slot(slots, WORD * (int32_t)slot));
    }
    for (uint32_t slot = 0; slot < jit->function->slot_count; slot++) {
        rw_type type = RW_INT;
        const struct range *array = jit->held[slot];
        for (size_t i = 0; i < 2 && is_live(jit->function, loop, slot, &type) && array->cursors[i];
             i++) {
            move(jit, rw_in_register(slots), array->location);
            move(jit, rw_in_register(work), array->cursors[i]->location);
            asm_index(out, work, slots, work);
            move(jit, array->cursors[i]->location, rw_in_register(work));
        }
    }
    asm_aim(out, asm_jump(out), jit->starts[jit->at->target]);
}
