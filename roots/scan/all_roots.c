/* The scan of a whole runtime: its sets of roots, and then its stacks. */
#include "roots/scan/batch.h"
#include "roots/scan/handles.h"
#include "roots/scan/scan.h"
#include "roots/stack/state.h"

static rw_status scan_sets(rw_runtime *runtime, const struct rw_globals_list *list,
                           bool and_handles, const rw_visitor *visitor, rw_error *error)
{
    if (LIST_EMPTY(list) && !(and_handles && runtime->handle_blocks))
        return RW_OK;
    rw_batcher batcher;
    rw_batcher_start(&batcher, visitor, runtime);
    for (const rw_globals *set = LIST_FIRST(list); set; set = LIST_NEXT(set, link))
        batcher.sink.array(&batcher.sink, set->slots, set->count, set->type);
    if (and_handles)
        rw_handles_list(runtime, false, &batcher.sink);
    return rw_batcher_finish(&batcher, RW_OK, error);
}

rw_status rw_scan_globals(rw_runtime *runtime, const rw_visitor *visitor, rw_error *error)
{
    rw_status status = rw_visitor_check(visitor, error);
    if (status == RW_OK)
        status = rw_rounds_note_globals(&runtime->rounds, error);
    return status == RW_OK ? scan_sets(runtime, &runtime->globals, true, visitor, error) : status;
}

rw_status rw_scan_code(rw_runtime *runtime, const rw_visitor *visitor, rw_error *error)
{
    rw_status status = rw_visitor_check(visitor, error);
    return status == RW_OK ? scan_sets(runtime, &runtime->held_by_code, false, visitor, error)
                           : status;
}

rw_status rw_scan_weak(rw_runtime *runtime, const rw_visitor *visitor, rw_error *error)
{
    rw_status status = rw_visitor_check(visitor, error);
    if (status != RW_OK || !runtime->handle_blocks)
        return status;
    rw_batcher batcher;
    rw_batcher_start(&batcher, visitor, runtime);
    rw_handles_list(runtime, true, &batcher.sink);
    batcher.sink.drain(&batcher.sink, RW_REF);
    return RW_OK;
}

/* The stack after `state`, or the first, of all or of those that are awake. */
static rw_stack_state *next_stack(rw_runtime *runtime, const rw_stack_state *state, bool of_all)
{
    if (of_all)
        return state ? LIST_NEXT(state, link) : LIST_FIRST(&runtime->stacks);
    return state ? LIST_NEXT(state, awake_link) : LIST_FIRST(&runtime->awake);
}

rw_status rw_scan(rw_runtime *runtime, const rw_visitor *visitor, rw_error *error)
{
    rw_status status = rw_visitor_check(visitor, error);
    if (status != RW_OK)
        return status;
    rw_catch_up_with_fork(runtime);
    bool is_minor = visitor->high && visitor->watermark_gap;
    if (is_minor && (visitor->low != runtime->young_low || visitor->high != runtime->young_high)) {
        runtime->young_low = visitor->low;
        runtime->young_high = visitor->high;
        runtime->needs_roll_call = true;
    }
    bool of_all = !is_minor || runtime->needs_roll_call;
    /* Which stacks to scan is settled first: a visitor that traces at once may claim more, and
     * scans those itself. */
    for (rw_stack_state *state = NULL; (state = next_stack(runtime, state, of_all));) {
        if (is_minor || rw_stack_is_root(&state->stack))
            rw_stack_claim(&state->stack);
        state->is_due = state->claim.collection == runtime->collection;
    }
    status = scan_sets(runtime, &runtime->globals, true, visitor, error);
    if (status == RW_OK)
        status = scan_sets(runtime, &runtime->held_by_code, false, visitor, error);
    for (rw_stack_state *state = NULL;
         status == RW_OK && (state = next_stack(runtime, state, of_all));)
        if (state->is_due)
            status = rw_scan_checked(&state->stack, visitor, error);
    return status;
}

void rw_settle(rw_runtime *runtime)
{
    bool of_all = runtime->needs_roll_call;
    for (rw_stack_state *state = next_stack(runtime, NULL, of_all), *next; state; state = next) {
        next = next_stack(runtime, state, of_all);
        rw_settle_frames(&state->stack);
        const rw_watermark *mark = &state->watermark;
        rw_stack_list(state, !mark->is_clean || mark->low != runtime->young_low ||
                                 mark->high != runtime->young_high);
    }
    runtime->needs_roll_call = false;
    runtime->collection++;
    atomic_store_explicit(&runtime->rounds.now, runtime->rounds.now + 1, memory_order_relaxed);
}
