/* Moves live frames to recompiled code, or marks them for deoptimisation, on every stack, all or
 * nothing. The threads must be stopped from preparing until committing or cancelling, and nothing
 * else may change their frames. Collections may come in between, and stacks may be moved, dropped
 * or destroyed. A frame whose new body is unregistered meanwhile stays where it is. */
#ifndef ROOTWALK_REWRITE_H
#define ROOTWALK_REWRITE_H

#include <rootwalk/cursor.h>

RW_BEGIN_DECLS

/* What to do with one frame. It begins as zeros, which leave the frame alone. */
typedef struct rw_decision {
    /* Where its call is to return: a safepoint in registered code, with the same step and roots. */
    const void *pc;
    uint32_t reasons; /* or else, to mark it with these */
} rw_decision;

/* Called for each compiled frame, at its outermost level. It may compile and register code, but not
 * create or destroy stacks. A failure ends the preparation. */
typedef rw_status rw_decider(void *context, const rw_cursor *cursor, rw_decision *decision,
                             rw_error *error);

typedef struct rw_rewrite rw_rewrite;

/* Changes nothing that a program can see. Fails as `decide`, a walk or rw_frame_mark does; with
 * RW_ERR_MAP if a frame would not fit its new safepoint; and with RW_ERR_USAGE for a decision to
 * move a frame that is marked. */
rw_status rw_rewrite_prepare(rw_runtime *runtime, rw_decider *decide, void *context,
                             rw_rewrite **rewrite, rw_error *error);

/* Neither can fail. Both free `rewrite`. Cancelling accepts NULL. */
void rw_rewrite_commit(rw_rewrite *rewrite);
void rw_rewrite_cancel(rw_rewrite *rewrite);

RW_END_DECLS

#endif
