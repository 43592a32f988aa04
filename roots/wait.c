/* Threads that are attached to several runtimes could deadlock: the stop of X waits for a thread
 * that is held in Y, whose stop waits for a thread that is held in X. So a waiting thread watches
 * for that, and then *lends* itself to the other stop, by going native in that runtime until its
 * own wait is over. It lends itself at no other time, so no program that could go on is affected.
 *
 * If both sides lent, each stopper would wait to get its own thread back. So threads lend only to
 * worlds at lower addresses, unless the stopper is the thread that waits elsewhere. */
#include "roots/wait.h"

#include "roots/fork.h"
#include "roots/runtime.h"

#include <rootwalk/conservative.h>
#include <time.h>

enum { FIRST_INTERVAL = 20 * 1000, LONGEST_INTERVAL = 1000 * 1000, SECOND = 1000 * 1000 * 1000 };

int64_t rw_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

/* Tells the thread's other worlds whether it is waiting. Returns whether it is a member of any. */
static bool tell_other_worlds(const rw_waiter *waiter, bool waits)
{
    const rw_self *self = rw_this_thread();
    for (rw_world *world = LIST_FIRST(&self->stops); world; world = LIST_NEXT(world, own_link))
        world->stopper_waits_elsewhere = waits && world != waiter->world;
    bool has_others = false;
    for (rw_member *own = LIST_FIRST(&self->members); own; own = LIST_NEXT(own, own_link)) {
        own->waits_elsewhere = waits && own->runtime != waiter->runtime;
        has_others |= own->runtime != waiter->runtime;
    }
    return has_others;
}

static bool awaits_another_world(const rw_world *world)
{
    for (const rw_member *member = world->members; member; member = member->next)
        if (!member->has_ended && member->waits_elsewhere && rw_is_requested(member) &&
            !rw_is_native(member))
            return true;
    return false;
}

static void lend_if_deadlocked(const rw_waiter *waiter)
{
    const rw_world *world = waiter->world;
    for (rw_member *own = LIST_FIRST(&rw_this_thread()->members); own;
         own = LIST_NEXT(own, own_link)) {
        if (own->runtime == waiter->runtime || !rw_is_requested(own) || rw_is_native(own))
            continue;
        if (world->stopper_waits_elsewhere ||
            ((uintptr_t)own->runtime < (uintptr_t)waiter->runtime && awaits_another_world(world))) {
            own->is_lent = true;
            rw_go_native(own->thread);
        }
    }
}

static void wait_once(rw_waiter *waiter, pthread_cond_t *condition, bool is_signalled)
{
    pthread_mutex_t *lock = &waiter->world->lock;
    if (!tell_other_worlds(waiter, true) && is_signalled) {
        pthread_cond_wait(condition, lock);
    } else {
        lend_if_deadlocked(waiter);
        int64_t until = rw_now() + waiter->interval;
        if (pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC,
                                   &(struct timespec){until / SECOND, until % SECOND}) &&
            waiter->interval < LONGEST_INTERVAL)
            waiter->interval *= 2;
    }
    tell_other_worlds(waiter, false);
}

/* A thread that goes native tells no one, which keeps that path short. */
void rw_await_arrival(rw_waiter *waiter)
{
    wait_once(waiter, &waiter->world->arrived, false);
}

void rw_wait_as_native(rw_waiter *waiter, pthread_cond_t *condition)
{
    rw_word *is_native = waiter->self ? &waiter->self->thread->is_native : &(rw_word){0};
    rw_word was_native = __atomic_exchange_n(is_native, 1, __ATOMIC_RELEASE);
    pthread_cond_signal(&waiter->world->arrived);
    wait_once(waiter, condition, true);
    __atomic_store_n(is_native, was_native, __ATOMIC_RELAXED);
}

void rw_await_resumption(rw_waiter *waiter)
{
    rw_world *world = waiter->world;
    world->waiting++;
    for (uint64_t ended = world->stops_ended; ended == world->stops_ended;)
        rw_wait_as_native(waiter, &world->resumed);
    if (--world->waking == 0)
        pthread_cond_broadcast(&world->drained);
}

static void work_locked(rw_waiter *waiter)
{
    waiter->world = &waiter->runtime->world;
    waiter->self = rw_own_member(waiter->runtime);
    waiter->interval = FIRST_INTERVAL;
    rw_world_lock(waiter->runtime);
    waiter->work(waiter);
    pthread_mutex_unlock(&waiter->world->lock);
}

static void come_back(rw_waiter *waiter)
{
    if (rw_is_requested(waiter->self))
        rw_await_resumption(waiter);
    waiter->self->is_lent = false;
    __atomic_store_n(&waiter->self->thread->is_native, 0, __ATOMIC_RELAXED);
}

/* Waiting to come back to one runtime may lend the thread to another. */
static void work_and_come_back(rw_waiter *waiter)
{
    work_locked(waiter);
    const rw_self *self = rw_this_thread();
    for (const rw_member *own = LIST_FIRST(&self->members); own;) {
        bool was_lent = own->is_lent;
        if (was_lent)
            work_locked(&(rw_waiter){own->runtime, .work = come_back});
        own = was_lent ? LIST_FIRST(&self->members) : LIST_NEXT(own, own_link);
    }
}

typedef struct descent {
    const rw_member *next; /* whose stack is to have its registers saved */
    rw_waiter *waiter;
} descent;

/* A thread on its way back from native code may be being scanned already. But then it has no
 * conservative frames to save, so rw_call_precise only reads its records. */
static void save_and_descend(void *context)
{
    descent *down = context;
    const rw_member *own = down->next;
    if (own) {
        down->next = LIST_NEXT(own, own_link);
        rw_call_precise(rw_is_native(own) ? NULL : own->thread->stack, save_and_descend, down);
    } else {
        work_and_come_back(down->waiter);
    }
}

static rw_status run_from(const rw_member *first_to_save, rw_waiter *waiter)
{
    int could_cancel;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &could_cancel);
    save_and_descend(&(descent){first_to_save, waiter});
    pthread_setcancelstate(could_cancel, &could_cancel);
    return waiter->status;
}

rw_status rw_waiter_run(rw_waiter *waiter)
{
    return run_from(LIST_FIRST(&rw_this_thread()->members), waiter);
}

rw_status rw_waiter_run_unsaved(rw_waiter *waiter)
{
    return run_from(NULL, waiter);
}
