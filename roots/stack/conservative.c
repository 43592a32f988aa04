/* Calls into and out of C frames that are scanned conservatively. */
#include "arch/running.h"
#include "roots/stack/records.h"
#include "roots/stack/state.h"

/* Neither rw_call_conservative nor `function` may be inlined. Otherwise the locals of `function`
 * could lie above the record's `end`, where no scan looks. */
__attribute__((noinline)) void rw_call_conservative(rw_stack *stack,
                                                    void (*function)(void *context), void *context)
{
    void (*volatile opaque)(void *context) = function;
    rw_stack *running = rw_running();
    rw_conservative_record record = {.end = (uintptr_t)__builtin_frame_address(0)};
    rw_record_push(stack, &record.record, RW_FRAME_CONSERVATIVE);
    rw_state_of(stack)->has_been_conservative = true;
    rw_set_running(stack);
    opaque(context);
    stack->top = record.record.older;
    rw_set_running(running);
}

/* Whether the newest frames are conservative, so that registers may still hold their references. */
static bool has_unsaved_frames(const rw_stack *stack)
{
    if (!rw_state_of(stack)->has_been_conservative)
        return false;
    const rw_record *record = stack->top;
    while (record && (record->kind == RW_FRAME_SCOPE || record->kind == RW_FRAME_INTERPRETER))
        record = record->older;
    return record && record->kind == RW_FRAME_CONSERVATIVE;
}

void rw_call_precise(rw_stack *stack, void (*function)(void *context), void *context)
{
    if (!stack || !has_unsaved_frames(stack)) {
        function(context);
        return;
    }
    /* The entry stub saves the registers as they are, whereas setjmp may mangle them. */
    rw_arch_call call = {.integers = {(rw_word)function, (rw_word)context}};
    rw_result result;
    rw_arch_enter(stack, (const void *)rw_arch_call_out, &call, &result);
}
