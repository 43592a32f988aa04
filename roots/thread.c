/* Attaching threads, and stopping them.
 *
 * A thread coming back from native code clears `is_native` and then reads `request`. A stopper sets
 * `request` and then reads `is_native`. One of them must see the other's write, which takes a fence
 * on both sides; the stopper's membarrier supplies both. All else happens under the world's lock.
 */
#include "roots/runtime.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <rootwalk/conservative.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MICROSECOND = 1000, MILLISECOND = 1000 * MICROSECOND, SECOND = 1000 * MILLISECOND };

static bool is_requested(const rw_thread *thread)
{
    return __atomic_load_n(&thread->request, __ATOMIC_RELAXED) & RW_STOP_REQUESTED;
}

static rw_thread *calling_thread(const rw_world *world)
{
    rw_thread *thread = world->threads;
    while (thread && !pthread_equal(rw_member_of(thread)->id, pthread_self()))
        thread = rw_member_of(thread)->next;
    return thread;
}

static bool caller_is_stopper(const rw_world *world)
{
    return world->is_stopping && pthread_equal(world->stopper, pthread_self());
}

/* With the lock held: waits, counting as native meanwhile. `self` may be NULL. */
static void wait_as_native(rw_world *world, rw_thread *self, pthread_cond_t *condition)
{
    rw_word was_native = self ? __atomic_exchange_n(&self->is_native, 1, __ATOMIC_RELEASE) : 0;
    pthread_cond_signal(&world->arrived);
    pthread_cond_wait(condition, &world->lock);
    if (self)
        __atomic_store_n(&self->is_native, was_native, __ATOMIC_RELAXED);
}

/* With the lock held, during a stop. No other can have begun when this returns. */
static void await_resumption(rw_world *world, rw_thread *self)
{
    world->waiting++;
    for (uint64_t ended = world->stops_ended; ended == world->stops_ended;)
        wait_as_native(world, self, &world->resumed);
    if (--world->waking == 0)
        pthread_cond_broadcast(&world->drained);
}

rw_status rw_thread_attach(rw_runtime *runtime, rw_thread *thread, const char *name,
                           rw_error *error)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0)
        return rw_fail(error, RW_ERR_SYSTEM,
                       "threads need membarrier(2), from Linux 4.14, but it failed with errno %d",
                       errno);
    rw_world *world = &runtime->world;
    rw_stack *stack = NULL;
    pthread_mutex_lock(&world->lock);
    rw_status status = RW_OK;
    if (calling_thread(world) || caller_is_stopper(world))
        status = rw_fail(error, RW_ERR_USAGE,
                         "this thread is attached already, or has a stop under way");
    if (status == RW_OK && world->is_stopping)
        await_resumption(world, NULL);
    if (status == RW_OK)
        status = rw_stack_create(runtime, &stack, error);
    if (stack) {
        *thread = (rw_thread){.stack = stack};
        *rw_member_of(thread) = (rw_member){.runtime = runtime,
                                            .next = world->threads,
                                            .name = name ? name : "without a name",
                                            .id = pthread_self()};
        world->threads = thread;
        __atomic_store_n(&rw_state_of(stack)->thread, thread, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&world->lock);
    return status;
}

static const char *why_it_cannot_detach(const rw_world *world, const rw_thread *thread)
{
    if (calling_thread(world) != thread)
        return "it is not the calling thread, or not attached";
    if (caller_is_stopper(world))
        return "it has a stop under way; call rw_world_resume first";
    if (thread->stack->top || rw_state_of(thread->stack)->resumer)
        return "it still has frames or scopes; return from them first";
    return NULL;
}

rw_status rw_thread_detach(rw_thread *thread, rw_error *error)
{
    if (!rw_member_of(thread)->runtime)
        return rw_fail(error, RW_ERR_USAGE, "the thread is not attached");
    rw_world *world = &rw_member_of(thread)->runtime->world;
    pthread_mutex_lock(&world->lock);
    const char *reason = why_it_cannot_detach(world, thread);
    if (!reason) {
        if (is_requested(thread))
            await_resumption(world, thread);
        rw_thread **link = &world->threads;
        while (*link != thread)
            link = &rw_member_of(*link)->next;
        *link = rw_member_of(thread)->next;
        rw_stack_destroy(thread->stack);
        thread->stack = NULL;
        rw_member_of(thread)->runtime = NULL;
    }
    pthread_mutex_unlock(&world->lock);
    return reason ? rw_fail(error, RW_ERR_USAGE, "thread %.*s cannot detach: %s",
                            rw_thread_name_cut(thread), rw_member_of(thread)->name, reason)
                  : RW_OK;
}

static void await_release(void *context)
{
    rw_thread *thread = context;
    rw_world *world = &rw_member_of(thread)->runtime->world;
    pthread_mutex_lock(&world->lock);
    if (is_requested(thread))
        await_resumption(world, thread);
    pthread_mutex_unlock(&world->lock);
}

/* A thread on its way back from native code may be being scanned already. But then it has no
 * conservative frames to save, so rw_call_precise only reads its records. */
void rw_thread_arrive(rw_thread *thread)
{
    rw_call_precise(thread->stack, await_release, thread);
}

typedef struct blocking_call {
    rw_thread *thread;
    void (*function)(void *context);
    void *context;
} blocking_call;

static void call_as_native(void *context)
{
    const blocking_call *call = context;
    rw_native_enter(call->thread);
    call->function(call->context);
    rw_native_leave(call->thread);
}

void rw_call_blocking(rw_thread *thread, void (*function)(void *context), void *context)
{
    rw_call_precise(thread->stack, call_as_native, &(blocking_call){thread, function, context});
}

typedef struct stop {
    rw_world *world;
    rw_thread *self;       /* NULL if the stopper is not attached */
    const rw_thread *only; /* NULL for the whole world */
    uint32_t timeout_ms;
    rw_error *error;
    rw_status status;
} stop;

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static rw_thread *first_to_await(const rw_world *world)
{
    for (rw_thread *thread = world->threads; thread; thread = rw_member_of(thread)->next) {
        if (!is_requested(thread) || rw_member_of(thread)->is_held)
            continue;
        if (!__atomic_load_n(&thread->is_native, __ATOMIC_ACQUIRE))
            return thread;
        __atomic_store_n(&rw_member_of(thread)->is_held, true, __ATOMIC_RELEASE);
    }
    return NULL;
}

/* A thread that goes native tells no one, which keeps that path short. So this looks again at
 * growing intervals, as well as whenever a thread arrives at a poll. */
static rw_status await_arrivals(const stop *under_way)
{
    rw_world *world = under_way->world;
    int64_t start = now(), interval = 20 * (int64_t)MICROSECOND;
    for (const rw_thread *late; (late = first_to_await(world));) {
        int64_t time = now();
        if (under_way->timeout_ms && time - start >= (int64_t)under_way->timeout_ms * MILLISECOND)
            return rw_fail(under_way->error, RW_ERR_TIMEOUT,
                           "thread %.*s did not reach a safepoint in %u ms; poll in every loop, "
                           "and block only as native code",
                           rw_thread_name_cut(late), rw_member_of(late)->name,
                           under_way->timeout_ms);
        time += interval;
        if (pthread_cond_clockwait(&world->arrived, &world->lock, CLOCK_MONOTONIC,
                                   &(struct timespec){time / SECOND, time % SECOND}) &&
            interval < MILLISECOND)
            interval *= 2;
    }
    return RW_OK;
}

static void end_stop(rw_world *world)
{
    for (rw_thread *thread = world->threads; thread; thread = rw_member_of(thread)->next) {
        __atomic_store_n(&rw_member_of(thread)->is_held, false, __ATOMIC_RELAXED);
        if (is_requested(thread))
            __atomic_fetch_and(&thread->request, ~(rw_word)RW_STOP_REQUESTED, __ATOMIC_RELEASE);
    }
    world->is_stopping = false;
    world->stops_ended++;
    world->waking = world->waiting;
    world->waiting = 0;
    pthread_cond_broadcast(world->waking ? &world->resumed : &world->drained);
}

/* With the lock held. */
static void take_turn_and_stop(void *context)
{
    stop *wanted = context;
    rw_world *world = wanted->world;
    for (uint64_t turn = world->stops_wanted++; turn != world->stops_ended || world->waking;)
        wait_as_native(world, wanted->self, &world->drained);
    world->is_stopping = true;
    world->stopper = pthread_self();

    size_t others = 0;
    for (rw_thread *thread = world->threads; thread; thread = rw_member_of(thread)->next) {
        if (thread == wanted->self) {
            __atomic_store_n(&rw_member_of(thread)->is_held, true, __ATOMIC_RELEASE);
        } else if (!wanted->only || thread == wanted->only) {
            __atomic_fetch_or(&thread->request, RW_STOP_REQUESTED, __ATOMIC_RELAXED);
            others++;
        }
    }
    if (others && syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0)
        wanted->status =
            rw_fail(wanted->error, RW_ERR_SYSTEM, "membarrier(2) failed with errno %d", errno);
    else if (others)
        wanted->status = await_arrivals(wanted);
    else if (wanted->only && wanted->only != wanted->self)
        wanted->status = rw_fail(wanted->error, RW_ERR_USAGE, "the thread to stop is not attached");
    if (wanted->status != RW_OK)
        end_stop(world);
}

static rw_status stop_threads(rw_runtime *runtime, const rw_thread *only, uint32_t timeout_ms,
                              rw_error *error)
{
    rw_world *world = &runtime->world;
    pthread_mutex_lock(&world->lock);
    stop wanted = {world, calling_thread(world), only, timeout_ms, error, RW_OK};
    if (caller_is_stopper(world))
        wanted.status = rw_fail(error, RW_ERR_USAGE,
                                "this thread has a stop under way; call rw_world_resume first");
    else
        rw_call_precise(wanted.self ? wanted.self->stack : NULL, take_turn_and_stop, &wanted);
    pthread_mutex_unlock(&world->lock);
    return wanted.status;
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
    rw_world *world = &runtime->world;
    pthread_mutex_lock(&world->lock);
    if (caller_is_stopper(world))
        end_stop(world);
    pthread_mutex_unlock(&world->lock);
    rw_log_pool_grow(&runtime->logs, &runtime->allocator);
}

rw_thread *rw_stack_thread(const rw_stack *stack)
{
    return __atomic_load_n(&rw_state_of(stack)->thread, __ATOMIC_ACQUIRE);
}
