/* The dirty list, and what else the scan must be told between collections. */
#include "roots/scan/state.h"

void rw_stack_list(const rw_stack *stack, bool listed)
{
    rw_stack_scan *scan = rw_scan_of(stack);
    if (listed && !scan->is_listed)
        RW_LIST_ADD(rw_runtime_of(stack)->scan->dirty, scan, dirty_link);
    else if (!listed && scan->is_listed)
        RW_LIST_REMOVE(scan, dirty_link);
    scan->is_listed = listed;
}

void rw_stack_make_dirty(rw_stack *stack)
{
    if (!rw_scan_of(stack)->watermark.is_clean)
        return;
    rw_runtime_lock(rw_runtime_of(stack));
    rw_stack_list(stack, true);
    rw_scan_of(stack)->watermark.is_clean = false;
    rw_mutex_unlock(&rw_runtime_of(stack)->lock);
}

void rw_stack_touch(rw_stack *stack)
{
    rw_state_of(stack)->barriers.watermark_state = RW_WATERMARK_TOUCHED;
    rw_stack_make_dirty(stack);
}

bool rw_stack_may_run(const rw_stack *stack)
{
    rw_stack_scan *scan = rw_scan_of(stack);
    /* If the fiber has been scanned, its frames may now change before settling, which must then not
     * trust the scan's placement. */
    scan->watermark.has_unlogged = scan->watermark.is_to_raise;
    return scan->unsettled.count == 0;
}

void rw_stack_clear_logs(const rw_stack *stack)
{
    rw_log_pool *pool = &rw_runtime_of(stack)->scan->logs;
    rw_log_clear(&rw_scan_of(stack)->unsettled.pairs, pool);
    rw_log_clear(&rw_scan_of(stack)->watermark.young_slots, pool);
}
