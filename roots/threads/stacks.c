#include "arch/offsets.h"
#include "roots/threads/fiber.h"

#include <rootwalk/scan.h>

static_assert(STACK_VECTOR_SIZE == offsetof(rw_stack_state, vector_size) &&
                  STACK_THREAD == offsetof(rw_stack_state, thread) &&
                  STACK_RESUMER == offsetof(rw_stack_state, resumer) &&
                  STACK_DISPATCH == offsetof(rw_stack_state, dispatch) &&
                  STACK_ARRIVE == offsetof(rw_stack_state, arrive),
              "rw_stack_state");

static void poll_thread(rw_stack *stack, struct rw_exit_record *record)
{
    (void)record;
    if (rw_state_of(stack)->thread)
        rw_thread_poll(rw_state_of(stack)->thread);
}

void rw_stack_list(rw_stack_state *state, bool listed)
{
    if (listed && !state->is_listed)
        LIST_INSERT_HEAD(&state->runtime->awake, state, awake_link);
    else if (!listed && state->is_listed)
        LIST_REMOVE(state, awake_link);
    state->is_listed = listed;
}

void rw_stack_wake(rw_stack *stack)
{
    rw_stack_state *state = rw_state_of(stack);
    if (!state->watermark.is_clean)
        return;
    rw_runtime_lock(state->runtime);
    rw_stack_list(state, true);
    state->watermark.is_clean = false;
    pthread_mutex_unlock(&state->runtime->lock);
}

void rw_stack_touch(rw_stack *stack)
{
    rw_state_of(stack)->watermark.is_touched = true;
    rw_stack_wake(stack);
}

rw_status rw_stack_insert(rw_runtime *runtime, const rw_stack_state *initial, rw_stack **stack,
                          rw_error *error)
{
    rw_stack_state *state = rw_zeroed(&runtime->allocator, sizeof *state);
    if (!state)
        return rw_fail(error, RW_ERR_MEMORY, "out of memory for a stack");
    *state = *initial;
    state->runtime = runtime;
    state->stack.poll = poll_thread;
    state->dispatch = rw_barrier_dispatch;
    state->arrive = rw_thread_arrive;
    state->vector_size = runtime->vector_size;
    rw_runtime_lock(runtime);
    LIST_INSERT_HEAD(&runtime->stacks, state, link);
    rw_stack_list(state, true);
    pthread_mutex_unlock(&runtime->lock);
    *stack = &state->stack;
    return RW_OK;
}

rw_status rw_stack_create(rw_runtime *runtime, rw_stack **stack, rw_error *error)
{
    return rw_stack_insert(runtime, &(rw_stack_state){.state = RW_FIBER_ACTIVE}, stack, error);
}

void rw_stack_destroy(rw_stack *stack)
{
    if (!stack)
        return;
    rw_stack_state *state = rw_state_of(stack);
    rw_runtime *runtime = state->runtime;
    rw_runtime_lock(runtime);
    LIST_REMOVE(state, link);
    rw_stack_list(state, false);
    pthread_mutex_unlock(&runtime->lock);
    rw_fibers_finish_above(state);
    if (state->resumer)
        rw_state_of(state->resumer)->resumee = NULL;
    if (rw_running() == stack)
        rw_set_running(NULL);
    rw_forget_frames(stack, UINTPTR_MAX);
    rw_log_clear(&state->unsettled.pairs, &runtime->logs);
    rw_log_clear(&state->watermark.young_slots, &runtime->logs);
    if (state->is_fiber)
        rw_fiber_abandon(state);
    rw_release(&runtime->allocator, state, sizeof *state);
}

void rw_stack_allow_objects(rw_stack *stack, const void *memory, size_t size)
{
    rw_stack_state *state = rw_state_of(stack);
    state->allows_objects = true;
    if (!state->is_fiber) {
        state->low = (uintptr_t)memory;
        state->high = state->low + size;
    }
}

void rw_stack_run_on(rw_stack *stack, rw_thread_state *member, rw_stack *resumer)
{
    rw_stack_state *state = rw_state_of(stack);
    state->resumer = resumer;
    /* The child of a fork goes by `member`, so that is set whenever `thread` is. */
    if (member)
        atomic_store_explicit(&state->member, member, memory_order_release);
    __atomic_store_n(&state->thread, member ? member->thread : NULL, __ATOMIC_RELEASE);
    atomic_store_explicit(&state->member, member, memory_order_release);
}

void rw_forget_frames(rw_stack *stack, uintptr_t sp)
{
    rw_rewrites_forget_frames(stack, sp);
    rw_barriers_forget(stack, sp);
}

/* Added to a checkpoint's `running`, if the thread was native. */
enum { WAS_NATIVE = 1 };

rw_checkpoint rw_stack_checkpoint(const rw_stack *stack)
{
    const rw_thread_state *member = rw_state_of(stack)->member;
    uintptr_t flag = member && rw_is_native(member) ? WAS_NATIVE : 0;
    return (rw_checkpoint){stack->top, (rw_stack *)((uintptr_t)rw_running() | flag)};
}

/* The highest `sp` that a patch which was skipped can have. The records tell, unless compiled code
 * has called C directly; then it goes by the caller's own. */
static uintptr_t skipped_up_to(const rw_record *top, uintptr_t callers_sp)
{
    for (const rw_record *record = top; record; record = record->older) {
        if (record->kind == RW_FRAME_ENTRY)
            return callers_sp;
        if (record->kind == RW_FRAME_DEOPT && rw_deopt_barrier((const rw_deopt *)record))
            return rw_deopt_barrier((const rw_deopt *)record)->sp - 1;
        if (rw_is_exit(record->kind))
            return ((const rw_exit_record *)record)->sp - 1;
    }
    return UINTPTR_MAX;
}

static bool lies_in(const rw_stack_state *fiber, uintptr_t address)
{
    return address - fiber->low < fiber->high - fiber->low;
}

/* Whether the caller runs on the stack itself: not on a fiber above it, or on another thread. */
static bool is_callers(const rw_stack_state *state, uintptr_t callers_sp)
{
    if (state->member && state->member != rw_own_state(state->runtime))
        return false;
    while ((state = rw_state_of(state->resumee)))
        if (lies_in(state, callers_sp))
            return false;
    return true;
}

/* The chain is cut back first, since a stop may hold a native thread at any moment. */
void rw_stack_drop_from(rw_stack *stack, rw_checkpoint checkpoint, uintptr_t callers_sp)
{
    rw_stack_state *state = rw_state_of(stack);
    /* After a jump out of a fiber, a thread's `stack` is still that fiber. */
    while (state->resumer && !lies_in(state, callers_sp) &&
           !lies_in(state, (uintptr_t)checkpoint.top))
        state = rw_state_of(stack = state->resumer);
    const bool is_own = is_callers(state, callers_sp);
    rw_thread_state *member = is_own ? state->member : NULL;
    __atomic_store_n(&stack->top, checkpoint.top, __ATOMIC_RELAXED);
    rw_set_running((rw_stack *)((uintptr_t)checkpoint.running & ~(uintptr_t)WAS_NATIVE));
    if (member) {
        rw_thread_reclaim(member);
        member->thread->stack = stack;
    }
    if (is_own)
        rw_fibers_finish_above(state);
    rw_forget_frames(stack, skipped_up_to(stack->top, callers_sp));
    if (member && (uintptr_t)checkpoint.running & WAS_NATIVE)
        rw_go_native(member->thread);
}

rw_stack *rw_stack_next(rw_runtime *runtime, const rw_stack *stack)
{
    if (!stack)
        rw_catch_up_with_fork(runtime);
    return (rw_stack *)(stack ? LIST_NEXT(rw_state_of(stack), link) : LIST_FIRST(&runtime->stacks));
}

rw_status rw_stack_check_stopped(const rw_stack *stack, rw_error *error)
{
    const rw_thread_state *member = rw_state_of(stack)->member;
    if (member && member->has_ended)
        return rw_fail_ended(member, error);
    if (!member || member->is_held ||
        (pthread_equal(member->id, pthread_self()) && member->process == rw_os_process()))
        return RW_OK;
    return rw_fail(error, RW_ERR_USAGE,
                   "thread %s may be running this stack; stop it first, with rw_world_stop or "
                   "rw_thread_stop",
                   member->name);
}
