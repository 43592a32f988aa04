#include "roots/claim.h"

#include "roots/runtime.h"

#include <rootwalk/scan.h>

bool rw_stack_is_root(const rw_stack *stack)
{
    return !rw_state_of(stack)->is_owned || rw_fiber_state_of(stack) == RW_FIBER_ACTIVE;
}

static bool take_released(rw_claim *claim, const rw_runtime *runtime)
{
    uint64_t now = runtime->collection;
    if (claim->released_in != now)
        return false;
    const rw_self *claimant = claim->claimant;
    return (!claimant || claimant == rw_this_thread() ||
            claim->stops_before != runtime->world.stops_ended) &&
           atomic_compare_exchange_strong(&claim->released_in, &now, 0);
}

bool rw_stack_claim(rw_stack *stack)
{
    const rw_runtime *runtime = rw_state_of(stack)->runtime;
    rw_claim *claim = &rw_state_of(stack)->claim;
    uint64_t now = runtime->collection;
    bool is_new = atomic_load_explicit(&claim->made_in, memory_order_relaxed) != now &&
                  atomic_exchange(&claim->made_in, now) != now;
    if (!is_new && !take_released(claim, runtime))
        return false;
    atomic_store_explicit(&claim->claimant, rw_this_thread(), memory_order_relaxed);
    return true;
}

void rw_claim_release(rw_stack *stack)
{
    const rw_runtime *runtime = rw_state_of(stack)->runtime;
    rw_claim *claim = &rw_state_of(stack)->claim;
    if (claim->made_in != runtime->collection)
        return;
    if (claim->claimant != rw_this_thread())
        claim->claimant = NULL;
    claim->stops_before = runtime->world.stops_ended;
    claim->released_in = runtime->collection;
}
