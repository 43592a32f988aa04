/* Which tier runs a function, and the resolvers by which compiled code reaches it. */
#include "vm/vm.h"

enum { BASELINE_CALLS = 10, OPT_CALLS = 100 };

const void *choose_code(struct vm *vm, struct function *function)
{
    enum tier tier = function->goal;
    if (tier == TIER_MIXED) {
        if (++function->calls >= OPT_CALLS)
            tier = function->goal = TIER_OPT;
        else
            tier = function->calls >= BASELINE_CALLS ? TIER_BASELINE : TIER_INTERP;
    }
    if (tier != function->tier) {
        function->entry = jit_compile(vm, function, tier);
        function->tier = tier;
    }
    return function->entry;
}

struct function *find_override(const struct thread *thread, const struct function *method,
                               rw_word receiver)
{
    return type_of(thread, receiver)->methods[method->method_index];
}

static const void *resolve_call(rw_resolver *resolver, rw_exit_record *record)
{
    struct call_site *site = (struct call_site *)resolver;
    struct thread *thread = rw_running_stack->context;
    safepoint(thread);
    struct function *callee = site->call->callee;
    if (site->call->op == OP_CALL_METHOD) {
        rw_word receiver = *rw_resolve_argument(record, 0);
        callee = find_override(thread, callee, receiver);
        site->class_key =
            rw_object_header(&type_of(thread, receiver)->class, 0) | RW_HEADER_GC_BITS;
    }
    const void *code = choose_code(thread->vm, callee);
    if (code) {
        /* Until the callee is in its last tier, calls come here to be counted. */
        if (callee->goal != TIER_MIXED)
            site->target = code;
        return code;
    }
    rw_resolve_take_arguments(record, interpreter_arguments(thread, callee));
    rw_word result = interpret(thread, callee);
    return rw_resolve_return(record, &(rw_result){.integers = {result}, .floats = {result}});
}

struct call_site *create_call_site(struct pool *pool, const struct instruction *call)
{
    struct call_site *site = pool_allocate(pool, 1, sizeof *site);
    site->resolver = (rw_resolver){resolve_call, call->callee->stack_check.signature};
    site->target = (const void *)rw_resolve_stub;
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
    struct thread *thread = rw_running_stack->context;
    safepoint(thread);
    size_t size = thread->stack_start - thread->stack_limit;
    size_t most = thread->vm->options->stack_limit;
    if (size >= most)
        fail_overflow(function);
    thread->stack_limit = thread->stack_start - (2 * size < most ? 2 * size : most);
    return function->entry;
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
        else if (options->seeded)
            function->goal = (enum tier)(scramble(scramble(options->seed) + i) % TIER_MIXED);
    }
}
