/* The scan of a whole runtime: its sets of roots, and then its stacks. */
#include "roots/handle.h"
#include "roots/runtime.h"

static void add_sets(rw_batcher *batcher, const struct rw_globals_list *list)
{
    for (const rw_globals *set = LIST_FIRST(list); set; set = LIST_NEXT(set, link))
        rw_batcher_add_array(batcher, set->slots, set->count, set->type);
}

rw_status rw_scan_globals(rw_runtime *runtime, rw_visitor *visitor, rw_error *error)
{
    rw_batcher batcher;
    rw_batcher_start(&batcher, visitor, runtime);
    add_sets(&batcher, &runtime->globals);
    rw_handles_list(runtime, false, &batcher);
    return rw_batcher_finish(&batcher, RW_OK, error);
}

rw_status rw_scan_code(rw_runtime *runtime, rw_visitor *visitor, rw_error *error)
{
    rw_batcher batcher;
    rw_batcher_start(&batcher, visitor, runtime);
    add_sets(&batcher, &runtime->held_by_code);
    return rw_batcher_finish(&batcher, RW_OK, error);
}

void rw_scan_weak(rw_runtime *runtime, rw_visitor *visitor)
{
    rw_batcher batcher;
    rw_batcher_start(&batcher, visitor, runtime);
    rw_handles_list(runtime, true, &batcher);
    rw_batcher_flush(&batcher, RW_REF);
}

rw_status rw_scan(rw_runtime *runtime, rw_visitor *visitor, rw_error *error)
{
    /* Which stacks to scan is settled first: a visitor that traces at once may claim more, and
     * scans those itself. */
    for (rw_stack *stack = NULL; (stack = rw_stack_next(runtime, stack));) {
        rw_stack_state *state = rw_state_of(stack);
        if (rw_stack_is_root(stack))
            rw_stack_claim(stack);
        state->is_due = state->claimed_in == runtime->collection;
    }
    rw_status status = rw_scan_globals(runtime, visitor, error);
    if (status == RW_OK)
        status = rw_scan_code(runtime, visitor, error);
    for (rw_stack *stack = NULL; status == RW_OK && (stack = rw_stack_next(runtime, stack));)
        if (rw_state_of(stack)->is_due)
            status = rw_scan_stack(stack, visitor, error);
    return status;
}

void rw_settle(rw_runtime *runtime)
{
    for (rw_stack *stack = NULL; (stack = rw_stack_next(runtime, stack));)
        rw_settle_stack(stack);
    runtime->collection++;
}
