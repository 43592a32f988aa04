/* The calling convention: where arguments and results go. System V on x86-64 and AAPCS64 follow the
 * same rule for arguments of one word, with each processor's own registers. A port with another
 * rule puts a callconv.c of its own in its folder, which the build takes instead. */
#include "arch/callconv.h"

#include "arch/arch.h"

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
