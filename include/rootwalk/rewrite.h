/* A *rewrite* changes live frames on every stack, all or nothing, as when a class is redefined or a
 * debugger attaches. Each frame may be moved to recompiled code, marked for deoptimisation, or left
 * alone. Preparing a rewrite does all that can fail, and the host then commits or cancels it.
 *
 * The threads must stay stopped from preparing until committing or cancelling, and nothing else may
 * change their frames. In between, the host may still collect, move or destroy stacks, and drop
 * frames. If the body that a frame was to move to is unregistered meanwhile, the frame stays where
 * it is. */
#ifndef ROOTWALK_REWRITE_H
#define ROOTWALK_REWRITE_H

#include <rootwalk/cursor.h>

RW_BEGIN_DECLS

/* What to do with one frame. The struct begins as zeros, which leave the frame alone. */
typedef struct rw_decision {
    /* To move the frame: its new return address. That must be a safepoint in registered code, with
     * the same step and the same roots as the frame's present safepoint. */
    const void *pc;
    uint32_t reasons; /* if `pc` is NULL: the reasons to mark the frame with */
} rw_decision;

/* Decides what to do with one compiled frame, and is called with the cursor at inline level 0. It
 * may compile and register code, but must not create or destroy stacks. If it fails, the
 * preparation fails. */
typedef rw_status rw_decider(void *context, const rw_cursor *cursor, rw_decision *decision,
                             rw_error *error);

typedef struct rw_rewrite rw_rewrite;

/* Calls `decide` for each compiled frame of every stack, and reserves what committing will need.
 * Changes nothing that the program can see.
 * Fails as `decide`, rw_cursor_next or rw_frame_mark does; with RW_ERR_MAP if a frame would not fit
 * its new safepoint; and with RW_ERR_USAGE for a decision to move a frame that is marked, was
 * stopped by a signal, or has a return address that cannot be patched. */
rw_status rw_rewrite_prepare(rw_runtime *runtime, rw_decider *decide, void *context,
                             rw_rewrite **rewrite, rw_error *error);

/* Committing applies every decision, and cancelling none. Neither can fail, and both free
 * `rewrite`. rw_rewrite_cancel accepts NULL. */
void rw_rewrite_commit(rw_rewrite *rewrite);
void rw_rewrite_cancel(rw_rewrite *rewrite);

RW_END_DECLS

#endif
