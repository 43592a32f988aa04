/* This file compiles a described frame. From the frame base down, the frame has the return address,
 * saved registers, room to dump registers after the call, the FIXED, BY_BASE_POINTER and BY_SP
 * areas, and the next frame's ARGUMENT area, which is pushed late so that the safepoint needs a
 * step of its own. */
#include "tests/support/frames_code.h"

enum { WORD = 8, PUSHED = ARGUMENT_WORDS * WORD };

typedef struct frame_plan {
    const test_frame *frame;
    rw_save saves[32];
    test_function function;
    rw_step step;      /* at the safepoint */
    int32_t size;      /* without what is pushed or dynamic */
    int32_t dump;      /* from the frame base */
    uint32_t dumped;   /* the registers that have a word there */
    int32_t area_size; /* bytes */
} frame_plan;

uint32_t free_registers(const test_frame *in)
{
    uint32_t mask = in->leave == POLL || in->leave == FAULT ? machine.polled : machine.callee_saved;
    if (in->style != NO_FP)
        mask &= ~(1U << machine.fp);
    if (in->style == DYNAMIC)
        mask &= ~(1U << machine.base_pointer);
    return in->leave == FAULT ? mask & ~(1U << machine.target) : mask;
}

static void lay_out(frame_plan *made, const test_frame *of)
{
    uint32_t used = of->style == NO_FP ? 0 : 1U << machine.fp;
    if (of->style == DYNAMIC)
        used |= 1U << machine.base_pointer;
    uint32_t dumped = 0;
    for (uint32_t i = 0; i < of->value_count; i++)
        if (of->values[i].area == REGISTER)
            dumped |= 1U << of->values[i].index;
    used = (used | dumped) & machine.callee_saved & ~of->unsaved;

    *made = (frame_plan){.frame = of,
                         .dumped = dumped,
                         .area_size = (int32_t)(of->words ? of->words + of->words % 2 : 8) * WORD};
    int32_t count = 0;
    /* From the frame pointer on, so that it comes first or last and the saves are not sorted. */
    for (uint32_t i = 0; i < 32; i++) {
        rw_register reg = (machine.fp + of->saves_fp_last + i) % 32;
        if (used >> reg & 1) {
            made->saves[count] = (rw_save){reg, -2 * WORD - count * WORD};
            count++;
        }
    }
    int32_t words = 2 + count + __builtin_popcount(dumped);
    made->dump = -(words + words % 2) * WORD;
    made->size = -made->dump + (of->style == DYNAMIC ? 1 : 3) * made->area_size;
    int32_t fp_offset = of->base_offset ? of->base_offset : (of->style == LOOSE_FP ? 6 : 2) * WORD;
    made->function = begin_function(
        &fixture.code, (frame_description){of->name, made->size, made->saves, (uint32_t)count,
                                           .fp_offset = of->style == NO_FP ? 0 : fp_offset});
    made->step = made->function.body.step;
    made->step.frame_size =
        of->style == DYNAMIC || of->style == UNSIZED ? 0 : (uint32_t)made->size + PUSHED;
    if (of->style == NO_FP)
        made->step.base_offset += PUSHED;
}

static rw_location from_base(const frame_plan *in, int32_t offset)
{
    return rw_in_slot(in->step.base_register, in->step.base_offset + offset);
}

static rw_location dump_of(const frame_plan *in, const value *of)
{
    uint32_t below = in->dumped & ((1U << of->index % 32) - 1);
    return from_base(in, in->dump + __builtin_popcount(below) * WORD);
}

static rw_location word_of(const frame_plan *in, const value *of)
{
    int32_t offset = (int32_t)of->index * WORD;
    switch (of->area) {
    case FIXED:
        return from_base(in, in->dump - in->area_size + offset);
    case BY_BASE_POINTER:
        return in->frame->style == DYNAMIC
                   ? rw_in_slot(machine.base_pointer, offset)
                   : rw_in_slot(machine.sp, PUSHED + in->area_size + offset);
    case BY_SP:
        return rw_in_slot(machine.sp, PUSHED + offset);
    case ARGUMENT:
        return in->frame->style == UNSIZED ? rw_in_slot(machine.sp, PUSHED + in->size + offset)
                                           : from_base(in, offset);
    default:
        return rw_in_register((rw_register)of->index);
    }
}

static rw_location location_of(const frame_plan *in, const value *of)
{
    rw_location location = word_of(in, of);
    location.offset += of->is_high_half ? 4 : 0;
    return location;
}

/* Makes room below what the prologue has built. */
static void emit_growth(code_buffer *code, const frame_plan *in)
{
    if (in->frame->style == DYNAMIC) {
        emit_add(code, machine.sp, machine.sp, -in->area_size);
        emit_align_stack(code);
        emit_add(code, machine.base_pointer, machine.sp, 0);
        emit_add(code, machine.sp, machine.sp, -in->area_size);
    }
    emit_add(code, machine.sp, machine.sp, -PUSHED);
}

static void emit_value(code_buffer *code, const frame_plan *in, const value *of, rw_register to)
{
    if (of->pointee) {
        rw_location slot = word_of(in, of->pointee);
        emit_add(code, to, slot.reg, slot.offset + (int32_t)of->distance);
    } else {
        emit_constant(code, to, value_word(of, false));
    }
}

static void emit_values(code_buffer *code, const frame_plan *in)
{
    const value *values = in->frame->values, *end = values + in->frame->value_count;
    for (const value *at = values; at < end; at++) {
        rw_location slot = word_of(in, at);
        if (slot.is_slot) {
            emit_value(code, in, at, machine.count);
            emit_store(code, machine.count, slot.reg, slot.offset);
        }
    }
    for (const value *at = values; at < end; at++)
        if (at->area == REGISTER)
            emit_value(code, in, at, (rw_register)at->index);
}

static void emit_reports(code_buffer *code, const frame_plan *in, value *values)
{
    const value *end = values + in->frame->value_count;
    for (const value *at = values; at < end; at++) {
        rw_location dumped = dump_of(in, at);
        if (at->area == REGISTER)
            emit_store(code, (rw_register)at->index, dumped.reg, dumped.offset);
    }
    for (value *at = values; at < end; at++) {
        rw_location slot = at->area == REGISTER ? dump_of(in, at) : word_of(in, at);
        emit_load(code, machine.count, slot.reg, slot.offset);
        if (at->pointee)
            emit_load(code, machine.count, machine.count, (int32_t)-at->distance);
        emit_report(code, machine.count, &at->found);
    }
}

/* Returns the address that the safepoint goes by. */
static const uint8_t *emit_leaving(code_buffer *code, leave how, const void *to)
{
    if (how == FAULT)
        return emit_fault(code, to);
    if (how == RESOLVE)
        emit_constant(code, machine.target, (uintptr_t)to);
    if (how == EXIT || how == NATIVE)
        emit_stub_call(code, how == EXIT ? rw_exit_stub : rw_native_stub, to, 0);
    else
        emit_call(code, how == RESOLVE ? (const void *)rw_resolve_stub : to);
    return code->here;
}

static void describe_safepoint(const frame_plan *in, const uint8_t *returns_to)
{
    const test_frame *of = in->frame;
    rw_builder *builder = in->function.builder;
    rw_builder_safepoint(builder, (uint32_t)(returns_to - of->start), of->value_count);
    rw_builder_step(builder, &in->step);
    for (const value *at = of->values; at < of->values + of->value_count; at++) {
        if (at->base)
            rw_builder_derived(builder, location_of(in, at), location_of(in, at->base));
        else if (at->type != RW_INT)
            rw_builder_root(builder, location_of(in, at), at->type);
        if (of->has_locals)
            rw_builder_value(builder, &(rw_value){RW_VALUE_STORED, RW_INT, WORD, word_of(in, at),
                                                  .index = (uint32_t)(at - of->values)});
    }
}

static void emit_yield(const frame_plan *in)
{
    if (!in->frame->yields)
        return;
    emit_call(&fixture.code, (const void *)rw_yield_stub);
    describe_safepoint(in, fixture.code.here);
}

void compile_test_frame(test_frame *compiled, const ways_on *ways)
{
    code_buffer *code = &fixture.code;
    frame_plan made;
    lay_out(&made, compiled);
    compiled->start = code->here;
    emit_prologue(&made.function);
    emit_growth(code, &made);
    emit_values(code, &made);
    emit_yield(&made);
    compiled->returns_to = emit_leaving(code, compiled->leave, ways->to[compiled->leave]);
    if (!compiled->lacks_safepoint)
        describe_safepoint(&made, compiled->returns_to);
    emit_yield(&made);
    emit_reports(code, &made, compiled->values);
    emit_add(code, machine.sp, machine.sp, PUSHED);
    emit_epilogue(&made.function);

    rw_body *body = &made.function.body;
    body->step = plain_step(made.size); /* which fits no safepoint, so each must use its own */
    body->argument_size = PUSHED;
    body->is_movable = compiled->is_movable;
    body->preserves_registers = compiled->preserves_registers;
    register_body(&made.function);
}
