/* Watermarks: a minor collection scans only the frames that have run since the last one.
 *
 * A collector opts in by setting its visitor's `watermark_gap`, with the whole young range.
 * Settling then looks at the frames that were scanned, and puts a watermark above those that hold
 * nothing in that range. It is a patched return address: a return to it lowers it, by more each
 * time. A parked fiber that holds nothing in the range is not touched until it is resumed.
 *
 * Callees may write to scopes and interpreter frames, so those are scanned wherever they lie,
 * unless the interpreter `has_barrier`. The watermark stays below conservative frames, and below
 * those of a body that `shares_slots`.
 *
 * As with any patch, a longjmp needs rw_stack_drop, and a foreign unwind rw_stack_lift_patches. */
#ifndef ROOTWALK_WATERMARK_H
#define ROOTWALK_WATERMARK_H

#include <rootwalk/interpreter.h>

RW_BEGIN_DECLS

/* Bytes of stack that lowering a watermark may take. A fiber gets none where it has less left. */
enum { RW_BARRIER_ROOM = 12 << 10 };

/* Has the next scan cover the whole stack. Call it on writing a reference into a parked fiber, or
 * into any but the running frame of an interpreter that `has_barrier`; rw_frame_write_local does.
 * For any managed thread, outside a collection. Cannot fail. Not for signal handlers. */
void rw_stack_touch(rw_stack *stack);

/* The slow path of rw_interpreter_resume; only that calls it. */
void rw_watermark_lower(rw_stack *stack, rw_interpreter_record *record);

/* The return barrier of an interpreter that `has_barrier`, for the thread that runs `stack`. Call
 * it after popping each frame, and before storing the result, with the frame of the `caller`, which
 * `describe` must now give first. An exception does the same for each frame that it uncovers; or
 * else, if it pops several at once, it calls rw_stack_touch. */
static inline void rw_interpreter_resume(rw_stack *stack, rw_interpreter_record *record,
                                         const void *caller)
{
    if (__builtin_expect(caller == record->watermark, 0))
        rw_watermark_lower(stack, record);
}

RW_END_DECLS

#endif
