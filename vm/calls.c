/* Which tier runs a function, and the resolvers by which compiled code reaches it. */
#include "vm/vm.h"

enum { BASELINE_CALLS = 10, OPT_CALLS = 100 };

static enum tier count_call(struct function *function)
{
    if (function->goal != TIER_MIXED)
        return function->goal;
    if (function->calls >= OPT_CALLS)
        return TIER_OPT;
    uint32_t calls = ++function->calls;
    return calls >= OPT_CALLS ? TIER_OPT : calls >= BASELINE_CALLS ? TIER_BASELINE : TIER_INTERP;
}

static bool is_below(const struct body *body, enum tier tier)
{
    return (body ? body->tier : TIER_INTERP) < tier;
}

const struct body *choose_body(struct vm *vm, struct function *function)
{
    enum tier tier = count_call(function);
    if (is_below(function->body, tier)) {
        pthread_mutex_lock(&vm->lock);
        struct body *old = function->body;
        if (is_below(old, tier)) {
            function->body = jit_compile(vm, function, tier);
            if (old) {
                old->next = vm->outgrown;
                vm->outgrown = old;
            }
        }
        pthread_mutex_unlock(&vm->lock);
    }
    return function->body;
}

struct function *find_override(const struct vm *vm, const struct function *method, rw_word receiver)
{
    return type_of(vm, receiver)->methods[method->method_index];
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

static const void *resolve_call(rw_resolver *resolver, rw_exit_record *record)
{
    struct call_site *site = (struct call_site *)resolver;
    struct task *task = rw_running_stack->context;
    safepoint(task);
    struct function *callee = site->call->callee;
    if (site->call->op == OP_CALL_METHOD)
        callee = find_override(task->vm, callee, *rw_resolve_argument(record, 0));
    const struct body *body = choose_body(task->vm, callee);
    if (body) {
        /* Until the callee is in its last tier, calls come here to be counted. */
        if (callee->goal != TIER_MIXED || body->tier == TIER_OPT)
            bind_site(task->vm, site, record, body->start);
        return body->start;
    }
    rw_resolve_take_arguments(record, interpreter_arguments(task, callee));
    rw_word result = interpret(task, callee);
    return rw_resolve_return(record, &(rw_result){.integers = {result}, .floats = {result}});
}

struct call_site *create_call_site(struct pool *pool, const struct instruction *call)
{
    static const struct binding unbound;
    struct call_site *site = pool_allocate(pool, 1, sizeof *site);
    site->resolver = (rw_resolver){resolve_call, call->callee->stack_check.signature};
    site->target = (const void *)rw_resolve_stub;
    site->binding = &unbound;
    site->call = call;
    return site;
}

void fail_overflow(const struct function *function)
{
    fail_at(function->where, "stack overflow in %s", function->name);
}

/* The stack is handed out by doubling, so that ordinary recursion stops, collects and goes on
 * with a frame not yet built. */
static const void *grow_stack(rw_resolver *resolver, rw_exit_record *record)
{
    (void)record;
    const struct function *function = (const struct function *)resolver;
    struct task *task = rw_running_stack->context;
    safepoint(task);
    size_t size = task->stack_start - task->stack_limit;
    size_t most = task->stack_size;
    if (size >= most)
        fail_overflow(function);
    task->stack_limit = task->stack_start - (2 * size < most ? 2 * size : most);
    /* The body that came here has no frame, so it may have been unloaded. */
    return function->body->start;
}

/* SplitMix64's mixer: neighbouring seeds must give unrelated tiers. */
static uint64_t scramble(uint64_t word)
{
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

void prepare_functions(const struct vm *vm)
{
    const struct options *options = vm->options;
    for (uint32_t i = 0; i < vm->program->function_count; i++) {
        struct function *function = vm->program->functions[i];
        function->stack_check.resolve = grow_stack;
        if (options->tier != TIER_MIXED)
            function->goal = options->tier;
        else if (options->seeded && !function->keeps_goal)
            function->goal = (enum tier)(scramble(scramble(options->seed) + i) % (TIER_MIXED + 1));
    }
}
