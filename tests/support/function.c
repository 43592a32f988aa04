/* This file emits what all assembled frames share, and turns their descriptions into maps. */
#include "tests/support/function.h"

#include "tests/support/callbacks.h"

rw_step plain_step(int32_t size)
{
    return (rw_step){.base_register = machine.sp, .base_offset = size, .return_offset = -8};
}

test_function begin_function(code_buffer *code, frame_description frame)
{
    rw_step step = plain_step(frame.size);
    step.saves = frame.saves;
    step.save_count = frame.save_count;
    if (frame.fp_offset) {
        step.base_register = machine.fp;
        step.base_offset = frame.fp_offset;
        step.frame_size = (uint32_t)frame.size;
    }
    return (test_function){frame, code, code->here, rw_builder_create(frame.allocator),
                           .body = {.name = frame.name, .step = step}};
}

test_function open_function(code_buffer *code, frame_description frame)
{
    test_function function = begin_function(code, frame);
    emit_prologue(&function);
    return function;
}

void emit_prologue(test_function *function)
{
    const frame_description *frame = &function->frame;
    emit_open_frame(function->code, frame->size);
    function->body.signs_return_address = frame_signing.key;
    for (uint32_t i = 0; i < frame->save_count; i++)
        emit_store(function->code, frame->saves[i].reg, machine.sp,
                   frame->size + frame->saves[i].offset);
    if (frame->fp_offset)
        emit_add(function->code, machine.fp, machine.sp, frame->size - frame->fp_offset);
}

void emit_epilogue(const test_function *function)
{
    const frame_description *frame = &function->frame;
    if (frame->fp_offset)
        emit_add(function->code, machine.sp, machine.fp, frame->fp_offset - frame->size);
    for (uint32_t i = 0; i < frame->save_count; i++)
        emit_load(function->code, frame->saves[i].reg, machine.sp,
                  frame->size + frame->saves[i].offset);
    emit_close_frame(function->code, frame->size);
    emit_return(function->code);
}

uint32_t offset_here(const test_function *function)
{
    return (uint32_t)(function->code->here - function->start);
}

void add_safepoint(const test_function *function)
{
    rw_builder_safepoint(function->builder, offset_here(function), 0);
}

const void *track_callback(const void *callback, const char *name, const char *file, int line)
{
    if (!callback)
        return NULL;
    code_buffer trampoline; /* lasts as long as the test's process */
    code_open(&trampoline, 64);
    /* This sets the word to its own address, and changes no argument register. */
    emit_report(&trampoline, machine.target, expect_callback(name, file, line));
    emit_jump(&trampoline, callback);
    code_seal(&trampoline);
    return trampoline.start;
}

void emit_callback(const test_function *function, void (*callback)(void))
{
    emit_exit(function->code, (const void *)must_run(callback), 0);
    add_safepoint(function);
}

const uint8_t *emit_fault(code_buffer *code, const void *address)
{
    emit_constant(code, machine.target, (uintptr_t)address);
    const uint8_t *faulting = code->here;
    emit_load(code, machine.target, machine.target, 0);
    return faulting + 1;
}

const uint8_t *emit_thunk(code_buffer *code, void (*stub)(void), void (*target)(void))
{
    const uint8_t *start = code->here;
    emit_constant(code, machine.target, (uintptr_t)target);
    emit_constant(code, machine.count, 0);
    emit_jump(code, (const void *)stub);
    return start;
}

const uint8_t *emit_turns(const test_function *function, const void *take_turn, rw_register reg,
                          turn_slots slots)
{
    code_buffer *code = function->code;
    emit_constant(code, machine.count, 0);
    emit_store(code, machine.count, machine.sp, slots.depth);
    const uint8_t *again = code->here;
    emit_store(code, reg, machine.sp, slots.reg);
    emit_add(code, machine.arguments[0], machine.sp, 0);
    emit_call(code, take_turn);
    emit_load(code, reg, machine.sp, slots.reg);
    emit_load(code, machine.target, machine.sp, slots.target);
    emit_call_register(code, machine.target);
    const uint8_t *returns_to = code->here;
    add_safepoint(function);
    emit_load(code, machine.count, machine.sp, slots.goes_on);
    emit_repeat(code, machine.count, again);
    return returns_to;
}

rw_map *finish_map(test_function *function)
{
    rw_map *map = NULL;
    function->body.size = offset_here(function);
    assert_quietly(rw_builder_finish(function->builder, &function->body, &map, &error) == RW_OK);
    rw_builder_destroy(function->builder);
    function->builder = NULL;
    return map;
}

rw_code *register_function(test_function *function, rw_runtime *runtime)
{
    rw_code *code = NULL;
    rw_map *map = finish_map(function);
    assert_ok(rw_code_register(runtime, function->start, map, &code, &error));
    rw_map_destroy(map);
    return code;
}
