/* Stopping threads.
 *
 * A thread coming back from native code clears `is_native` and then reads `request`. A stopper sets
 * `request` and then reads `is_native`. One of them must see the other's write, which takes a fence
 * on both sides; the stopper's membarrier supplies both. All else happens under the world's lock.
 */
#include "roots/threads/world.h"

#include "os/sanitizers.h"
#include "roots/stack/state.h"
#include "roots/threads/fork.h"
#include "roots/threads/wait.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

bool rw_is_stopper(const rw_world *world)
{
    const rw_world *stopped = LIST_FIRST(&rw_this_thread()->stops);
    while (stopped && stopped != world)
        stopped = LIST_NEXT(stopped, own_link);
    return stopped;
}

void rw_world_end_stop(rw_world *world)
{
    for (rw_thread_state *member = world->members; member; member = member->next) {
        atomic_store_explicit(&member->is_held, false, memory_order_relaxed);
        if (member->has_ended || !rw_is_requested(member))
            continue;
        rw_announce_release(&member->thread->request);
        __atomic_fetch_and(&member->thread->request, ~(rw_word)RW_STOP_REQUESTED, __ATOMIC_RELEASE);
    }
    if (rw_is_stopper(world))
        LIST_REMOVE(world, own_link);
    world->stop = RW_NO_STOP;
    world->stops_ended++;
    world->waking = world->waiting;
    world->waiting = 0;
    pthread_cond_broadcast(world->waking ? &world->resumed : &world->drained);
}

typedef struct stop {
    rw_waiter waiter;
    const rw_thread *only; /* NULL for the whole world */
    uint32_t timeout_ms;
} stop;

static bool is_wanted(const stop *wanted, const rw_thread_state *member)
{
    return !wanted->only || member->thread == wanted->only;
}

/* Fails for one wanted thread that has ended, and forgets them all. */
static rw_status report_ended(const stop *wanted)
{
    rw_status status = RW_OK;
    for (rw_thread_state *member = wanted->waiter.world->members, *next; member; member = next) {
        next = member->next;
        if (member->has_ended && is_wanted(wanted, member)) {
            status = rw_fail_ended(member, wanted->waiter.error);
            rw_thread_remove(member);
        }
    }
    return status;
}

static rw_thread_state *first_to_await(const stop *wanted)
{
    for (rw_thread_state *member = wanted->waiter.world->members; member; member = member->next) {
        if (!is_wanted(wanted, member) || member->is_held)
            continue;
        if (member->has_ended || !rw_is_native(member))
            return member;
        rw_announce_acquire(&member->thread->is_native);
        atomic_store_explicit(&member->is_held, true, memory_order_release);
    }
    return NULL;
}

static rw_status await_arrivals(stop *wanted)
{
    const int64_t millisecond = 1000000, start = rw_os_now();
    for (const rw_thread_state *late; (late = first_to_await(wanted));
         rw_await_arrival(&wanted->waiter)) {
        if (late->has_ended)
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
    for (rw_thread_state *member = wanted->waiter.world->members; member; member = member->next) {
        if (member == self) {
            atomic_store_explicit(&member->is_held, true, memory_order_release);
        } else if (is_wanted(wanted, member)) {
            if (!member->has_ended)
                __atomic_fetch_or(&member->thread->request, RW_STOP_REQUESTED, __ATOMIC_RELAXED);
            others++;
        }
    }
    if (others && syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0)
        return rw_fail(error, RW_ERR_SYSTEM, "membarrier(2) failed with errno %d", errno);
    if (others)
        return await_arrivals(wanted);
    if (wanted->only && !(self && wanted->only == self->thread))
        return rw_fail(error, RW_ERR_USAGE, "the thread to stop is not attached");
    return RW_OK;
}

static void take_turn_and_stop(rw_waiter *waiter)
{
    stop *wanted = (stop *)waiter;
    rw_world *world = waiter->world;
    waiter->status = rw_is_stopper(world)
                         ? rw_fail(waiter->error, RW_ERR_USAGE,
                                   "this thread has a stop under way; call rw_world_resume first")
                         : rw_check_whole(waiter->runtime, waiter->error);
    if (waiter->status != RW_OK)
        return;
    for (uint64_t turn = world->stops_wanted++; turn != world->stops_ended || world->waking;)
        rw_wait_as_native(waiter, &world->drained);
    world->stop = RW_GATHERING;
    world->stoppers_process = world->process;
    LIST_INSERT_HEAD(&rw_this_thread()->stops, world, own_link);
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
    if (rw_is_stopper(&runtime->world)) {
        rw_rounds_end_if_settled(&runtime->rounds);
        rw_world_end_stop(&runtime->world);
    }
    pthread_mutex_unlock(&runtime->world.lock);
    rw_log_pool_grow(&runtime->logs, &runtime->allocator);
}
