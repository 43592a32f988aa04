/* Checks that compiled frames can be as their maps say, and words the errors if not. */
#pragma once

#include "roots/walk/activation.h"

/* Sets the batch's `base_pointers`, and returns whether the slots that are given from them all lie
 * in their own frames. */
bool rw_frames_find_base_pointers(const rw_activation *act, rw_frames *frames);

/* The slow path of rw_frames_check. */
size_t rw_frames_check_each(const rw_activation *act, rw_frames *frames);

/* Whether a slot may lie beyond the run's stack arguments. Only its last few frames can reach so
 * far.
 */
static inline bool rw_frames_may_overrun(const rw_activation *act, const rw_frames *frames)
{
    uintptr_t furthest = frames->summary.words_above * sizeof(rw_word);
    for (size_t i = frames->count; i && frames->edges[i] + furthest > act->limit; i--)
        if (frames->edges[i] + frames->descs[i - 1]->summary.words_above * sizeof(rw_word) >
            act->limit)
            return true;
    return false;
}

/* For a batch of frames that fit their run: returns how many of them, from the first, have their
 * registers saved and their slots inside the run. If that is all, it has set the batch's `known`.
 * The summary usually proves this without a look at any frame. */
static inline size_t rw_frames_check(const rw_activation *act, rw_frames *frames)
{
    const rw_summary *summary = &frames->summary;
    if ((summary->flags & RW_DESC_BASE_POINTER && !rw_frames_find_base_pointers(act, frames)) ||
        summary->flags & (RW_DESC_LOSES_REGISTERS | RW_DESC_UNBOUNDED) ||
        (summary->used_registers | summary->saved_registers) & ~act->known ||
        act->known & ~RW_ARCH_CALLEE_SAVED || rw_frames_may_overrun(act, frames))
        return rw_frames_check_each(act, frames);
    frames->known = act->known;
    return frames->count;
}

/* These two are about the run's own frame. With no `error` they format nothing, since a signal
 * handler may be walking. The first fails with RW_ERR_NO_MAP. The second fails with RW_ERR_STACK,
 * and needs the run's `site` and `base`. */
rw_status rw_fail_unmapped(const rw_activation *act, const rw_index *index, rw_error *error);
rw_status rw_fail_misfit(const rw_activation *act, const rw_index *index, rw_error *error);
