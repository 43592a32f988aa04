/* Stopping threads at safepoints. All of this is optional: a host that stops its threads by other
 * means need not attach them.
 *
 * An attached thread is *managed* or *native*. A managed thread may touch the heap, and must poll
 * often. A native one must not touch the heap, its roots or its stack's records; nobody waits for
 * it, and it stops on its way back.
 *
 * No call here is a cancellation point. A thread may be attached to several runtimes. Where their
 * stops would otherwise wait for each other, a safepoint of one is then a safepoint of all. */
#ifndef ROOTWALK_THREAD_H
#define ROOTWALK_THREAD_H

#include <rootwalk/stack.h>
#include <sys/types.h>

RW_BEGIN_DECLS

enum { RW_STOP_REQUESTED = 1 };

/* The host provides it, wherever its code can reach `request` with one load, such as in a
 * thread-local. It stays put from attaching to detaching. */
typedef struct rw_thread {
    /* A poll tests this word, and if it is not 0, calls rw_poll_stub or rw_thread_poll. The bits
     * above RW_STOP_REQUESTED are the host's, to set and clear atomically. */
    rw_word request;
    rw_word is_native;
    rw_stack *stack; /* the one that it runs now: its own, or a fiber */
    rw_word opaque[13];
} rw_thread;

/* Attaches the calling thread as managed, and makes its stack. Waits for a stop that is under way.
 * Sets all of `thread`, so `request` begins as 0. `name`, for errors, is copied.
 * Fails with RW_ERR_USAGE if it is attached to this runtime already, RW_ERR_SYSTEM if the kernel
 * refuses membarrier(2), or RW_ERR_MEMORY. */
rw_status rw_thread_attach(rw_runtime *runtime, rw_thread *thread, const char *name,
                           rw_error *error);

/* By the thread itself, before it ends. Destroys its stack. Fails with RW_ERR_USAGE if it still has
 * frames or scopes, is on a fiber, or has stopped others. If a thread ends without this, the
 * next stop fails and says so, and the runtime forgets the thread. */
rw_status rw_thread_detach(rw_thread *thread, rw_error *error);

/* The attached thread on which the stack is active, or NULL. Async-signal-safe. */
rw_thread *rw_stack_thread(const rw_stack *stack);

/* The slow path of the inline functions below; only they call it. */
void rw_thread_arrive(rw_thread *thread);

/* A safepoint for C code and interpreters. It is what a stack's `poll` does by default. */
static inline void rw_thread_poll(rw_thread *thread)
{
    if (__builtin_expect(
            (__atomic_load_n(&thread->request, __ATOMIC_ACQUIRE) & RW_STOP_REQUESTED) != 0, 0))
        rw_thread_arrive(thread);
}

/* Put these around whatever blocks or runs long. Objects may move in between. Native code calls
 * back in by leaving first, and entering again afterwards. For compiled code there is
 * rw_native_stub, and for conservative frames rw_call_blocking. */
static inline void rw_native_enter(rw_thread *thread)
{
    __atomic_store_n(&thread->is_native, 1, __ATOMIC_RELEASE);
}

static inline void rw_native_leave(rw_thread *thread)
{
    __atomic_store_n(&thread->is_native, 0, __ATOMIC_RELAXED);
    /* The stopper's membarrier is the fence between that store and the poll's load. */
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    rw_thread_poll(thread);
}

/* As rw_exit_stub, but the function runs as native code if the thread is attached. */
void rw_native_stub(void);

/* Calls `function` as native code, with the registers of conservative frames saved. */
void rw_call_blocking(rw_thread *thread, void (*function)(void *context), void *context);

enum { RW_NO_TIMEOUT = 0 };

/* Stops every attached thread but the caller, who need not be attached. Stops take turns, so this
 * is a safepoint. Fails, with all threads running again, with RW_ERR_TIMEOUT, which names a thread
 * that did not arrive in time; or with RW_ERR_USAGE if the caller has a stop under way, a thread
 * has ended while attached, or a fork has torn the runtime. */
rw_status rw_world_stop(rw_runtime *runtime, uint32_t timeout_ms, rw_error *error);

/* The same for one thread, whose stack the caller may then walk. Also fails with RW_ERR_USAGE if
 * `thread` is not attached; it is read only if it is. */
rw_status rw_thread_stop(rw_runtime *runtime, const rw_thread *thread, uint32_t timeout_ms,
                         rw_error *error);

/* Ends the caller's stop, of either kind. Harmless if it has none. It may call the allocator
 * afterwards, to give later scans more room for their notes, and does without if that refuses. */
void rw_world_resume(rw_runtime *runtime);

/* fork(2), at a moment when no other thread is using the runtime: it stops the world, unless the
 * caller has done so. `*child` is 0 in the child, which can go on collecting. The other attached
 * threads are forgotten there, and the fibers that they were running have finished. Handlers given
 * to pthread_atfork must not call the library. With librootwalk-gc, use rw_heap_fork.
 * Fails as rw_world_stop does, or with RW_ERR_SYSTEM.
 *
 * The same holds after a plain fork, unless another thread was collecting, or was in a call that
 * changes the runtime. The runtime is then torn, and every stop in the child fails. */
rw_status rw_fork(rw_runtime *runtime, uint32_t timeout_ms, pid_t *child, rw_error *error);

/* For a collector with locks of its own, and any thread: a number that grows in the child of each
 * fork. It makes no system call. */
uint64_t rw_runtime_forks(rw_runtime *runtime);

RW_END_DECLS

#endif
