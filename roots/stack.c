#include "arch/offsets.h"
#include "roots/fiber.h"

#include <rootwalk/scan.h>

static_assert(STACK_VECTOR_SIZE == offsetof(rw_stack_state, vector_size) &&
                  STACK_THREAD == offsetof(rw_stack_state, thread) &&
                  STACK_RESUMER == offsetof(rw_stack_state, resumer) &&
                  STACK_DIVERT == offsetof(rw_stack_state, divert) &&
                  STACK_ARRIVE == offsetof(rw_stack_state, arrive),
              "rw_stack_state");

__thread rw_stack *rw_running_stack __attribute__((tls_model("initial-exec")));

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
    if (!state->watermark.is_asleep)
        return;
    pthread_mutex_lock(&state->runtime->lock);
    rw_stack_list(state, true);
    state->watermark.is_asleep = false;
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
    state->divert = rw_divert;
    state->arrive = rw_thread_arrive;
    state->vector_size = runtime->vector_size;
    pthread_mutex_lock(&runtime->lock);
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
    pthread_mutex_lock(&runtime->lock);
    LIST_REMOVE(state, link);
    rw_stack_list(state, false);
    pthread_mutex_unlock(&runtime->lock);
    rw_patches_forget(stack, UINTPTR_MAX);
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

rw_checkpoint rw_stack_checkpoint(const rw_stack *stack)
{
    return (rw_checkpoint){stack->top, rw_running_stack};
}

/* The highest `sp` that a patch which was skipped can have. The records tell, unless compiled code
 * has called C directly; then it goes by the caller's own. */
static uintptr_t skipped_up_to(const rw_record *top, uintptr_t callers_sp)
{
    for (const rw_record *record = top; record; record = record->older) {
        if (record->kind == RW_FRAME_ENTRY)
            return callers_sp;
        if (record->kind == RW_FRAME_DEOPT && rw_deopt_patch((const rw_deopt *)record))
            return rw_deopt_patch((const rw_deopt *)record)->sp - 1;
        if (rw_is_exit(record->kind))
            return ((const rw_exit_record *)record)->sp - 1;
    }
    return UINTPTR_MAX;
}

__attribute__((noinline)) void rw_stack_drop(rw_stack *stack, rw_checkpoint checkpoint)
{
    stack->top = checkpoint.top;
    rw_running_stack = checkpoint.running;
    rw_patches_forget(stack, skipped_up_to(stack->top, (uintptr_t)__builtin_dwarf_cfa()));
}

rw_stack *rw_stack_next(rw_runtime *runtime, const rw_stack *stack)
{
    return (rw_stack *)(stack ? LIST_NEXT(rw_state_of(stack), link) : LIST_FIRST(&runtime->stacks));
}

bool rw_stack_is_root(const rw_stack *stack)
{
    return !rw_state_of(stack)->is_owned || rw_fiber_state_of(stack) == RW_FIBER_ACTIVE;
}

bool rw_stack_claim(rw_stack *stack)
{
    rw_stack_state *state = rw_state_of(stack);
    uint64_t now = state->runtime->collection;
    return atomic_load_explicit(&state->claimed_in, memory_order_relaxed) != now &&
           atomic_exchange(&state->claimed_in, now) != now;
}

rw_status rw_stack_check_stopped(const rw_stack *stack, rw_error *error)
{
    const rw_thread *thread = rw_stack_thread(stack);
    if (!thread || __atomic_load_n(&rw_member_of(thread)->is_held, __ATOMIC_ACQUIRE) ||
        pthread_equal(rw_member_of(thread)->id, pthread_self()))
        return RW_OK;
    return rw_fail(error, RW_ERR_USAGE,
                   "thread %.*s may be running this stack; stop it first, with rw_world_stop or "
                   "rw_thread_stop",
                   rw_thread_name_cut(thread), rw_member_of(thread)->name);
}
