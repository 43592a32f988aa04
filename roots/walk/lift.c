/* Lifts a stack's return barriers, for an unwinder that cannot see through them. */
#include "roots/walk/cursor.h"

/* A tail call may have moved a barrier's return slot, so a walk first finds where each slot is
 * now. */
rw_status rw_stack_lift_patches(rw_stack *stack, rw_error *error)
{
    rw_barriers *barriers = &rw_state_of(stack)->barriers;
    barriers->are_lifted = true;
    barriers->version++;
    if (!rw_has_barriers(barriers))
        return RW_OK;
    rw_cursor cursor;
    rw_cursor_start(&cursor, stack);
    while (rw_cursor_next(&cursor, error)) {
        const rw_exit_record *record = (const rw_exit_record *)cursor.frame.record;
        if (cursor.frame.kind == RW_FRAME_COMPILED)
            rw_barrier_at(stack, rw_return_from(&cursor), false);
        else if (rw_is_exit(cursor.frame.kind))
            rw_barrier_at(stack, (rw_return){record->sp, record->return_slot, RW_NO_KEY}, false);
    }
    if (cursor.status == RW_OK)
        rw_barriers_lift(stack);
    return cursor.status;
}
