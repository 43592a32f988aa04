/* Dropping to a frame, and forced returns. */
#include "roots/deopt/resume.h"

#include "roots/stack/records.h"
#include "roots/stack/state.h"
#include "roots/walk/cursor.h"
#include "roots/walk/step.h"

#include <rootwalk/frame.h>

void rw_resume_prepare(rw_resume_context *resume, const rw_activation *act, const rw_record *above)
{
    rw_frame_kind kind = act->known & ~RW_ARCH_CALLEE_SAVED ? RW_FRAME_POLL : RW_FRAME_EXIT;
    *resume = (rw_resume_context){
        .pc = rw_arch_return_address(*act->return_slot),
        .exit = {{above->older, kind}, act->sp, &resume->pc, .saved = act->known},
    };
    for (uint64_t left = act->known; left; left &= left - 1)
        resume->exit.registers[rw_lowest_bit(left)] = *act->registers[rw_lowest_bit(left)];
}

/* Whether a frame from the run's own on has a root in the register, before any has saved it. */
static bool holds_root(rw_activation act, rw_register reg)
{
    rw_frames one;
    while (act.known & rw_bit(reg) && !rw_activation_is_over(&act) &&
           rw_activation_find(&act, NULL, 1, &one, NULL) == RW_OK) {
        if ((one.summary.used_registers | one.summary.saved_registers) & rw_bit(reg))
            return one.summary.used_registers & rw_bit(reg);
        rw_activation_step(&act);
    }
    return false;
}

void rw_result_return(const rw_stack *stack, rw_exit_record *record, rw_result result)
{
    rw_index *index = &rw_state_of(stack)->runtime->index;
    rw_activation act;
    if (record->record.kind == RW_FRAME_POLL &&
        rw_activation_open(&act, stack, record, NULL) == RW_OK) {
        atomic_size_t *reading = rw_epoch_enter(&index->pool);
        for (size_t i = 0; i < sizeof result.integers / sizeof *result.integers; i++)
            if (holds_root(act, rw_arch_result_registers[i]))
                result.integers[i] = record->registers[rw_arch_result_registers[i]];
        rw_epoch_leave(reading);
    }
    rw_result_store(record, &result);
}

static rw_status check_target(const rw_cursor *cursor, rw_error *error)
{
    if (cursor->frame.kind != RW_FRAME_COMPILED)
        return rw_fail(error, RW_ERR_USAGE,
                       "only a compiled frame can be dropped to or forced out");
    if (rw_iter_of(cursor)->stack != rw_running())
        return rw_fail(error, RW_ERR_USAGE,
                       "frames can be dropped only by the thread that runs them; mark the frame, "
                       "and act when it is deoptimised");
    if (rw_state_of(rw_iter_of(cursor)->stack)->unsettled.count)
        return rw_fail(error, RW_ERR_USAGE, "the stack has been scanned but not settled");
    return RW_OK;
}

/* The true address goes back first, since a sample may yet walk the frame. */
static void discard_barrier_into(const rw_cursor *cursor)
{
    rw_barrier *barrier = rw_barrier_find(rw_iter_of(cursor)->stack, cursor->frame.sp);
    if (barrier)
        rw_return_set(rw_return_into(cursor), barrier->pc);
    rw_barrier_discard(rw_iter_of(cursor)->stack, barrier);
}

/* Those of the return slots that are newer than the one into the target. It walks, so that the
 * time goes by the frames dropped, however many patches there are. */
static void discard_newer_barriers(const rw_cursor *target)
{
    const rw_stack *stack = rw_iter_of(target)->stack;
    rw_cursor cursor;
    rw_cursor_start(&cursor, stack);
    while (rw_has_barriers(stack) && rw_cursor_next(&cursor, NULL)) {
        const rw_frame *frame = &cursor.frame;
        if (frame->kind == RW_FRAME_COMPILED && frame->sp == target->frame.sp)
            return;
        if (frame->kind == RW_FRAME_COMPILED)
            discard_barrier_into(&cursor);
        else if (frame->kind == RW_FRAME_ENTRY)
            rw_barrier_discard(stack,
                               rw_barrier_find(stack, ((rw_entry_record *)frame->record)->sp));
        else if (frame->kind == RW_FRAME_DEOPT)
            rw_deopt_consume((rw_deopt *)frame->record);
    }
}

/* If native code is among them, the thread becomes managed. */
static void abandon_newer_frames(const rw_cursor *target)
{
    rw_stack *stack = rw_running();
    if (rw_state_of(stack)->member)
        rw_thread_reclaim(rw_state_of(stack)->member);
    rw_watermark_pass(stack, target->frame.sp);
    rw_rewrites_forget_frames(stack, target->frame.sp);
    discard_newer_barriers(target);
}

rw_status rw_frame_drop(const rw_cursor *cursor, const void *pc, const rw_result *result,
                        rw_error *error)
{
    rw_status status = check_target(cursor, error);
    if (status != RW_OK)
        return status;
    if (!pc && rw_was_interrupted(cursor))
        return rw_fail(error, RW_ERR_USAGE,
                       "a frame that a signal stopped has no call to go on from");
    if (rw_entry_descriptor(rw_iter_of(cursor)->act.entry)->summary.used_registers &
        rw_bit(RW_ARCH_LINK))
        return rw_fail(
            error, RW_ERR_USAGE,
            "the frame has a reference in the link register, which a drop cannot restore");
    abandon_newer_frames(cursor);
    rw_resume_context resume;
    rw_resume_prepare(&resume, &rw_iter_of(cursor)->act, cursor->frame.record);
    rw_barrier *barrier = rw_barrier_find(rw_iter_of(cursor)->stack, cursor->frame.sp);
    if (barrier && barrier->reasons) {
        /* Not in the result registers, where a frame at a poll may have values. */
        barrier->is_watched = false;
        barrier->was_dropped_to = true;
        barrier->dropped_result = result ? *result : (rw_result){0};
        resume.pc = (uintptr_t)rw_arch_barrier;
        rw_arch_resume(&resume.exit);
    }
    resume.pc = pc ? (uintptr_t)pc : barrier ? barrier->pc : resume.pc;
    discard_barrier_into(cursor);
    if (result)
        rw_result_store(&resume.exit, result);
    rw_arch_resume(&resume.exit);
}

rw_status rw_frame_return(const rw_cursor *cursor, const rw_result *result, rw_error *error)
{
    rw_status status = check_target(cursor, error);
    if (status != RW_OK)
        return status;
    abandon_newer_frames(cursor);
    discard_barrier_into(cursor);
    rw_activation caller = rw_iter_of(cursor)->act;
    rw_activation_step(&caller);
    rw_rewrites_forget_frames(rw_running(), caller.sp);
    rw_resume_context resume;
    rw_resume_prepare(&resume, &caller, cursor->frame.record);
    if (result)
        rw_result_return(caller.stack, &resume.exit, *result);
    rw_arch_resume(&resume.exit);
}
