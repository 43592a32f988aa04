/* The resolvers by which compiled code reaches a function. */
#include "vm/vm.h"

struct function *find_callee(const struct vm *vm, const struct instruction *call, rw_word receiver)
{
    if (call->op == OP_CALL)
        return call->callee->definition;
    const struct type *type = type_of(vm, receiver);
    atomic_store_explicit(&call->site->receiver, type, memory_order_relaxed);
    return type->methods[call->callee->method_index];
}

static void bind_site(struct vm *vm, struct call_site *site, rw_exit_record *record,
                      const void *target)
{
    if (!atomic_exchange(&site->is_bound, true))
        site->next_bound = atomic_exchange(&vm->bound, site);
    if (site->call->op == OP_CALL_METHOD) {
        const struct type *type = type_of(vm, *rw_resolve_argument(record, 0));
        struct binding *binding = &type->bindings[site->call->callee->method_index];
        binding->target = target;
        site->binding = binding;
    } else {
        site->target = target;
    }
}

/* What a resolver returns to have the call made. */
static const void *make_call(struct task *task, struct function *callee, const struct body *body,
                             rw_exit_record *record)
{
    if (body)
        return body->start;
    rw_resolve_take_arguments(record, interpreter_arguments(task, callee));
    rw_word result = interpret(task, push_frame(task, NULL, callee));
    unwind_compiled(task);
    return rw_resolve_return(record, &(rw_result){.integers = {result}, .floats = {result}});
}

static const void *resolve_call(rw_resolver *resolver, rw_exit_record *record)
{
    struct call_site *site = (struct call_site *)resolver;
    struct task *task = rw_running_stack->context;
    safepoint(task);
    const rw_word *receiver = rw_resolve_argument(record, 0);
    struct function *callee = find_callee(task->vm, site->call, receiver ? *receiver : 0);
    const struct body *body = choose_body(task->vm, callee);
    /* Until the callee is in its last tier, calls come here to be counted. */
    if (body && (body->tier == callee->goal || body->tier == TIER_OPT))
        bind_site(task->vm, site, record, body->start);
    return make_call(task, callee, body, record);
}

static void unbind_site(struct call_site *site)
{
    static const struct binding unbound;
    site->target = (const void *)rw_resolve_stub;
    site->binding = &unbound;
    site->is_bound = false;
}

void unbind_calls(struct vm *vm)
{
    for (struct call_site *site = atomic_exchange(&vm->bound, NULL); site; site = site->next_bound)
        unbind_site(site);
}

static void create_call_sites(struct pool *pool, const struct function *function)
{
    for (struct instruction *at = function->code; at < function->code + function->length; at++) {
        if (is_call(at)) {
            at->site = pool_allocate(pool, 1, sizeof *at->site);
            at->site->resolver = (rw_resolver){resolve_call, at->callee->stack_check.signature};
            at->site->call = at;
            unbind_site(at->site);
        }
    }
}

void fail_overflow(const struct function *function)
{
    fail_at(function->where, "stack overflow in %s", function->name);
}

/* The stack is handed out by doubling, so that ordinary recursion stops, collects and goes on
 * with a frame not yet built. */
static const void *grow_stack(rw_resolver *resolver, rw_exit_record *record)
{
    struct function *function = (struct function *)resolver;
    struct task *task = rw_running_stack->context;
    safepoint(task);
    size_t size = task->stack_start - task->stack_limit;
    size_t most = task->stack_size;
    if (size >= most)
        fail_overflow(function);
    task->stack_limit = task->stack_start - (2 * size < most ? 2 * size : most);
    /* The body that came here has no frame, so it may have been unloaded. */
    const struct body *body = function->body;
    return make_call(task, function, body ? body : choose_body(task->vm, function), record);
}

void prepare_calls(struct program *program)
{
    for (uint32_t i = 0; i < program->function_count; i++) {
        program->functions[i]->stack_check.resolve = grow_stack;
        create_call_sites(&program->pool, program->functions[i]);
    }
}
