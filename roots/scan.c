/* The scan of one stack. roots/settle.c undoes what it does to derived pointers. */
#include "roots/record.h"
#include "roots/runtime.h"
#include "roots/sprint.h"
#include "stackmaps/liveness.h"

typedef struct scanner {
    rw_stack_state *state;
    rw_scan_stats *stats;
    rw_sprinter sprinter;
    size_t done_from, done_to; /* the derived pointers that an earlier scan has subtracted from */
    bool uses_watermark, is_at_watermark;
    rw_chain chain;
    rw_batcher batcher;
} scanner;

/* One whose base is not in the range stays right. So until there is one that may not, they are
 * passed over, and there may be nothing to settle. */
static void subtract_base(void *context, const rw_frame_root *derived)
{
    scanner *scan = context;
    const rw_batcher *batcher = &scan->batcher;
    size_t number = scan->sprinter.derived_seen++;
    if (scan->sprinter.may_skip_derived &&
        !rw_refers_to(batcher->format, derived->type, derived->base, batcher->low, batcher->size))
        return;
    scan->sprinter.may_skip_derived = false;
    if (number >= scan->done_from && number < scan->done_to)
        return;
    *derived->slot.word -= rw_slot_load(batcher->format, derived->type, derived->base);
    if (scan->state->unsettled++ == 0 || number < scan->state->passed_over)
        scan->state->passed_over = number;
}

static rw_status scan_run(scanner *scan, rw_exit_record *record, rw_error *error)
{
    rw_run run;
    rw_status status = rw_run_open(&run, &scan->state->stack, record, error);
    while (status == RW_OK) {
        scan->stats->frames_compiled += rw_sprint(&run, &scan->sprinter, UINT64_MAX);
        if (rw_run_is_over(&run))
            break;
        scan->is_at_watermark = scan->uses_watermark && run.sp == scan->state->patches.watermark.sp;
        if (scan->is_at_watermark ||
            (status = rw_run_find(&run, scan->sprinter.index, error)) != RW_OK)
            break;
        scan->stats->frames_compiled++;
        rw_run_derived(&run, subtract_base, scan);
        rw_run_roots(&run, rw_batcher_add_root, &scan->batcher);
        rw_run_step(&run);
    }
    return status;
}

/* The commonest frame is one row of words, with only plain roots by its liveness. */
static bool add_common_frame(rw_batcher *batcher, const rw_interpreter_frame *frame)
{
    const rw_span *span = frame->spans;
    if (frame->span_count != 1 || !span->liveness || (span->stride & ~(int32_t)sizeof(rw_word)))
        return false;
    const rw_live_slots *live = rw_liveness_row(span->liveness, frame->position);
    if (!live || live->bitmaps[RW_TAGGED] || live->bitmaps[RW_NARROW] || live->word_count > 1)
        return false;
    static const uint64_t none;
    uint64_t bitmap = *(live->bitmaps[RW_REF] ? live->bitmaps[RW_REF] : &none);
    batcher->seen += (uint64_t)__builtin_popcountll(bitmap);
    uintptr_t address = (uintptr_t)span->slots;
    do {
        rw_batcher_add_window(batcher, (rw_placed_window){address, (uint16_t)bitmap});
        address += RW_WINDOW_SIZE;
    } while (bitmap >>= RW_WINDOW_SLOTS);
    return true;
}

static rw_status scan_interpreter(scanner *scan, const rw_interpreter_record *record,
                                  rw_error *error)
{
    rw_interpreter_frame frame;
    frame.span_count = RW_SPANS_UNSET;
    for (void *at = NULL; (at = record->describe(record, at, &frame));) {
        if (at == record->watermark && scan->uses_watermark) {
            scan->is_at_watermark = true;
            break;
        }
        if (!add_common_frame(&scan->batcher, &frame)) {
            rw_status status = rw_spans_check(&frame, error);
            if (status != RW_OK)
                return status;
            for (uint32_t i = 0; i < frame.span_count; i++)
                rw_span_roots(&frame.spans[i], frame.position, rw_batcher_add_root, &scan->batcher);
        }
        scan->stats->frames_interpreted++;
    }
    return RW_OK;
}

static rw_status scan_record(scanner *scan, rw_record *record, rw_error *error)
{
    switch (record->kind) {
    case RW_FRAME_RESOLVE:
        rw_argument_roots((rw_exit_record *)record, rw_batcher_add_root, &scan->batcher);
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
        rw_deopt_roots((rw_deopt *)record, rw_batcher_add_root, &scan->batcher);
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
        rw_patches_roots(&scan->state->stack, rw_batcher_add_root, &scan->batcher);
    return status;
}

rw_status rw_scan_frames(rw_stack *stack, const rw_visitor *visitor, bool uses_watermark,
                         bool *matched, rw_error *error)
{
    scanner scan; /* too large to zero */
    scan.state = rw_state_of(stack);
    if (uses_watermark && scan.state->watermark.is_asleep)
        return RW_OK;
    scan.state->is_scanned = true;
    scan.done_from = scan.state->passed_over;
    scan.done_to = scan.done_from + scan.state->unsettled;
    scan.uses_watermark = uses_watermark && rw_watermark_holds(&scan.state->watermark);
    scan.is_at_watermark = false;
    scan.chain = (rw_chain){0};
    rw_runtime *runtime = scan.state->runtime;
    rw_batcher_start(&scan.batcher, visitor, runtime);
    scan.stats = scan.batcher.stats;
    scan.sprinter =
        (rw_sprinter){&runtime->index, runtime->is_wide,
                      &scan.batcher,   subtract_base,
                      &scan,           .may_skip_derived = visitor->high && !scan.state->unsettled};
    if (scan.state->allows_objects) {
        scan.batcher.stack_low = scan.state->low;
        scan.batcher.stack_size = scan.state->high - scan.state->low;
    }

    atomic_size_t *reading = rw_pool_enter(&runtime->index.pool);
    rw_status status = scan_records(&scan, error);
    rw_pool_leave(reading);

    scan.stats->fibers_scanned += scan.state->is_fiber;
    scan.stats->roots_derived += scan.sprinter.derived_seen;
    status = rw_batcher_finish(&scan.batcher, status, error);
    *matched |= scan.batcher.has_matched;
    return status;
}

rw_status rw_scan_checked(rw_stack *stack, const rw_visitor *visitor, rw_error *error)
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

rw_status rw_scan_stack(rw_stack *stack, const rw_visitor *visitor, rw_error *error)
{
    rw_status status = rw_visitor_check(visitor, error);
    return status == RW_OK ? rw_scan_checked(stack, visitor, error) : status;
}
