/* Getting the heap to oneself. */
#include "gc/heap.h"

#include <rootwalk/conservative.h>
#include <rootwalk/thread.h>

typedef struct stop {
    rw_heap *heap;
    rw_stopped_work *work;
    void *context;
    rw_error *error;
    rw_status status;
} stop;

rw_status rw_check_not_collecting(const rw_heap *heap, rw_error *error)
{
    if (!heap->collecting)
        return RW_OK;
    return rw_fail(error, RW_ERR_USAGE,
                   "a collection is under way; its callbacks must not allocate or collect");
}

/* The lock comes second: a thread that waited for it would never reach a safepoint. */
static void stop_and_work(void *context)
{
    stop *call = context;
    rw_heap *heap = call->heap;
    call->status = rw_world_stop(heap->runtime, heap->options.stop_timeout_ms, call->error);
    if (call->status != RW_OK)
        return;
    rw_heap_lock(heap);
    call->status = call->work(heap, call->context, call->error);
    rw_heap_unlock(heap);
    rw_world_resume(heap->runtime);
}

rw_status rw_with_world_stopped(rw_heap *heap, rw_stopped_work *work, void *context,
                                rw_error *error)
{
    rw_heap_lock(heap);
    stop call = {heap, work, context, error, rw_check_not_collecting(heap, error)};
    rw_heap_unlock(heap);
    if (call.status == RW_OK)
        rw_call_precise(rw_running_stack, stop_and_work, &call);
    return call.status;
}
