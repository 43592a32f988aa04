/* Finds where a stack's watermark should go: at the first place from the top that has `gap` frames
 * above it, and only clean frames from there down. A survey walks nothing itself, but is shown the
 * stops of an iterator, so a scan can take one along. Raising ends at the old watermark, and
 * lowering begins there. */
#pragma once

#include "roots/stack/state.h"
#include "roots/walk/frame_iter.h"

#include <rootwalk/scope.h>

/* A frame that the watermark can be at, if either `into` or `record` is set. */
typedef struct rw_watermark_frame {
    rw_return into;
    rw_interpreter_record *record;
    void *frame;
} rw_watermark_frame;

static inline bool rw_is_frame(const rw_watermark_frame *at)
{
    return at->into.slot || at->record;
}

/* The members up to `open` say what to look for; the rest begin as zeros. */
typedef struct rw_placement {
    uint64_t gap;
    bool lowers;
    bool ends_at_old;    /* the old watermark is valid, and this survey raises it */
    uintptr_t target_sp; /* to lower: frames count once the survey has passed this one */
    rw_record *open;     /* the newest open record below `found`; to lower, below the old place */
    rw_record *last_open;
    uint64_t frames;
    rw_watermark_frame old, found;
    bool is_over;
    bool is_dirty;        /* something on the stack may refer to the young range */
    bool has_newer_frame; /* in the interpreter's run */
} rw_placement;

/* Callees may write to the roots of an open record. Returns its link to the next such record below
 * the watermark, or NULL for any other record. */
static inline rw_record **rw_open_link(rw_record *record)
{
    if (record->kind == RW_FRAME_SCOPE)
        return (rw_record **)((rw_scope *)record)->opaque;
    if (record->kind == RW_FRAME_INTERPRETER && !((rw_interpreter_record *)record)->has_barrier)
        return (rw_record **)((rw_interpreter_record *)record)->opaque;
    return NULL;
}

/* Whether the iterator is at the frame where the watermark was last put, valid or not. */
bool rw_is_at_watermark(const rw_frame_iter *iter);

/* Shows the survey the iterator's stop, whose batch is `frames`. The stop counts as clean, which is
 * to say free of young references, unless a callee can write there. */
void rw_placement_visit(rw_placement *placement, const rw_frame_iter *iter,
                        const rw_frames *frames);

/* Tells the survey that the frame that it met last is not clean after all. */
static inline void rw_placement_keep_below(rw_placement *placement)
{
    placement->found = (rw_watermark_frame){0};
    placement->is_dirty = true;
}
