/* Getting the heap to oneself. */
#include "gc/heap.h"

#include <rootwalk/conservative.h>
#include <sched.h>

typedef struct stop {
    rw_heap *heap;
    rw_stopped_work *work;
    void *context;
    rw_error *error;
    rw_status status;
} stop;

rw_status rw_check_not_collecting(const rw_heap *heap, rw_error *error)
{
    if (heap->is_torn)
        return rw_fail(error, RW_ERR_USAGE,
                       "this process was forked while another thread was changing the heap, which "
                       "is now unsafe to use; fork with rw_heap_fork");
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
    if (call.status != RW_OK)
        return call.status;
    /* A callback that writes a file must not be cancelled with the world stopped. */
    int could_cancel;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &could_cancel);
    rw_call_precise(rw_running_stack, stop_and_work, &call);
    pthread_setcancelstate(could_cancel, &could_cancel);
    return call.status;
}

static void renew_lock(rw_heap *heap)
{
    heap->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

/* A thread may have been lost between a store and its barrier, so the next collection is full. */
static void mend_after_fork(rw_heap *heap)
{
    if (pthread_mutex_trylock(&heap->lock) == 0)
        rw_heap_unlock(heap);
    else
        heap->is_torn = true;
    renew_lock(heap);
    heap->remembered.incomplete |= heap->buffers && heap->buffers->next;
}

/* The child of a fork may have several threads by now. The first to come mends the heap. */
__attribute__((noinline)) static void notice_fork(rw_heap *heap, uint64_t now)
{
    for (uint64_t seen; (seen = heap->forks) != now; sched_yield()) {
        if (seen != now - 1 && atomic_compare_exchange_strong(&heap->forks, &seen, now - 1)) {
            mend_after_fork(heap);
            heap->forks = now;
        }
    }
}

void rw_heap_lock(const rw_heap *heap)
{
    uint64_t now = 2 * rw_runtime_forks(heap->runtime);
    if (heap->forks != now)
        notice_fork((rw_heap *)heap, now);
    pthread_mutex_lock((pthread_mutex_t *)&heap->lock);
}

/* A recursive lock knows its holder by a number that the child's thread does not have. */
static rw_status fork_stopped(rw_heap *heap, void *context, rw_error *error)
{
    pid_t *child = context;
    rw_status status = rw_fork(heap->runtime, RW_NO_TIMEOUT, child, error);
    if (status == RW_OK && *child == 0) {
        renew_lock(heap);
        heap->forks = 2 * rw_runtime_forks(heap->runtime);
        rw_heap_lock(heap);
    }
    return status;
}

rw_status rw_heap_fork(rw_heap *heap, pid_t *child, rw_error *error)
{
    return rw_with_world_stopped(heap, fork_stopped, child, error);
}
