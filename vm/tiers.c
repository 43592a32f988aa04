/* Which tier runs a function, and when it is compiled. */
#include "vm/vm.h"

enum { MAX_MAP_VALUES = 1 << 22 };

static enum tier count_call(struct function *function, uint64_t hot)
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
    function->calls = (uint32_t)vm->options->hot;
    return choose_body(vm, function);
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

void choose_goals(const struct vm *vm)
{
    const struct options *options = vm->options;
    for (uint32_t i = 0; i < vm->program->function_count; i++) {
        struct function *function = vm->program->functions[i];
        if (is_too_big_to_compile(function))
            function->goal = TIER_INTERP;
        else if (options->tier != TIER_MIXED)
            function->goal = options->tier;
        else if (options->seeded && !function->keeps_goal)
            function->goal = (enum tier)(scramble(scramble(options->seed) + i) % (TIER_MIXED + 1));
    }
}
