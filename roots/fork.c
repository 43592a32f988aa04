#include "roots/fork.h"

#include "roots/runtime.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

pid_t rw_this_process(void)
{
    rw_self *self = rw_this_thread();
    if (!self->process)
        self->process = getpid();
    return self->process;
}

/* Runs in every child, on the thread that forked: whatever is that thread's has survived. Most
 * children only exec, so the rest waits until it is needed. */
static void note_survivor(void)
{
    rw_self *self = rw_this_thread();
    self->process = getpid();
    for (rw_member *own = LIST_FIRST(&self->members); own; own = LIST_NEXT(own, own_link))
        own->process = self->process;
    for (rw_world *world = LIST_FIRST(&self->stops); world; world = LIST_NEXT(world, own_link))
        world->stoppers_process = self->process;
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, note_survivor);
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

/* The child may have several threads by now. The first to come renews the locks, and shows that by
 * the negated number of the process. */
static void notice_fork(rw_runtime *runtime)
{
    const pid_t now = rw_this_process();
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

/* A thread that was running may have been in the middle of changing its patches, or of a sample. So
 * their memory is left alone. */
static void forget_member(rw_member *member)
{
    for (rw_stack *stack = member->stack; stack; stack = rw_state_of(stack)->resumee) {
        rw_patches *patches = &rw_state_of(stack)->patches;
        patches->samplers = 0;
        if (!member->is_held)
            memset(patches, 0, sizeof *patches);
    }
    rw_member_remove(member);
}

static void forget_lost_threads(rw_runtime *runtime)
{
    rw_world *world = &runtime->world;
    world->process = rw_this_process();
    for (rw_member *member = world->members, *next; member; member = next) {
        next = member->next;
        if (member->process != world->process)
            forget_member(member);
    }
    world->waiting = world->waking = 0;
    if (world->stoppers_process != world->process) {
        runtime->is_torn |= world->stop == RW_HOLDS_ALL;
        world->stopper_waits_elsewhere = false;
        rw_world_end_stop(world);
    }
    world->stops_wanted = world->stops_ended + (world->stop != RW_NO_STOP);
}

void rw_world_lock(rw_runtime *runtime)
{
    notice_fork(runtime);
    pthread_mutex_lock(&runtime->world.lock);
    if (runtime->world.process != runtime->process)
        forget_lost_threads(runtime);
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
    if (!has_stopped)
        rw_world_resume(runtime);
    return status;
}
