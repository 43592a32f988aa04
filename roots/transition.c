/* The C side of the stubs. */
#include "roots/arguments.h"

rw_result rw_enter(rw_stack *stack, const void *code, const rw_signature *signature,
                   const rw_word *arguments)
{
    uint32_t count = signature ? signature->count : 0;
    rw_word stacked[(size_t)count + 1];
    rw_arch_call call; /* registers with no argument may get anything */
    rw_word *const places[] = {
        [RW_IN_GENERAL] = call.integers, [RW_IN_FLOAT] = call.floats, [RW_ON_STACK] = stacked};
    rw_placer placer = {0};
    for (uint32_t i = 0, index; i < count; i++) {
        rw_place place = rw_place_argument(&placer, signature->types[i], &index);
        places[place][index] = arguments[i];
    }
    call.stacked = stacked;
    call.stacked_count = placer.stacked;
    rw_result result;
    rw_arch_enter(stack, code, &call, &result);
    return result;
}

rw_word *rw_resolve_argument(rw_exit_record *record, uint32_t index)
{
    if (record->record.kind != RW_FRAME_RESOLVE || index >= record->signature->count)
        return NULL;
    rw_placer placer = {0};
    int reg;
    for (uint32_t i = 0; i < index; i++)
        rw_next_argument(&placer, record, record->signature->types[i], &reg);
    return rw_next_argument(&placer, record, record->signature->types[index], &reg);
}

void rw_resolve_take_arguments(rw_exit_record *record, rw_word *arguments)
{
    rw_placer placer = {0};
    int reg;
    for (uint32_t i = 0; i < record->signature->count; i++)
        arguments[i] = *rw_next_argument(&placer, record, record->signature->types[i], &reg);
    record->record.kind = RW_FRAME_EXIT;
}

const void *rw_resolve_return(rw_exit_record *record, const rw_result *result)
{
    /* The results overwrite arguments, which a walk must no longer take for references. */
    record->record.kind = RW_FRAME_EXIT;
    for (size_t i = 0; i < 2; i++) {
        record->registers[rw_arch_result_registers[i]] = result->integers[i];
        record->registers[RW_FIRST_FLOAT + i] = result->floats[i];
    }
    return (const void *)rw_arch_return;
}

void rw_signal_push(rw_stack *stack, rw_signal_record *record, const void *ucontext)
{
    /* Plus 1, because a safepoint goes by the byte before its return address. */
    record->resume = rw_arch_read_context(ucontext, &record->exit) + 1;
    record->exit.return_slot = &record->resume;
    rw_record_push(stack, &record->exit.record, RW_FRAME_POLL);
}

void rw_signal_pop(rw_stack *stack, const rw_signal_record *record, void *ucontext)
{
    stack->top = record->exit.record.older;
    rw_arch_write_context(ucontext, &record->exit);
}
