/* Which tier runs a function, and the resolvers by which compiled code reaches it. */
#include "vm/vm.h"

enum { MAX_MAP_VALUES = 1 << 22 };

static enum tier count_call(struct function *function, uint32_t hot)
{
    if (function->goal != TIER_MIXED)
        return function->goal;
    if (function->calls >= hot)
        return TIER_OPT;
    uint64_t calls = ++function->calls;
    return calls >= hot ? TIER_OPT : calls * calls >= hot ? TIER_BASELINE : TIER_INTERP;
}

static bool is_below(const struct body *body, enum tier tier)
{
    return (body ? body->tier : TIER_INTERP) < tier;
}

const struct body *choose_body(struct vm *vm, struct function *function)
{
    enum tier tier = count_call(function, vm->options->hot);
    if (tier == TIER_OPT && vm->debugger.is_attached)
        tier = TIER_BASELINE;
    if (is_below(function->body, tier)) {
        pthread_mutex_lock(&vm->lock);
        struct body *body = is_below(function->body, tier)
                                ? jit_compile(vm, function, tier, vm->debugger.is_attached)
                                : NULL;
        if (body)
            outgrow(vm, atomic_exchange(&function->body, body));
        pthread_mutex_unlock(&vm->lock);
    }
    return function->body;
}

const struct body *choose_loop_body(struct vm *vm, struct function *function)
{
    function->calls = vm->options->hot;
    return choose_body(vm, function);
}

struct function *find_callee(const struct vm *vm, const struct instruction *call, rw_word receiver)
{
    if (call->op == OP_CALL)
        return call->callee->definition;
    const struct type *type = type_of(vm, receiver);
    atomic_store_explicit(&call->site->receiver, type, memory_order_relaxed);
    return type->methods[call->callee->method_index];
}

static void bind_site(const struct vm *vm, struct call_site *site, rw_exit_record *record,
                      const void *target)
{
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
}

void unbind_calls(const struct program *program)
{
    for (uint32_t i = 0; i < program->function_count; i++) {
        const struct function *function = program->functions[i];
        for (uint32_t position = 0; position < function->length; position++)
            if (function->code[position].site)
                unbind_site(function->code[position].site);
    }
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

/* A map names every live slot at every safepoint. */
static bool is_too_big_to_compile(const struct function *function)
{
    uint64_t safepoints = 0;
    for (const struct instruction *at = function->code; at < function->code + function->length;
         at++)
        safepoints += at->op >= OP_LOOP || at->op == OP_NEW_RECORD || at->op == OP_NEW_ARRAY;
    return safepoints * function->slot_count > MAX_MAP_VALUES;
}

void prepare_functions(const struct vm *vm)
{
    const struct options *options = vm->options;
    for (uint32_t i = 0; i < vm->program->function_count; i++) {
        struct function *function = vm->program->functions[i];
        function->stack_check.resolve = grow_stack;
        create_call_sites(&vm->program->pool, function);
        if (is_too_big_to_compile(function))
            function->goal = TIER_INTERP;
        else if (options->tier != TIER_MIXED)
            function->goal = options->tier;
        else if (options->seeded && !function->keeps_goal)
            function->goal = (enum tier)(scramble(scramble(options->seed) + i) % (TIER_MIXED + 1));
    }
}
