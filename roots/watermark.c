#include "roots/record.h"
#include "roots/runtime.h"
#include "roots/sprint.h"

/* Each lowering since the last collection goes twice as far, so a long way back costs few. */
enum { LONGEST_DROP = 256 };

/* A frame that the watermark can be at, if either `into` or `record` is set. */
typedef struct place {
    rw_return into;
    rw_interpreter_record *record;
    void *frame;
} place;

/* A walk from the top, for the first place that has `gap` frames above it and only clean ones from
 * there down. Raising ends at the old watermark, and lowering begins there. */
typedef struct survey {
    rw_stack_state *state;
    rw_watermark *mark;
    bool lowers;
    uintptr_t target_sp; /* to lower: frames count once the walk has passed this one */
    uint64_t frames, gap;
    place old, found;
    bool is_over, is_clean;
    rw_record *open, **last_link; /* the open records below `found` */
} survey;

static bool is_place(const place *at)
{
    return at->into.slot || at->record;
}

static void hold_below(survey *walk)
{
    walk->found = (place){0};
    walk->is_clean = false;
}

static void check_root(void *context, const rw_frame_root *root)
{
    survey *walk = context;
    if (root->base.word || root->type == RW_STACK_POINTER)
        return;
    uintptr_t low = walk->mark->low ? walk->mark->low : 1;
    if (rw_refers_to(&walk->state->runtime->format, root->type, root->slot, low,
                     walk->mark->high - low))
        hold_below(walk);
}

static bool checks_roots(const survey *walk)
{
    return !walk->lowers && walk->mark->found_young;
}

/* Comes to a frame, before its roots are checked. */
static void meet(survey *walk, const place *here, bool is_old, bool is_usable)
{
    if (is_old) {
        walk->old = *here;
        walk->is_over = !walk->lowers && walk->mark->is_valid;
    }
    if (walk->target_sp && here->into.sp == walk->target_sp) {
        walk->target_sp = 0;
        walk->is_over = !is_place(&walk->old);
    }
    if (walk->is_over || walk->target_sp || (walk->lowers && !is_place(&walk->old)))
        return;
    if (walk->frames++ < walk->gap || !is_usable || is_place(&walk->found))
        return;
    walk->found = *here;
    walk->is_over = walk->lowers;
    if (!walk->lowers) {
        walk->open = NULL;
        walk->last_link = &walk->open;
    }
}

/* How many common frames can be passed without meeting each. */
static uint64_t frames_to_pass(const survey *walk)
{
    if (checks_roots(walk) || walk->target_sp || (walk->lowers && !is_place(&walk->old)))
        return 0;
    if (is_place(&walk->found))
        return UINT64_MAX;
    return walk->frames < walk->gap ? walk->gap - walk->frames : 0;
}

/* Whether the barrier can be put before the run's current frame, which has no patch. */
static bool takes_barrier(const rw_stack_state *state, const rw_run *run,
                          const rw_exit_record *record)
{
    return !state->patches.are_lifted && (run->sp != record->sp || !rw_is_signal_record(record)) &&
           (!state->is_fiber || run->sp - state->low >= RW_BARRIER_ROOM);
}

static rw_status survey_run(survey *walk, rw_exit_record *record)
{
    const rw_stack *stack = &walk->state->stack;
    const rw_runtime *runtime = walk->state->runtime;
    rw_sprinter sprinter = {&runtime->index, .is_wide = runtime->is_wide};
    rw_run run;
    rw_status status = rw_run_open(&run, stack, record, NULL);
    for (; status == RW_OK; rw_run_step(&run)) {
        walk->frames += rw_sprint(&run, &sprinter, frames_to_pass(walk));
        if (rw_run_is_over(&run) || (status = rw_run_find(&run, &runtime->index, NULL)) != RW_OK)
            break;
        const rw_patch *patch = rw_patch_find(stack, run.sp);
        bool is_old = patch == &walk->state->patches.watermark;
        meet(walk, &(place){.into = {run.sp, run.return_slot, run.slot_key}}, is_old,
             is_old || (!patch && takes_barrier(walk->state, &run, record)));
        if (walk->is_over)
            break;
        if (rw_site_shape(run.site)->flags & RW_SHAPE_SHARES_SLOTS)
            hold_below(walk);
        if (checks_roots(walk))
            rw_run_roots(&run, check_root, walk);
    }
    return status;
}

/* No barrier stands before a run's newest frame. */
static rw_status survey_interpreter(survey *walk, rw_interpreter_record *record)
{
    rw_interpreter_frame frame;
    for (void *newer = NULL, *at; (at = record->describe(record, newer, &frame)); newer = at) {
        if (record->has_barrier)
            meet(walk, &(place){.record = record, .frame = at}, at == record->watermark, newer);
        if (walk->is_over)
            return RW_OK;
        if (checks_roots(walk) && rw_spans_check(&frame, NULL) != RW_OK)
            return RW_ERR_STACK;
        for (uint32_t i = 0; checks_roots(walk) && i < frame.span_count; i++)
            rw_span_roots(&frame.spans[i], frame.position, check_root, walk);
    }
    record->watermark = NULL;
    return RW_OK;
}

static rw_status check_open_record(survey *walk, rw_record *record)
{
    if (record->kind == RW_FRAME_INTERPRETER)
        return survey_interpreter(walk, (rw_interpreter_record *)record);
    rw_span span = rw_scope_span((const rw_scope *)record);
    rw_span_roots(&span, 0, check_root, walk);
    return RW_OK;
}

/* Its roots do not hold the watermark down. They matter only to whether the stack can sleep. */
static rw_status survey_open_record(survey *walk, rw_record *record, rw_record **link)
{
    if (walk->lowers) {
        walk->open = walk->open == record ? *link : walk->open;
        return RW_OK;
    }
    *walk->last_link = record;
    walk->last_link = link;
    place found = walk->found;
    rw_status status = checks_roots(walk) ? check_open_record(walk, record) : RW_OK;
    walk->found = found;
    return status;
}

static rw_status survey_record(survey *walk, rw_record *record)
{
    rw_record **link = rw_open_link(record);
    if (link)
        return survey_open_record(walk, record, link);
    if (record->kind == RW_FRAME_INTERPRETER)
        return survey_interpreter(walk, (rw_interpreter_record *)record);
    if (record->kind == RW_FRAME_CONSERVATIVE)
        hold_below(walk);
    if (record->kind == RW_FRAME_DEOPT && checks_roots(walk))
        rw_deopt_roots((rw_deopt *)record, check_root, walk);
    if (record->kind == RW_FRAME_RESOLVE && checks_roots(walk))
        rw_argument_roots((rw_exit_record *)record, check_root, walk);
    return rw_is_exit(record->kind) ? survey_run(walk, (rw_exit_record *)record) : RW_OK;
}

/* Takes the barrier from `old`, and puts it at `found`. */
static void move_barrier(const survey *walk)
{
    const rw_stack *stack = &walk->state->stack;
    if (walk->old.into.slot)
        rw_watermark_unpatch(stack, walk->old.into);
    if (walk->old.record)
        walk->old.record->watermark = NULL;
    if (walk->found.into.slot)
        rw_watermark_patch(stack, walk->found.into);
    if (walk->found.record)
        walk->found.record->watermark = walk->found.frame;
    walk->mark->open = walk->open;
    walk->mark->is_valid = is_place(&walk->found);
}

static void take_survey(survey *walk)
{
    atomic_size_t *reading = rw_pool_enter(&walk->state->runtime->index.pool);
    rw_status status = RW_OK;
    for (rw_record *record = walk->state->stack.top; record && status == RW_OK && !walk->is_over;
         record = record->older)
        status = survey_record(walk, record);
    if (status != RW_OK)
        hold_below(walk);
    if (!walk->lowers)
        *walk->last_link = walk->is_over ? walk->mark->open : NULL;
    if (is_place(&walk->found) || !walk->is_over)
        move_barrier(walk);
    rw_pool_leave(reading);
}

void rw_watermark_consult(rw_stack *stack, const rw_visitor *visitor)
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
}

static void ignore_batch(void *context, const rw_batch *batch)
{
    (void)context;
    (void)batch;
}

/* Often no survivor stays young, and a scan finds that out faster than a survey. */
void rw_watermark_review(rw_stack *stack)
{
    rw_watermark *mark = &rw_state_of(stack)->watermark;
    if (!mark->is_due || !mark->found_young)
        return;
    rw_visitor visitor = {ignore_batch, .low = mark->low, .high = mark->high,
                          .types = RW_ALL_ROOTS};
    mark->found_young = false;
    mark->is_due = rw_scan_frames(stack, &visitor, true, &mark->found_young, NULL) == RW_OK;
}

void rw_watermark_raise(rw_stack *stack)
{
    rw_stack_state *state = rw_state_of(stack);
    rw_watermark *mark = &state->watermark;
    if (mark->is_due) {
        survey walk = {state, mark, .gap = mark->drop = mark->gap, .is_clean = true};
        walk.last_link = &walk.open;
        rw_record *open = mark->is_valid ? mark->open : NULL;
        take_survey(&walk);
        for (; open && checks_roots(&walk); open = *rw_open_link(open)) {
            walk.is_over = false;
            check_open_record(&walk, open);
        }
        if (checks_roots(&walk))
            rw_patches_roots(stack, check_root, &walk);
        mark->is_asleep = walk.is_clean && rw_fiber_state_of(stack) != RW_FIBER_ACTIVE;
    }
    mark->is_due = mark->found_young = false;
}

static void lower(rw_stack *stack, uintptr_t target_sp)
{
    rw_stack_state *state = rw_state_of(stack);
    rw_watermark *mark = &state->watermark;
    mark->is_valid = rw_watermark_holds(mark);
    if (!mark->is_valid)
        return;
    survey walk = {state, mark, true, target_sp, .gap = mark->drop, .open = mark->open};
    take_survey(&walk);
    if (is_place(&walk.found) && mark->drop < LONGEST_DROP)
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
