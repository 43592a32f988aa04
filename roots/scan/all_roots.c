/* Scans and settles a whole runtime: its arrays of roots and its handles, and then its stacks. */
#include "roots/scan/batch.h"
#include "roots/scan/globals.h"
#include "roots/scan/handles.h"
#include "roots/scan/scan.h"
#include "roots/scan/state.h"

static rw_status scan_arrays(rw_runtime *runtime, const rw_globals *list, bool and_handles,
                             const rw_visitor *visitor, rw_error *error)
{
    if (!list && !(and_handles && runtime->scan->handle_blocks))
        return RW_OK;
    rw_batcher batcher;
    rw_batcher_start(&batcher, visitor, runtime);
    for (const rw_globals *array = list; array; array = array->link.next)
        batcher.sink.array(&batcher.sink, array->slots, array->count, array->type);
    if (and_handles)
        rw_handles_list(runtime, false, &batcher.sink);
    return rw_batcher_finish(&batcher, RW_OK, error);
}

rw_status rw_scan_globals(rw_runtime *runtime, const rw_visitor *visitor, rw_error *error)
{
    rw_status status = rw_visitor_check(visitor, error);
    if (status == RW_OK)
        status = rw_rounds_note_globals(&runtime->scan->rounds, error);
    return status == RW_OK ? scan_arrays(runtime, runtime->scan->globals, true, visitor, error)
                           : status;
}

rw_status rw_scan_code(rw_runtime *runtime, const rw_visitor *visitor, rw_error *error)
{
    rw_status status = rw_visitor_check(visitor, error);
    return status == RW_OK
               ? scan_arrays(runtime, runtime->scan->held_by_code, false, visitor, error)
               : status;
}

rw_status rw_scan_weak(rw_runtime *runtime, const rw_visitor *visitor, rw_error *error)
{
    rw_status status = rw_visitor_check(visitor, error);
    if (status != RW_OK || !runtime->scan->handle_blocks)
        return status;
    rw_batcher batcher;
    rw_batcher_start(&batcher, visitor, runtime);
    rw_handles_list(runtime, true, &batcher.sink);
    batcher.sink.drain(&batcher.sink, RW_REF);
    return RW_OK;
}

/* The stack after `at`, or the first if `at` is NULL. It goes over all stacks if `of_all` is set,
 * and otherwise over the dirty list. */
static rw_stack_scan *next_stack(const rw_runtime *runtime, const rw_stack_scan *at, bool of_all)
{
    if (!of_all)
        return at ? at->dirty_link.next : runtime->scan->dirty;
    const rw_stack_state *next = at ? rw_state_of(at->stack)->link.next : runtime->stacks;
    return next ? next->scan : NULL;
}

rw_status rw_scan(rw_runtime *runtime, const rw_visitor *visitor, rw_error *error)
{
    RW_TRY(rw_visitor_check(visitor, error));
    runtime->catch_up_with_fork(runtime);
    rw_runtime_scan *all = runtime->scan;
    bool is_minor = visitor->high && visitor->watermark_gap;
    if (is_minor && (visitor->low != all->young_low || visitor->high != all->young_high)) {
        all->young_low = visitor->low;
        all->young_high = visitor->high;
        all->dirty_is_stale = true;
    }
    bool of_all = !is_minor || all->dirty_is_stale;
    /* The stacks to scan are chosen before any root is visited. A visitor that traces at once may
     * claim more stacks, and then scans those itself. */
    for (rw_stack_scan *at = NULL; (at = next_stack(runtime, at, of_all));) {
        if (is_minor || rw_stack_is_root(at->stack))
            rw_stack_claim(at->stack);
        at->is_due = at->claim.collection == all->collection;
    }
    rw_status status = scan_arrays(runtime, all->globals, true, visitor, error);
    if (status == RW_OK)
        status = scan_arrays(runtime, all->held_by_code, false, visitor, error);
    for (rw_stack_scan *at = NULL; status == RW_OK && (at = next_stack(runtime, at, of_all));)
        if (at->is_due)
            status = rw_scan_checked(at->stack, visitor, error);
    return status;
}

void rw_settle(rw_runtime *runtime)
{
    rw_runtime_scan *all = runtime->scan;
    bool of_all = all->dirty_is_stale;
    for (rw_stack_scan *at = NULL; (at = next_stack(runtime, at, of_all));) {
        rw_settle_frames(at->stack);
        const rw_watermark *watermark = &at->watermark;
        rw_stack_list(at->stack, !watermark->is_clean || watermark->low != all->young_low ||
                                     watermark->high != all->young_high);
    }
    all->dirty_is_stale = false;
    all->collection++;
    atomic_store_explicit(&all->rounds.now, all->rounds.now + 1, memory_order_relaxed);
}
