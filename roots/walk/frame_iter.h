/* The frame iterator, on which every walk is built. It goes over a stack from the newest frame to
 * the oldest, and stops at each of these:
 *
 *   - a record, whose kind it then has;
 *   - an interpreter's frame. An interpreter's record comes after its frames, with no `host_frame`;
 *   - a batch of compiled frames, with `run` at the first.
 *
 * It holds no pointer into itself and owns nothing, so it can be copied, kept and resumed for as
 * long as the frames are there. roots/walk/frame_roots.h lists the roots at each stop. */
#pragma once

#include "roots/walk/activation.h"
#include "roots/walk/span.h"

typedef struct rw_frame_iter {
    const rw_stack *stack;
    rw_status status;
    rw_frame_kind kind;
    bool skips_interpreters; /* their frames, so that no `describe` is called */
    rw_chain chain;          /* for compiled frames, at the exit record above them */
    void *host_frame;
    rw_interpreter_frame described; /* for a scope or conservative record, just its one span */
    rw_activation act;
} rw_frame_iter;

/* What a client lends the iterator, to be given compiled frames many at a time. */
typedef struct rw_frame_batch {
    size_t most; /* the client may change it, but not to 0 */
    rw_frames frames;
    rw_look_ahead ahead;
} rw_frame_batch;

/* After a failure: lets the iterator go on with the next record. */
static inline void rw_iter_skip_record(rw_frame_iter *iter)
{
    iter->status = RW_OK;
    iter->kind = RW_FRAME_ENTRY;
    iter->host_frame = NULL;
}

/* Puts the iterator before the newest frame. The stack is not read until rw_iter_next. */
static inline void rw_iter_start(rw_frame_iter *iter, const rw_stack *stack)
{
    iter->stack = stack;
    iter->skips_interpreters = false;
    iter->chain = (rw_chain){0};
    rw_iter_skip_record(iter);
}

void rw_frame_batch_start(rw_frame_batch *batch, const rw_stack *stack);

/* The two halves of rw_iter_next. The first is for any stop but an interpreter's frame. The second
 * moves to the interpreter's next frame, or else to its record. */
bool rw_iter_advance(rw_frame_iter *iter, rw_frame_batch *batch, rw_error *error);

static inline bool rw_iter_describe(rw_frame_iter *iter, rw_error *error)
{
    const rw_interpreter_record *record = (const rw_interpreter_record *)iter->chain.record;
    iter->described.span_count = RW_SPANS_UNSET;
    iter->host_frame = record->describe(record, iter->host_frame, &iter->described);
    return !iter->host_frame || rw_inline_entry(&iter->described) ||
           (iter->status = rw_spans_check(&iter->described, error)) == RW_OK;
}

/* Moves to the next stop. Returns false at the bottom, or with `status` set to the failure. It
 * needs the same batch each time, or else NULL, for one compiled frame at a time. The caller is one
 * of the index's readers. */
static inline bool rw_iter_next(rw_frame_iter *iter, rw_frame_batch *batch, rw_error *error)
{
    if (iter->status != RW_OK)
        return false;
    return iter->host_frame ? rw_iter_describe(iter, error) : rw_iter_advance(iter, batch, error);
}

/* Moves to the first stop of a scope or an interpreter's record, wherever that is in the chain. */
bool rw_iter_jump(rw_frame_iter *iter, rw_record *record, rw_error *error);
