/* Finds out why control has come to rw_guard_stub, and acts on that:
 *
 *   the return slot holds   the barrier is for       action
 *   a true address          (there is none)          a guard has failed: deoptimise the frame
 *   rw_arch_barrier         the watermark            lower the watermark
 *   rw_arch_barrier         a frame-pop event        report that the callee has returned
 *   rw_arch_barrier         lazy deoptimisation      deoptimise the caller
 */
#include "roots/deopt/dispatch.h"

#include "arch/callconv.h"
#include "roots/deopt/deopt.h"
#include "roots/deopt/resume.h"
#include "roots/scan/watermark.h"

/* Reports a frame-pop event, during which the result is a root. The stub then returns through the
 * same slot again, and so comes back here if the caller is also due for lazy deoptimisation. */
static void report_pop(rw_stack *stack, rw_exit_record *record, rw_barrier *barrier)
{
    rw_result result = rw_result_load(record);
    bool is_root = (uint32_t)barrier->result_type < RW_ROOT_TYPE_COUNT;
    void *context = barrier->watch_context;
    rw_scope scope;
    rw_scope_open(stack, &scope, result.integers, is_root, is_root ? barrier->result_type : RW_REF);
    barrier->is_watched = false;
    rw_barrier_update(stack, barrier);
    rw_runtime_of(stack)->deopt->frame_popped(context, stack, &result);
    stack->top = &record->record;
    rw_result_return(stack, record, result);
}

void rw_barrier_dispatch(rw_stack *stack, rw_exit_record *record)
{
    rw_deopt_state state = {{.cause = RW_DEOPT_GUARD, .result_type = RW_INT}, .stack = stack};
    /* The return address may still be signed, but the stub will return through it without a key. */
    *record->return_slot = rw_arch_return_address(*record->return_slot);
    if (*record->return_slot == (uintptr_t)rw_arch_barrier) {
        rw_return taken = {record->sp, record->return_slot, RW_NO_KEY};
        rw_barrier *barrier = rw_barrier_at(stack, taken, false);
        if (barrier == &rw_state_of(stack)->barriers.watermark) {
            rw_watermark_pass(stack, record->sp);
            if (barrier->at.sp == record->sp)
                rw_watermark_disarm(stack, taken);
            return;
        }
        if (barrier->is_watched) {
            report_pop(stack, record, barrier);
            return;
        }
        state.barrier = barrier;
        state.deopt.reasons = barrier->reasons;
        state.deopt.cause = barrier->was_dropped_to ? RW_DEOPT_DROP : RW_DEOPT_RETURN;
        state.deopt.result =
            barrier->was_dropped_to ? barrier->dropped_result : rw_result_load(record);
        /* Disarm the barrier, but keep it alive, since it owns the buffer. */
        barrier->reasons = 0;
        barrier->holds++;
        rw_barrier_update(stack, barrier);
    }
    if (rw_runtime_of(stack)->deopt->deoptimize)
        rw_deoptimize(&state);
}
