#include "roots/threads/fork.h"

#include "roots/threads/fiber.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

/* Runs in every child, on the thread that forked: whatever is that thread's has survived. Most
 * children only exec, so the rest waits until it is needed. */
static void note_survivor(void)
{
    rw_self *self = rw_this_thread();
    self->process = getpid();
    for (rw_thread_state *own = LIST_FIRST(&self->members); own; own = LIST_NEXT(own, own_link))
        own->process = self->process;
    for (rw_world *world = LIST_FIRST(&self->stops); world; world = LIST_NEXT(world, own_link))
        world->stoppers_process = self->process;
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    rw_os_at_fork(note_survivor);
}

static void renew_locks(rw_runtime *runtime)
{
    rw_world *world = &runtime->world;
    if (pthread_mutex_trylock(&runtime->lock) == 0)
        pthread_mutex_unlock(&runtime->lock);
    else
        runtime->is_torn = true;
    runtime->lock = world->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    world->arrived = world->drained = world->resumed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    runtime->forks++;
}

/* The child may have several threads by now, and the first to come renews the locks. Meanwhile the
 * runtime's `process` is negative, and the others wait. */
static void notice_fork(rw_runtime *runtime)
{
    const pid_t now = rw_os_process();
    for (pid_t seen;
         (seen = atomic_load_explicit(&runtime->process, memory_order_acquire)) != now;) {
        if (seen != -now && atomic_compare_exchange_strong(&runtime->process, &seen, -now)) {
            renew_locks(runtime);
            runtime->process = now;
        } else {
            sched_yield();
        }
    }
}

uint64_t rw_runtime_forks(rw_runtime *runtime)
{
    notice_fork(runtime);
    return runtime->forks;
}

void rw_runtime_lock(rw_runtime *runtime)
{
    notice_fork(runtime);
    pthread_mutex_lock(&runtime->lock);
}

/* Its thread may have been lost in the middle of a sample, or unless a stop held it, of a change to
 * the patches. Their memory is then left alone, since the table may not be whole. */
static void abandon_stack(rw_stack_state *state)
{
    state->barriers.samplers = 0;
    if (!state->member->is_held)
        memset(&state->barriers, 0, sizeof state->barriers);
    rw_stack_abandon(state);
}

/* It goes by the stacks as well as the members, since a thread may have been lost half way through
 * attaching, detaching or switching fibers. */
static void forget_lost_threads(rw_runtime *runtime, pid_t now)
{
    rw_world *world = &runtime->world;
    pthread_mutex_lock(&runtime->lock);
    for (rw_stack_state *state = LIST_FIRST(&runtime->stacks); state;
         state = LIST_NEXT(state, link))
        if (state->member && state->member->process != now)
            abandon_stack(state);
    pthread_mutex_unlock(&runtime->lock);
    for (rw_thread_state *member = world->members, *next; member; member = next) {
        next = member->next;
        if (member->process != now)
            rw_thread_remove(member);
    }
    world->waiting = world->waking = 0;
    if (world->stoppers_process != now) {
        runtime->is_torn |= world->stop == RW_HOLDS_ALL;
        world->stopper_waits_elsewhere = false;
        rw_world_end_stop(world);
    }
    world->stops_wanted = world->stops_ended + (world->stop != RW_NO_STOP);
    world->process = now;
}

void rw_world_lock(rw_runtime *runtime)
{
    notice_fork(runtime);
    pthread_mutex_lock(&runtime->world.lock);
    if (runtime->world.process != runtime->process)
        forget_lost_threads(runtime, runtime->process);
}

void rw_catch_up_with_fork(rw_runtime *runtime)
{
    if (runtime->world.process == rw_os_process())
        return;
    rw_world_lock(runtime);
    pthread_mutex_unlock(&runtime->world.lock);
}

rw_status rw_check_whole(const rw_runtime *runtime, rw_error *error)
{
    if (!runtime->is_torn)
        return RW_OK;
    return rw_fail(error, RW_ERR_USAGE,
                   "this process was forked while another thread was collecting or changing the "
                   "runtime, which is now unsafe to use; fork with rw_fork or rw_heap_fork");
}

rw_status rw_fork(rw_runtime *runtime, uint32_t timeout_ms, pid_t *child, rw_error *error)
{
    bool has_stopped = rw_is_stopper(&runtime->world) && runtime->world.stop == RW_HOLDS_ALL;
    rw_status status = has_stopped ? RW_OK : rw_world_stop(runtime, timeout_ms, error);
    if (status != RW_OK)
        return status;
    rw_runtime_lock(runtime);
    pid_t forked = fork();
    if (forked < 0)
        status = rw_fail(error, RW_ERR_SYSTEM, "fork(2) failed with errno %d", errno);
    else
        *child = forked;
    pthread_mutex_unlock(&runtime->lock);
    rw_catch_up_with_fork(runtime);
    if (!has_stopped)
        rw_world_resume(runtime);
    return status;
}
