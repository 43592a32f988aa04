#include "roots/scan/watermark.h"

#include "roots/runtime.h"
#include "roots/scan/batch.h"
#include "roots/walk/frame_roots.h"

/* Each lowering since the last collection goes twice as far, so a long way back costs few. */
enum { LONGEST_DROP = 256 };

/* Takes the barrier from where the survey met it, and puts it at the place that it found. */
static void move_barrier(rw_stack *stack, const rw_survey *survey)
{
    rw_watermark *mark = &rw_state_of(stack)->watermark;
    if (survey->is_over && !rw_is_place(&survey->found))
        return;
    /* A tail call has handed the barrier to a frame that keeps its own copy, so it has to stay. */
    if (survey->old.into.key == RW_UNPATCHABLE) {
        mark->is_valid = false;
        return;
    }
    if (survey->old.into.slot)
        rw_watermark_unpatch(stack, survey->old.into);
    if (survey->old.record)
        survey->old.record->watermark = NULL;
    if (survey->found.into.slot)
        rw_watermark_patch(stack, survey->found.into);
    if (survey->found.record)
        survey->found.record->watermark = survey->found.frame;
    rw_record *open = survey->open;
    if (!survey->lowers && rw_is_place(&survey->found))
        *(survey->last_open ? rw_open_link(survey->last_open) : &open) =
            survey->is_over ? mark->open : NULL;
    mark->open = open;
    mark->is_valid = rw_is_place(&survey->found);
}

static void begin_raising(rw_stack_state *state)
{
    rw_watermark *mark = &state->watermark;
    mark->survey = (rw_survey){mark->gap, .ends_at_old = mark->is_valid};
    mark->patches_version = state->patches.version;
}

rw_survey *rw_watermark_consult(rw_stack *stack, const rw_visitor *visitor)
{
    rw_watermark *mark = &rw_state_of(stack)->watermark;
    uint32_t gap = visitor->high ? visitor->watermark_gap : 0;
    if (!gap || visitor->low != mark->low || visitor->high != mark->high) {
        mark->is_valid = false;
        /* Other stacks may be being scanned, so it cannot be listed now. */
        if (mark->is_asleep) {
            rw_state_of(stack)->runtime->needs_roll_call = true;
            mark->is_asleep = false;
        }
    }
    if (mark->is_touched)
        mark->is_touched = mark->is_valid = false;
    mark->low = visitor->low;
    mark->high = visitor->high;
    mark->gap = gap;
    if (!gap || mark->is_asleep)
        return NULL;
    begin_raising(rw_state_of(stack));
    return &mark->survey;
}

uint64_t rw_open_roots(rw_frame_iter *iter, rw_root_sink *sink, rw_error *error)
{
    uint64_t frames = 0;
    for (rw_record *open = rw_state_of(iter->stack)->watermark.open;
         open && iter->status == RW_OK && rw_iter_jump(iter, open, error);
         open = *rw_open_link(open)) {
        do {
            rw_iter_roots(iter, NULL, sink);
            frames += iter->host_frame != NULL;
        } while (iter->host_frame && rw_iter_next(iter, NULL, error));
    }
    return frames;
}

/* A second walk, for when roots may still refer to the young range. */
typedef struct review {
    rw_batcher batcher;
    rw_survey *survey;
    rw_frame_iter iter;
    rw_frame_batch batch;
} review;

static void ignore_batch(void *context, const rw_batch *batch)
{
    (void)context;
    (void)batch;
}

/* Whether a root that was listed since the last call refers to the young range. */
static bool met_young(review *walk)
{
    rw_batcher_flush(&walk->batcher);
    bool has_matched = walk->batcher.has_matched;
    walk->batcher.has_matched = false;
    return has_matched;
}

static bool holds_young(review *walk, const rw_frame_iter *iter, const rw_frames *frames)
{
    rw_iter_roots(iter, frames, &walk->batcher.sink);
    return met_young(walk);
}

/* Goes over the batch again one frame at a time, to learn which of them are not clean. */
static void review_singly(review *walk)
{
    const rw_frames *frames = &walk->batch.frames;
    rw_frame_iter at = walk->iter;
    rw_frames one;
    for (size_t i = 0; i < frames->count; i++, rw_run_step(&at.run)) {
        at.run.site = rw_site_of(frames->shapes[i], frames->bitmaps[i]);
        at.run.base = frames->edges[i + 1];
        rw_run_frame(&at.run, &one);
        rw_survey_meet(walk->survey, &at, &one);
        if (!walk->survey->is_over && holds_young(walk, &at, &one))
            rw_survey_hold_below(walk->survey);
    }
}

/* An open record's roots do not hold the watermark down. They only keep the stack awake. */
static void review_stop(review *walk)
{
    const rw_frame_iter *iter = &walk->iter;
    bool is_young = holds_young(walk, iter, &walk->batch.frames);
    if (is_young && iter->kind == RW_FRAME_COMPILED) {
        review_singly(walk);
        return;
    }
    rw_survey_meet(walk->survey, iter, &walk->batch.frames);
    if (is_young && rw_open_link(iter->chain.record))
        walk->survey->is_dirty = true;
    else if (is_young && !walk->survey->is_over)
        rw_survey_hold_below(walk->survey);
}

/* A collector in conservative frames may settle outside rw_call_precise, where they cannot be read.
 * The watermark stays below them in any case. */
static bool next_to_review(review *walk)
{
    while (!rw_iter_next(&walk->iter, &walk->batch, NULL)) {
        if (walk->iter.status == RW_OK)
            return false;
        rw_survey_hold_below(walk->survey);
        if (walk->iter.chain.record->kind != RW_FRAME_CONSERVATIVE ||
            rw_chain_is_damaged(&walk->iter.chain))
            return false;
        rw_iter_skip_record(&walk->iter);
    }
    return true;
}

__attribute__((noinline)) static void survey_again(rw_stack_state *state)
{
    rw_watermark *mark = &state->watermark;
    rw_visitor visitor = {ignore_batch, .low = mark->low, .high = mark->high,
                          .types = RW_ALL_ROOTS};
    review walk; /* too large to zero */
    begin_raising(state);
    walk.survey = &mark->survey;
    rw_batcher_start(&walk.batcher, &visitor, state->runtime);
    rw_iter_start(&walk.iter, &state->stack);
    rw_frame_batch_start(&walk.batch, &state->stack);
    atomic_size_t *reading = rw_pool_enter(&state->runtime->index.pool);
    while (!walk.survey->is_over && next_to_review(&walk))
        review_stop(&walk);
    rw_pool_leave(reading);
    if (walk.survey->is_over)
        rw_open_roots(&walk.iter, &walk.batcher.sink, NULL);
    rw_patches_roots(&state->stack, &walk.batcher.sink);
    walk.survey->is_dirty |= met_young(&walk) || walk.iter.status != RW_OK;
}

static bool survey_stands(const rw_stack_state *state)
{
    const rw_watermark *mark = &state->watermark;
    if (mark->has_unlogged || mark->young_slots.is_incomplete ||
        mark->patches_version != state->patches.version)
        return false;
    const rw_format format = state->runtime->format;
    bool is_young = false;
    for (const rw_log_chunk *chunk = mark->young_slots.newest; chunk && !is_young;
         chunk = chunk->older)
        for (uint32_t i = 0; i < chunk->count; i++)
            is_young |= rw_slot_load(&format, chunk->type, chunk->slots[i]) - mark->low <
                        mark->high - mark->low;
    return !is_young;
}

void rw_watermark_raise(rw_stack *stack)
{
    rw_stack_state *state = rw_state_of(stack);
    rw_watermark *mark = &state->watermark;
    if (mark->is_due) {
        if (!survey_stands(state))
            survey_again(state);
        move_barrier(stack, &mark->survey);
        mark->drop = mark->gap;
        mark->is_asleep = !mark->survey.is_dirty && rw_fiber_state_of(stack) != RW_FIBER_ACTIVE;
    }
    mark->is_due = mark->has_unlogged = false;
    rw_log_clear(&mark->young_slots, &state->runtime->logs);
}

static void lower(rw_stack *stack, uintptr_t target_sp)
{
    rw_stack_state *state = rw_state_of(stack);
    rw_watermark *mark = &state->watermark;
    mark->is_valid = rw_watermark_holds(mark);
    if (!mark->is_valid)
        return;
    rw_survey survey = {mark->drop, .lowers = true, .target_sp = target_sp, .open = mark->open};
    rw_frame_iter iter;
    rw_frame_batch batch;
    rw_iter_start(&iter, stack);
    rw_frame_batch_start(&batch, stack);
    atomic_size_t *reading = rw_pool_enter(&state->runtime->index.pool);
    while (!survey.is_over && rw_iter_next(&iter, &batch, NULL)) {
        rw_survey_meet(&survey, &iter, &batch.frames);
        batch.most = survey.frames <= survey.gap ? survey.gap + 1 - survey.frames : RW_MOST_FRAMES;
    }
    rw_pool_leave(reading);
    move_barrier(stack, &survey);
    if (rw_is_place(&survey.found) && mark->drop < LONGEST_DROP)
        mark->drop *= 2;
}

void rw_watermark_pass(rw_stack *stack, uintptr_t sp)
{
    if (rw_state_of(stack)->patches.watermark.sp <= sp)
        lower(stack, sp);
}

void rw_watermark_lower(rw_stack *stack, rw_interpreter_record *record)
{
    lower(stack, 0);
    if (!rw_state_of(stack)->watermark.is_valid)
        record->watermark = NULL;
}
