/* The scan of one stack, and the settling that follows it. */
#include "roots/record.h"
#include "roots/runtime.h"
#include "roots/sprint.h"

typedef struct scanner {
    rw_stack_state *state;
    rw_scan_stats *stats;
    size_t derived_seen;
    bool uses_watermark, is_at_watermark;
    rw_chain chain;
    rw_batcher batcher;
} scanner;

static void add_root(void *context, const rw_frame_root *root)
{
    rw_batcher *batcher = context;
    if (root->type == RW_STACK_POINTER)
        return;
    batcher->in_registers += root->in_register;
    rw_batcher_add(batcher, root->type, root->slot);
}

/* An earlier scan has done the first `unsettled`, and their bases may have moved since. */
static void subtract_base(void *context, const rw_frame_root *derived)
{
    scanner *scan = context;
    if (scan->derived_seen++ < scan->state->unsettled)
        return;
    *derived->slot.word -= rw_slot_load(scan->batcher.format, derived->type, derived->base);
    scan->state->unsettled++;
}

static rw_status scan_run(scanner *scan, rw_exit_record *record, rw_error *error)
{
    const rw_index *index = &scan->state->runtime->index;
    rw_run run;
    rw_status status = rw_run_open(&run, &scan->state->stack, record, error);
    while (status == RW_OK) {
        scan->stats->frames_compiled += rw_sprint(&run, index, &scan->batcher);
        if (rw_run_is_over(&run))
            break;
        scan->is_at_watermark = scan->uses_watermark && run.sp == scan->state->patches.watermark.sp;
        if (scan->is_at_watermark || (status = rw_run_find(&run, index, error)) != RW_OK)
            break;
        scan->stats->frames_compiled++;
        rw_run_derived(&run, subtract_base, scan);
        rw_run_roots(&run, add_root, &scan->batcher);
        rw_run_step(&run);
    }
    return status;
}

static rw_status scan_interpreter(scanner *scan, const rw_interpreter_record *record,
                                  rw_error *error)
{
    rw_interpreter_frame frame;
    for (void *at = NULL; (at = record->describe(record, at, &frame));) {
        if (at == record->watermark && scan->uses_watermark) {
            scan->is_at_watermark = true;
            break;
        }
        rw_status status = rw_spans_check(&frame, error);
        if (status != RW_OK)
            return status;
        scan->stats->frames_interp++;
        for (uint32_t i = 0; i < frame.span_count; i++)
            rw_span_roots(&frame.spans[i], frame.position, add_root, &scan->batcher);
    }
    return RW_OK;
}

static rw_status scan_record(scanner *scan, rw_record *record, rw_error *error)
{
    switch (record->kind) {
    case RW_FRAME_RESOLVE:
        rw_argument_roots((rw_exit_record *)record, add_root, &scan->batcher);
        __attribute__((fallthrough));
    case RW_FRAME_POLL:
        scan->stats->frames_resolve++;
        return scan_run(scan, (rw_exit_record *)record, error);
    case RW_FRAME_EXIT:
        scan->stats->frames_transition++;
        return scan_run(scan, (rw_exit_record *)record, error);
    case RW_FRAME_INTERPRETER:
        return scan_interpreter(scan, (const rw_interpreter_record *)record, error);
    case RW_FRAME_SCOPE: {
        const rw_scope *scope = (const rw_scope *)record;
        rw_batcher_add_array(&scan->batcher, scope->slots, scope->count, scope->type);
        return RW_OK;
    }
    case RW_FRAME_CONSERVATIVE: {
        rw_span words = rw_conservative_span(&scan->chain);
        rw_batcher_add_copies(&scan->batcher, words.slots, words.count);
        return RW_OK;
    }
    case RW_FRAME_DEOPT:
        rw_deopt_roots((rw_deopt *)record, add_root, &scan->batcher);
        return RW_OK;
    default:
        scan->stats->frames_transition++;
        return RW_OK;
    }
}

static rw_status scan_records(scanner *scan, rw_error *error)
{
    rw_status status = RW_OK;
    while (status == RW_OK && !scan->is_at_watermark &&
           (status = rw_chain_next(&scan->chain, &scan->state->stack, error)) == RW_OK &&
           scan->chain.record)
        status = scan_record(scan, scan->chain.record, error);
    rw_record *open = scan->is_at_watermark ? scan->state->watermark.open : NULL;
    for (; open && status == RW_OK; open = *rw_open_link(open))
        status = scan_record(scan, open, error);
    if (status == RW_OK)
        rw_patches_roots(&scan->state->stack, add_root, &scan->batcher);
    return status;
}

rw_status rw_scan_frames(rw_stack *stack, rw_visitor *visitor, bool uses_watermark, bool *matched,
                         rw_error *error)
{
    scanner scan; /* too large to zero */
    scan.state = rw_state_of(stack);
    if (uses_watermark && scan.state->watermark.is_asleep)
        return RW_OK;
    scan.stats = &visitor->stats;
    scan.derived_seen = 0;
    scan.uses_watermark = uses_watermark && scan.state->watermark.is_valid;
    scan.is_at_watermark = false;
    scan.chain = (rw_chain){0};
    rw_runtime *runtime = scan.state->runtime;
    rw_batcher_start(&scan.batcher, visitor, runtime);
    if (scan.state->allows_objects) {
        scan.batcher.stack_low = scan.state->low;
        scan.batcher.stack_size = scan.state->high - scan.state->low;
    }

    atomic_size_t *reading = rw_pool_enter(&runtime->index.pool);
    rw_status status = scan_records(&scan, error);
    rw_pool_leave(reading);

    visitor->stats.fibers_scanned += scan.state->is_fiber;
    visitor->stats.roots_derived += scan.derived_seen;
    status = rw_batcher_finish(&scan.batcher, status, error);
    *matched |= scan.batcher.has_matched;
    return status;
}

rw_status rw_scan_stack(rw_stack *stack, rw_visitor *visitor, rw_error *error)
{
    rw_status status = rw_stack_check_stopped(stack, error);
    if (status != RW_OK)
        return status;
    rw_watermark *mark = &rw_state_of(stack)->watermark;
    rw_watermark_consult(stack, visitor);
    status = rw_scan_frames(stack, visitor, true, &mark->found_young, error);
    mark->is_due = status == RW_OK && mark->gap && !mark->is_asleep;
    return status;
}

static void add_base(void *context, const rw_frame_root *derived)
{
    rw_stack_state *state = context;
    *derived->slot.word += rw_slot_load(&state->runtime->format, derived->type, derived->base);
    state->unsettled--;
}

static void settle_run(rw_stack_state *state, rw_exit_record *record)
{
    const rw_index *index = &state->runtime->index;
    rw_run run;
    if (rw_run_open(&run, &state->stack, record, NULL) != RW_OK)
        return;
    while (state->unsettled) {
        rw_sprint(&run, index, NULL);
        if (rw_run_is_over(&run) || rw_run_find(&run, index, NULL) != RW_OK)
            return;
        rw_run_derived(&run, add_base, state);
        rw_run_step(&run);
    }
}

/* Walks again, since a list of the derived pointers would need memory. It stops at the last of
 * them, so it never comes to a frame at which the scan failed. */
static void settle_derived(rw_stack_state *state)
{
    atomic_size_t *reading = rw_pool_enter(&state->runtime->index.pool);
    for (rw_record *record = state->stack.top; record && state->unsettled; record = record->older)
        if (rw_is_exit(record->kind))
            settle_run(state, (rw_exit_record *)record);
    rw_pool_leave(reading);
}

void rw_settle_stack(rw_stack *stack)
{
    if (rw_state_of(stack)->unsettled)
        settle_derived(rw_state_of(stack));
    rw_watermark_raise(stack);
}
