#include "roots/scan/placement.h"

#include "roots/runtime.h"
#include "roots/walk/frame_iter.h"

bool rw_is_at_watermark(const rw_frame_iter *iter)
{
    if (iter->kind == RW_FRAME_COMPILED)
        return iter->run.sp == rw_state_of(iter->stack)->patches.watermark.sp;
    return iter->host_frame &&
           iter->host_frame == ((const rw_interpreter_record *)iter->chain.record)->watermark;
}

/* Returns whether the frame is to be the new place, if it can take a barrier. */
static bool count_frame(rw_survey *survey, const rw_place *here, bool is_old)
{
    if (is_old) {
        survey->old = *here;
        survey->is_over = survey->ends_at_old;
    }
    if (survey->target_sp && here->into.sp == survey->target_sp) {
        survey->target_sp = 0;
        survey->is_over = !rw_is_place(&survey->old);
    }
    if (survey->is_over || survey->target_sp || (survey->lowers && !rw_is_place(&survey->old)))
        return false;
    return survey->frames++ >= survey->gap && !rw_is_place(&survey->found);
}

static void choose(rw_survey *survey, const rw_place *here)
{
    survey->found = *here;
    survey->is_over = survey->lowers;
    if (!survey->lowers)
        survey->open = survey->last_open = NULL;
}

/* Whether the barrier can be put on this return, unless it is there already. */
static bool takes_barrier(const rw_frame_iter *iter, rw_return into)
{
    uintptr_t sp = into.sp;
    const rw_stack_state *state = rw_state_of(iter->stack);
    const rw_exit_record *record = (const rw_exit_record *)iter->chain.record;
    return !rw_why_unpatchable(into) && !rw_patch_find(iter->stack, sp) &&
           !state->patches.are_lifted && (sp != record->sp || !rw_is_signal_record(record)) &&
           (!state->is_fiber || sp - state->low >= RW_BARRIER_ROOM);
}

/* Only the first frame of a batch can be at the watermark. */
static void meet_compiled(rw_survey *survey, const rw_frame_iter *iter, const rw_frames *frames)
{
    bool is_old = rw_is_at_watermark(iter);
    bool shares_slots = frames->summary.flags & RW_SHAPE_SHARES_SLOTS;
    rw_place here = {.into = {iter->run.sp, iter->run.return_slot, iter->run.slot_key}};
    for (size_t i = 0; i < frames->count; i++, is_old = false) {
        if (rw_is_place(&survey->found) && !is_old && !shares_slots)
            return;
        if (count_frame(survey, &here, is_old) && (is_old || takes_barrier(iter, here.into)))
            choose(survey, &here);
        if (survey->is_over)
            return;
        if (frames->shapes[i]->summary.flags & RW_SHAPE_SHARES_SLOTS)
            rw_survey_hold_below(survey);
        here.into = rw_return_of(frames->shapes[i], frames->edges[i + 1]);
    }
}

/* No barrier stands before a run's newest frame. A watermark that the survey has passed is void. */
static void meet_interpreted(rw_survey *survey, const rw_frame_iter *iter)
{
    rw_interpreter_record *record = (rw_interpreter_record *)iter->chain.record;
    rw_place here = {.record = record, .frame = iter->host_frame};
    if (!here.frame)
        record->watermark = NULL;
    else if (count_frame(survey, &here, rw_is_at_watermark(iter)) && survey->has_newer_frame)
        choose(survey, &here);
    survey->has_newer_frame = here.frame;
}

static void meet_open_record(rw_survey *survey, rw_record *record)
{
    if (survey->lowers) {
        survey->open = survey->open == record ? *rw_open_link(record) : survey->open;
        return;
    }
    *(survey->last_open ? rw_open_link(survey->last_open) : &survey->open) = record;
    survey->last_open = record;
}

void rw_survey_meet(rw_survey *survey, const rw_frame_iter *iter, const rw_frames *frames)
{
    if (iter->kind == RW_FRAME_COMPILED) {
        meet_compiled(survey, iter, frames);
    } else if (rw_open_link(iter->chain.record)) {
        if (!iter->host_frame)
            meet_open_record(survey, iter->chain.record);
    } else if (iter->kind == RW_FRAME_INTERPRETER) {
        meet_interpreted(survey, iter);
    } else if (iter->kind == RW_FRAME_CONSERVATIVE) {
        rw_survey_hold_below(survey);
    }
}
