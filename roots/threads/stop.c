/* Stopping threads.
 *
 * A thread coming back from native code clears `is_native` and then reads `request`. A stopper sets
 * `request` and then reads `is_native`. One of them must see the other's write, which takes a fence
 * on both sides; the stopper's membarrier supplies both. All else happens under the world's lock.
 */
#include "roots/scan/state.h"
#include "roots/threads/fork.h"
#include "roots/threads/wait.h"

#include <errno.h>

typedef struct stop {
    rw_waiter waiter;
    const rw_thread *only; /* NULL for the whole world */
    uint32_t timeout_ms;
} stop;

static bool is_wanted(const stop *wanted, const rw_thread_state *at)
{
    return !wanted->only || at->thread == wanted->only;
}

/* Fails for one wanted thread that has ended, and forgets them all. */
static rw_status report_ended(const stop *wanted)
{
    rw_status status = RW_OK;
    for (rw_thread_state *at = wanted->waiter.world->threads, *next; at; at = next) {
        next = at->next;
        if (rw_has_ended(&at->runner) && is_wanted(wanted, at)) {
            status = rw_fail_ended(&at->runner, wanted->waiter.error);
            rw_thread_remove(at);
        }
    }
    return status;
}

static rw_thread_state *first_to_await(const stop *wanted)
{
    for (rw_thread_state *at = wanted->waiter.world->threads; at; at = at->next) {
        if (!is_wanted(wanted, at) || rw_is_held(&at->runner))
            continue;
        if (rw_has_ended(&at->runner) || !rw_is_native(at))
            return at;
        rw_announce_acquire(&at->thread->is_native);
        atomic_store_explicit(&at->runner.status, RW_THREAD_HELD, memory_order_release);
    }
    return NULL;
}

static rw_status await_arrivals(stop *wanted)
{
    const int64_t millisecond = 1000000, start = rw_os_now();
    for (const rw_thread_state *late; (late = first_to_await(wanted));
         rw_await_arrival(&wanted->waiter)) {
        if (rw_has_ended(&late->runner))
            return report_ended(wanted);
        if (wanted->timeout_ms && rw_os_now() - start >= wanted->timeout_ms * millisecond)
            return rw_fail(wanted->waiter.error, RW_ERR_TIMEOUT,
                           "thread %s did not reach a safepoint in %u ms; poll in every loop, and "
                           "block only as native code",
                           late->name, wanted->timeout_ms);
    }
    return RW_OK;
}

static rw_status gather(stop *wanted)
{
    rw_thread_state *self = wanted->waiter.self;
    rw_error *error = wanted->waiter.error;
    size_t others = 0;
    for (rw_thread_state *at = wanted->waiter.world->threads; at; at = at->next) {
        if (at == self) {
            atomic_store_explicit(&at->runner.status, RW_THREAD_HELD, memory_order_release);
        } else if (is_wanted(wanted, at)) {
            if (!rw_has_ended(&at->runner))
                __atomic_fetch_or(&at->thread->request, RW_STOP_REQUESTED, __ATOMIC_RELAXED);
            others++;
        }
    }
    if (others && !rw_os_barrier())
        return rw_fail(error, RW_ERR_SYSTEM, "membarrier(2) failed with errno %d", errno);
    if (others)
        return await_arrivals(wanted);
    if (wanted->only && !(self && wanted->only == self->thread))
        return rw_fail(error, RW_ERR_USAGE, "the thread to stop is not attached");
    return RW_OK;
}

static rw_status check_may_stop(const rw_waiter *waiter)
{
    if (rw_is_stopper(waiter->world))
        return rw_fail(waiter->error, RW_ERR_USAGE,
                       "this thread has a stop under way; call rw_world_resume first");
    if (waiter->runtime->is_torn)
        return rw_fail(
            waiter->error, RW_ERR_USAGE,
            "this process was forked while another thread was collecting or changing the "
            "runtime, which is now unsafe to use; fork with rw_fork or rw_heap_fork");
    return RW_OK;
}

static void take_turn_and_stop(rw_waiter *waiter)
{
    stop *wanted = (stop *)waiter;
    rw_world *world = waiter->world;
    if ((waiter->status = check_may_stop(waiter)) != RW_OK)
        return;
    for (uint64_t turn = world->stops_wanted++; turn != world->stops_ended || world->waking;)
        rw_wait_as_native(waiter, &world->drained);
    world->stop = RW_GATHERING;
    world->stoppers_process = world->process;
    RW_LIST_ADD(rw_this_thread()->stops, world, own_link);
    if ((waiter->status = gather(wanted)) == RW_OK)
        world->stop = wanted->only ? RW_HOLDS_ONE : RW_HOLDS_ALL;
    else
        rw_world_end_stop(world);
}

static void give_up(rw_waiter *waiter)
{
    rw_world_end_stop(waiter->world);
}

static rw_status stop_threads(rw_runtime *runtime, const rw_thread *only, uint32_t timeout_ms,
                              rw_error *error)
{
    stop wanted = {{runtime, take_turn_and_stop, give_up, .error = error}, only, timeout_ms};
    return rw_waiter_run(&wanted.waiter);
}

rw_status rw_world_stop(rw_runtime *runtime, uint32_t timeout_ms, rw_error *error)
{
    return stop_threads(runtime, NULL, timeout_ms, error);
}

rw_status rw_thread_stop(rw_runtime *runtime, const rw_thread *thread, uint32_t timeout_ms,
                         rw_error *error)
{
    if (!thread)
        return rw_fail(error, RW_ERR_USAGE, "the thread to stop is NULL");
    return stop_threads(runtime, thread, timeout_ms, error);
}

void rw_world_resume(rw_runtime *runtime)
{
    rw_world_lock(runtime);
    if (rw_is_stopper(runtime->world)) {
        rw_rounds_end_if_settled(&runtime->scan->rounds);
        rw_world_end_stop(runtime->world);
    }
    rw_mutex_unlock(&runtime->world->lock);
    rw_log_pool_grow(&runtime->scan->logs, &runtime->allocator);
}

rw_status rw_fork(rw_runtime *runtime, uint32_t timeout_ms, pid_t *child, rw_error *error)
{
    bool has_stopped = rw_is_stopper(runtime->world) && runtime->world->stop == RW_HOLDS_ALL;
    rw_status status = has_stopped ? RW_OK : rw_world_stop(runtime, timeout_ms, error);
    if (status != RW_OK)
        return status;
    rw_runtime_lock(runtime);
    pid_t forked = (pid_t)rw_os_fork();
    if (forked < 0)
        status = rw_fail(error, RW_ERR_SYSTEM, "fork(2) failed with errno %d", errno);
    else
        *child = forked;
    rw_mutex_unlock(&runtime->lock);
    rw_catch_up_with_fork(runtime);
    if (!has_stopped)
        rw_world_resume(runtime);
    return status;
}
