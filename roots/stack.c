#include "roots/runtime.h"

__thread rw_stack *rw_running_stack __attribute__((tls_model("initial-exec")));

static void ignore_poll(rw_stack *stack, struct rw_exit_record *record)
{
    (void)stack;
    (void)record;
}

rw_status rw_stack_create(rw_runtime *runtime, rw_stack **stack, rw_error *error)
{
    rw_stack_state *state = rw_zeroed(&runtime->allocator, sizeof *state);
    if (!state)
        return rw_fail(error, RW_ERR_MEMORY, "out of memory for a stack");
    state->runtime = runtime;
    state->stack.poll = ignore_poll;
    state->stack.vector_size = runtime->vector_size;
    pthread_mutex_lock(&runtime->lock);
    LIST_INSERT_HEAD(&runtime->stacks, state, link);
    pthread_mutex_unlock(&runtime->lock);
    *stack = &state->stack;
    return RW_OK;
}

void rw_stack_destroy(rw_stack *stack)
{
    if (!stack)
        return;
    rw_stack_state *state = rw_state_of(stack);
    rw_runtime *runtime = state->runtime;
    pthread_mutex_lock(&runtime->lock);
    LIST_REMOVE(state, link);
    pthread_mutex_unlock(&runtime->lock);
    rw_release(&runtime->allocator, state, sizeof *state);
}

rw_mark rw_stack_mark(const rw_stack *stack)
{
    return (rw_mark){stack->top, rw_running_stack};
}

void rw_stack_drop(rw_stack *stack, rw_mark mark)
{
    stack->top = mark.top;
    rw_running_stack = mark.running;
}
