/* The part of os.h that any POSIX system has, and that keeps no state. */
#include "os/os.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { SECOND = 1000 * 1000 * 1000 };

void rw_mutex_init(rw_mutex *mutex, bool is_recursive)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes,
                              is_recursive ? PTHREAD_MUTEX_RECURSIVE : PTHREAD_MUTEX_DEFAULT);
    pthread_mutex_init(mutex, &attributes);
}

void rw_mutex_lock(rw_mutex *mutex)
{
    pthread_mutex_lock(mutex);
}

bool rw_mutex_try_lock(rw_mutex *mutex)
{
    return pthread_mutex_trylock(mutex) == 0;
}

void rw_mutex_unlock(rw_mutex *mutex)
{
    pthread_mutex_unlock(mutex);
}

void rw_condition_init(rw_condition *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
}

bool rw_condition_wait(rw_condition *condition, rw_mutex *mutex, int64_t nanoseconds)
{
    if (nanoseconds == 0)
        return pthread_cond_wait(condition, mutex) == 0;
    int64_t until = rw_os_now() + nanoseconds;
    return pthread_cond_timedwait(condition, mutex,
                                  &(struct timespec){until / SECOND, until % SECOND}) == 0;
}

void rw_condition_broadcast(rw_condition *condition)
{
    pthread_cond_broadcast(condition);
}

int64_t rw_os_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

void rw_os_yield(void)
{
    sched_yield();
}

uintptr_t rw_os_thread(void)
{
    return (uintptr_t)pthread_self();
}

bool rw_os_allow_cancel(bool allows)
{
    int before;
    pthread_setcancelstate(allows ? PTHREAD_CANCEL_ENABLE : PTHREAD_CANCEL_DISABLE, &before);
    return before == PTHREAD_CANCEL_ENABLE;
}

bool rw_exit_key_create(rw_exit_key *key, void (*destructor)(void *value))
{
    return pthread_key_create(key, destructor) == 0;
}

void rw_exit_key_set(rw_exit_key key, void *value)
{
    pthread_setspecific(key, value);
}

void rw_exit_key_delete(rw_exit_key key)
{
    pthread_key_delete(key);
}

/* The stamp is `-now` during the repair. */
bool rw_os_must_renew(_Atomic(int64_t) *stamp, int64_t now)
{
    for (int64_t seen; (seen = atomic_load_explicit(stamp, memory_order_acquire)) != now;
         sched_yield())
        if (seen != -now && atomic_compare_exchange_strong(stamp, &seen, -now))
            return true;
    return false;
}

bool rw_os_write(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            return false;
    }
    return true;
}

rw_bytes rw_os_signal_stack(const void *ucontext)
{
    const stack_t *stack = &((const ucontext_t *)ucontext)->uc_stack;
    return (rw_bytes){stack->ss_sp, stack->ss_size, false};
}

const size_t rw_os_context_size = sizeof(mcontext_t);
