/* Changing the frame that a cursor is at: for exceptions and debuggers. The cursor's stack is the
 * caller's, or stopped, or parked. A compiled frame is one with all its inline levels, except where
 * locals are concerned. */
#ifndef ROOTWALK_FRAME_H
#define ROOTWALK_FRAME_H

#include <rootwalk/cursor.h>

RW_BEGIN_DECLS

/* Abandons all that is newer than the cursor's compiled frame, C frames included, with their
 * scopes, records, marks and watches. Restores the frame's registers, and goes on at `pc`, or after
 * its call if that is NULL, with `result` in the result registers unless it is NULL. If the frame
 * is marked, it is deoptimised instead. Returns only on failure: RW_ERR_USAGE if this is not the
 * running stack or not a compiled frame, or the frame was stopped by a signal and `pc` is NULL or
 * it has a root in the link register. */
rw_status rw_frame_drop(const rw_cursor *cursor, const void *pc, const rw_result *result,
                        rw_error *error);

/* The same, but the frame itself goes too: it returns `result` to its caller, which may be C. */
rw_status rw_frame_return(const rw_cursor *cursor, const rw_result *result, rw_error *error);

/* Has the runtime's `frame_popped` called when the cursor's compiled frame returns, even if that is
 * forced or it has been deoptimised; but not if it is dropped past. Its result is a root of
 * `result_type` during that call. Fails with RW_ERR_USAGE or RW_ERR_MEMORY. */
rw_status rw_frame_watch(const rw_cursor *cursor, rw_type result_type, void *context,
                         rw_error *error);
/* Does nothing unless the frame is watched. */
void rw_frame_unwatch(const rw_cursor *cursor);

/* Reads a local of an interpreter frame, where it is a slot of the first span, or of a compiled
 * frame's inline level. It is dead if the safepoint has no value for it, or by the span's liveness,
 * which must have been computed with `tracks_all_slots`. Fails with RW_ERR_USAGE if not, or for
 * another kind of frame, and as rw_frame_read_value does. */
rw_status rw_frame_read_local(const rw_cursor *cursor, uint32_t local, rw_frame_value *value,
                              rw_error *error);

/* Gives a live local another value of its type, of at most a word. Compiled code may have assumed
 * the old one, so its frame is marked with RW_REASON_WRITTEN, for good, and the new value is kept
 * for the deoptimisation. Fails with RW_ERR_USAGE if the local is dead, and as reading and marking
 * do. */
rw_status rw_frame_write_local(const rw_cursor *cursor, uint32_t local, rw_word word,
                               rw_error *error);

RW_END_DECLS

#endif
