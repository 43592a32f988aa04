/* Locks, and waiting. An object may move while a thread waits, so the kernel cannot wait on a word
 * of it. Threads wait on an event of the VM's instead, and look at their objects again after it. */
#include "vm/natives.h"
#include "vm/vm.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A waiter counts itself and then tests; an announcer makes the test pass and then reads the count.
 * All four are sequentially consistent, so one of the two sees the other. */
void await(struct task *task, struct event *event, rw_word object,
           bool (*test)(const struct task *task, rw_word object))
{
    rw_scope scope;
    rw_scope_open(task->stack, &scope, &object, 1, RW_REF);
    event->waiters++;
    for (unsigned seen = event->count; !test(task, object); seen = event->count) {
        rw_native_enter(&task->thread->attached);
        syscall(SYS_futex, &event->count, FUTEX_WAIT_PRIVATE, seen, NULL);
        rw_native_leave(&task->thread->attached);
    }
    event->waiters--;
    require(rw_scope_close(task->stack, &scope, &task->error), &task->error);
}

void announce(struct event *event)
{
    if (event->waiters) {
        event->count++;
        syscall(SYS_futex, &event->count, FUTEX_WAKE_PRIVATE, INT_MAX);
    }
}

static struct lock *lock_of(const struct task *task, rw_word record)
{
    return (struct lock *)((rw_word *)record + type_of(task->vm, record)->field_count);
}

static bool try_lock(const struct task *task, rw_word record)
{
    struct lock *lock = lock_of(task, record);
    uint64_t owner = 0;
    if (!atomic_compare_exchange_strong(&lock->owner, &owner, task->id) && owner != task->id)
        return false;
    lock->depth++;
    return true;
}

rw_word native_lock(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    if (!a)
        fail_null(task, at, a, b);
    if (!try_lock(task, a))
        await(task, &task->vm->lock_released, a, try_lock);
    return 0;
}

void release_lock(struct task *task, rw_word record)
{
    struct lock *lock = lock_of(task, record);
    if (--lock->depth == 0) {
        lock->owner = 0;
        announce(&task->vm->lock_released);
    }
}

rw_word native_unlock(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    (void)at, (void)b;
    release_lock(task, a);
    return 0;
}
