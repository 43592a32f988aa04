/* The C side of the stubs. */
#include "roots/stack/records.h"
#include "stackmaps/map/types.h"

rw_location rw_place_argument(rw_placer *placer, rw_type type)
{
    if (type == RW_FLOAT && placer->floats < RW_ARCH_FLOAT_ARGUMENTS)
        return rw_in_register((rw_register)(RW_ARCH_FLOAT_0 + placer->floats++));
    if (type != RW_FLOAT && placer->integers < RW_ARCH_INTEGER_ARGUMENTS)
        return rw_in_register(rw_arch_argument_registers[placer->integers++]);
    return rw_in_slot(RW_FRAME_BASE, (int32_t)(placer->stacked++ * sizeof(rw_word)));
}

rw_result rw_enter(rw_stack *stack, const void *start, const rw_signature *signature,
                   const rw_word *arguments)
{
    uint32_t count = signature ? signature->count : 0;
    rw_word stacked[(size_t)count + 1];
    rw_arch_call call; /* registers with no argument may get anything */
    rw_placer placer = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (rw_place_argument(&placer, signature->types[i]).is_slot)
            stacked[placer.stacked - 1] = arguments[i];
        else if (signature->types[i] == RW_FLOAT)
            call.floats[placer.floats - 1] = arguments[i];
        else
            call.integers[placer.integers - 1] = arguments[i];
    }
    call.stacked = stacked;
    call.stacked_count = placer.stacked;
    rw_result result;
    rw_arch_enter(stack, start, &call, &result);
    return result;
}

static rw_word *argument_at(rw_exit_record *record, rw_location location)
{
    return location.is_slot ? (rw_word *)(record->sp + (uintptr_t)location.offset)
                            : &record->registers[rw_register_index(location.reg)];
}

void rw_argument_roots(rw_exit_record *record, rw_root_sink *sink)
{
    rw_placer placer = {0};
    for (uint32_t i = 0; i < record->signature->count; i++) {
        rw_type type = record->signature->types[i];
        rw_location at = rw_place_argument(&placer, type);
        if ((uint32_t)type >= RW_ROOT_TYPE_COUNT)
            continue;
        sink->in_registers += !at.is_slot;
        rw_sink_add(sink, type, (rw_slot){argument_at(record, at)});
    }
}

rw_word *rw_resolve_argument(rw_exit_record *record, uint32_t index)
{
    if (record->record.kind != RW_FRAME_RESOLVE || index >= record->signature->count)
        return NULL;
    rw_placer placer = {0};
    for (uint32_t i = 0; i < index; i++)
        rw_place_argument(&placer, record->signature->types[i]);
    return argument_at(record, rw_place_argument(&placer, record->signature->types[index]));
}

void rw_resolve_take_arguments(rw_exit_record *record, rw_word *arguments)
{
    rw_placer placer = {0};
    for (uint32_t i = 0; i < record->signature->count; i++)
        arguments[i] =
            *argument_at(record, rw_place_argument(&placer, record->signature->types[i]));
    record->record.kind = RW_FRAME_EXIT;
}

rw_result rw_result_load(const rw_exit_record *record)
{
    rw_result result;
    for (size_t i = 0; i < 2; i++) {
        result.integers[i] = record->registers[rw_arch_result_registers[i]];
        result.floats[i] = record->registers[RW_RECORD_FIRST_FLOAT + i];
    }
    return result;
}

void rw_result_store(rw_exit_record *record, const rw_result *result)
{
    for (size_t i = 0; i < 2; i++) {
        record->registers[rw_arch_result_registers[i]] = result->integers[i];
        record->registers[RW_RECORD_FIRST_FLOAT + i] = result->floats[i];
    }
}

const void *rw_resolve_return(rw_exit_record *record, const rw_result *result)
{
    /* The results overwrite arguments, which a walk must no longer take for references. */
    record->record.kind = RW_FRAME_EXIT;
    rw_result_store(record, result);
    return (const void *)rw_arch_return;
}

void rw_signal_push(rw_stack *stack, rw_signal_record *record, const void *ucontext)
{
    /* Plus 1, because a safepoint goes by the byte before its return address. */
    record->resume = rw_arch_read_context(ucontext, &record->exit) + 1;
    rw_arch_read_floats(ucontext, &record->exit);
    record->exit.return_slot = &record->resume;
    rw_record_push(stack, &record->exit.record, RW_FRAME_POLL);
}

void rw_signal_pop(rw_stack *stack, const rw_signal_record *record, void *ucontext)
{
    stack->top = record->exit.record.older;
    rw_arch_write_context(ucontext, &record->exit);
}
