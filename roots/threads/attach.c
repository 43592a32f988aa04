/* A thread's life in a runtime: attaching, polling, going native, and detaching or ending. */
#include "roots/threads/self.h"

#include "os/sanitizers.h"
#include "roots/threads/fiber.h"
#include "roots/threads/fork.h"
#include "roots/threads/wait.h"
#include "stackmaps/map/map.h"

#include <errno.h>
#include <limits.h>
#include <linux/membarrier.h>
#include <rootwalk/conservative.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONGEST_NAME = 200 }; /* leaves room in a message for the cause */

static __thread rw_self this_thread __attribute__((tls_model("initial-exec")));

/* The empty statements keep a compiler from finding that these have no side effects. */
__attribute__((noinline)) rw_self *rw_this_thread(void)
{
    __asm__ volatile("");
    return &this_thread;
}

rw_thread_state *rw_own_state(const rw_runtime *runtime)
{
    rw_thread_state *own = LIST_FIRST(&rw_this_thread()->members);
    while (own && own->runtime != runtime)
        own = LIST_NEXT(own, own_link);
    return own;
}

/* An attached rw_thread keeps its runtime in its `opaque`. */
static rw_runtime *runtime_of(const rw_thread *thread)
{
    return (rw_runtime *)thread->opaque[0];
}

rw_status rw_fail_ended(const rw_thread_state *member, rw_error *error)
{
    return rw_fail(error, RW_ERR_USAGE,
                   "thread %s ended while attached; call rw_thread_detach on every way out, "
                   "cancellation and pthread_exit included",
                   member->name);
}

/* The thread's frames are gone, and its rw_thread may be. A stop that holds it may still be reading
 * its stack, which the system would now unmap. */
static void note_end(rw_waiter *waiter)
{
    rw_thread_state *member = waiter->self;
    waiter->self = NULL;
    member->has_ended = true;
    LIST_REMOVE(member, own_link);
    if (rw_is_stopper(waiter->world))
        rw_world_end_stop(waiter->world);
    else if (member->is_held)
        rw_await_resumption(waiter);
    pthread_cond_signal(&waiter->world->arrived);
}

/* A host may detach in a destructor of its own, and they run in no set order. So this asks to be
 * called again, until the round before the last, in which sanitizers forget the thread. */
static void at_thread_exit(void *context)
{
    rw_thread_state *member = context;
    if (++member->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1)
        pthread_setspecific(member->runtime->world.exit_key, member);
    else
        rw_waiter_run_unsaved(&(rw_waiter){member->runtime, .work = note_end});
}

static size_t member_size(size_t name_length)
{
    return sizeof(rw_thread_state) + name_length + 1;
}

static rw_status add_member(rw_runtime *runtime, rw_thread *thread, const char *name,
                            rw_error *error)
{
    rw_world *world = &runtime->world;
    size_t length = (size_t)rw_name_cut(name, LONGEST_NAME);
    rw_thread_state *member = rw_zeroed(&runtime->allocator, member_size(length));
    if (!member || rw_stack_create(runtime, &member->stack, NULL) != RW_OK) {
        rw_release(&runtime->allocator, member, member_size(length));
        return rw_fail(error, RW_ERR_MEMORY, "out of memory for a thread and its stack");
    }
    *thread = (rw_thread){.stack = member->stack, .opaque = {(rw_word)runtime}};
    member->next = world->members;
    member->runtime = runtime;
    member->thread = thread;
    member->id = pthread_self();
    member->process = world->process;
    memcpy(member->name, name, length);
    LIST_INSERT_HEAD(&rw_this_thread()->members, member, own_link);
    /* Another thread may fork at any moment, and its child must find the list whole. */
    __atomic_store_n(&world->members, member, __ATOMIC_RELEASE);
    rw_stack_run_on(member->stack, member, NULL);
    /* A process has only so many keys. Without one, a thread that ends merely goes unnoticed. */
    if (!world->has_exit_key)
        world->has_exit_key = pthread_key_create(&world->exit_key, at_thread_exit) == 0;
    if (world->has_exit_key)
        pthread_setspecific(world->exit_key, member);
    return RW_OK;
}

void rw_thread_remove(rw_thread_state *member)
{
    rw_runtime *runtime = member->runtime;
    rw_world *world = &runtime->world;
    rw_thread_state **link = &world->members;
    while (*link != member)
        link = &(*link)->next;
    *link = member->next;
    if (world->has_exit_key && member == rw_own_state(runtime))
        pthread_setspecific(world->exit_key, NULL);
    if (!member->has_ended && member->process == rw_os_process())
        LIST_REMOVE(member, own_link);
    if (world->has_exit_key && !world->members) {
        world->has_exit_key = false;
        pthread_key_delete(world->exit_key);
    }
    rw_stack_destroy(member->stack);
    rw_release(&runtime->allocator, member, member_size(strlen(member->name)));
}

typedef struct request {
    rw_waiter waiter;
    rw_thread *thread;
    const char *name;
} request;

static void attach(rw_waiter *waiter)
{
    const request *asked = (const request *)waiter;
    if (waiter->self || rw_is_stopper(waiter->world)) {
        waiter->status = rw_fail(waiter->error, RW_ERR_USAGE,
                                 "this thread is attached already, or has a stop under way");
        return;
    }
    if (waiter->world->stop != RW_NO_STOP)
        rw_await_resumption(waiter);
    waiter->status = add_member(waiter->runtime, asked->thread, asked->name, waiter->error);
}

rw_status rw_thread_attach(rw_runtime *runtime, rw_thread *thread, const char *name,
                           rw_error *error)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0)
        return rw_fail(error, RW_ERR_SYSTEM,
                       "threads need membarrier(2), from Linux 4.14, but it failed with errno %d",
                       errno);
    request asked = {{runtime, attach, .error = error}, thread, name ? name : "without a name"};
    return rw_waiter_run(&asked.waiter);
}

static const char *why_it_cannot_detach(const rw_waiter *waiter, const rw_thread_state *member)
{
    if (member->has_ended)
        return "it has ended while attached";
    if (member != waiter->self)
        return "it is not the calling thread";
    if (rw_is_stopper(waiter->world))
        return "it has a stop under way; call rw_world_resume first";
    if (member->stack->top || member->thread->stack != member->stack)
        return "it still has frames or scopes; return from them first, or call rw_stack_drop";
    return NULL;
}

static void detach(rw_waiter *waiter)
{
    rw_thread *thread = ((const request *)waiter)->thread;
    rw_thread_state *member = waiter->world->members;
    while (member && member->thread != thread)
        member = member->next;
    const char *reason = member ? why_it_cannot_detach(waiter, member) : NULL;
    if (!member) {
        waiter->status = rw_fail(waiter->error, RW_ERR_USAGE, "the thread is not attached");
    } else if (reason) {
        waiter->status = rw_fail(waiter->error, RW_ERR_USAGE, "thread %s cannot detach: %s",
                                 member->name, reason);
    } else {
        if (rw_is_requested(member))
            rw_await_resumption(waiter);
        rw_thread_remove(member);
        thread->stack = NULL;
        thread->opaque[0] = 0;
    }
}

rw_status rw_thread_detach(rw_thread *thread, rw_error *error)
{
    if (!runtime_of(thread))
        return rw_fail(error, RW_ERR_USAGE, "the thread is not attached");
    request asked = {{runtime_of(thread), detach, .error = error}, thread, NULL};
    return rw_waiter_run(&asked.waiter);
}

static void await_release(rw_waiter *waiter)
{
    if (rw_is_requested(waiter->self))
        rw_await_resumption(waiter);
}

/* Under ThreadSanitizer the native stub always comes here, since its own load is not seen. */
void rw_thread_arrive(rw_thread *thread)
{
    if (__atomic_load_n(&thread->request, __ATOMIC_ACQUIRE) & RW_STOP_REQUESTED)
        rw_waiter_run(&(rw_waiter){runtime_of(thread), .work = await_release});
    rw_announce_acquire(&thread->request);
}

static void stop_being_native(rw_waiter *waiter)
{
    if (waiter->self->is_held && !rw_is_stopper(waiter->world))
        rw_await_resumption(waiter);
    __atomic_store_n(&waiter->self->thread->is_native, 0, __ATOMIC_RELAXED);
}

void rw_thread_reclaim(rw_thread_state *member)
{
    if (rw_is_native(member))
        rw_waiter_run_unsaved(&(rw_waiter){member->runtime, .work = stop_being_native});
}

void rw_go_native(rw_thread *thread)
{
    rw_announce_release(&thread->is_native);
    rw_native_enter(thread);
}

typedef struct blocking_call {
    rw_stack *stack;
    void (*function)(void *context);
    void *context;
} blocking_call;

/* The function may call back in and yield, and the fiber then come back on another thread. */
static void call_as_native(void *context)
{
    const blocking_call *call = context;
    rw_stack *running = rw_running();
    rw_set_running(call->stack);
    rw_go_native(rw_stack_thread(call->stack));
    rw_arch_call_native(call->context, call->function);
    rw_set_running(running);
    rw_thread *thread = rw_stack_thread(call->stack);
    if (thread) {
        rw_native_leave(thread);
        rw_announce_acquire(&thread->request);
    }
}

void rw_call_blocking(rw_thread *thread, void (*function)(void *context), void *context)
{
    rw_call_precise(thread->stack, call_as_native,
                    &(blocking_call){thread->stack, function, context});
}

rw_thread *rw_stack_thread(const rw_stack *stack)
{
    return __atomic_load_n(&rw_state_of(stack)->thread, __ATOMIC_ACQUIRE);
}
