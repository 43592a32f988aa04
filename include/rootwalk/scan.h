/* What a collector calls: scan, as often as it likes; move objects and update the slots, at once
 * or later, on any thread; then settle.
 *
 * Each scan reports each root once. The first one also replaces every derived pointer by its
 * distance from its base, and settling adds the base back. So the stack must not run between the
 * two, and settling must follow a failed scan too.
 *
 * None of this takes a lock or allocates. Different stacks can be scanned in parallel, each with
 * a visitor of its own. */
#ifndef ROOTWALK_SCAN_H
#define ROOTWALK_SCAN_H

#include <rootwalk/stack.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Slots of one type, in no set order. The array lasts for the call; the slots until the stack
 * runs. With no range, an RW_REF slot may be null; the other types always hold a reference. */
typedef struct rw_batch {
    rw_type type;
    size_t count;
    const rw_slot *slots;
} rw_batch;

/* What scans have met, before the range is applied. */
typedef struct rw_scan_stats {
    uint64_t frames_interp, frames_compiled;
    uint64_t frames_resolve;    /* resolve and poll records */
    uint64_t frames_transition; /* entry and exit records */
    uint64_t roots_slot, roots_register, roots_derived;
} rw_scan_stats;

typedef struct rw_visitor {
    void (*visit)(void *context, const rw_batch *batch);
    void *context;
    /* Unless `high` is 0, report only references with low <= address < high. */
    uintptr_t low, high;
    rw_scan_stats stats; /* every scan adds to it */
} rw_visitor;

/* No other thread may be running the stack. Fails with RW_ERR_NO_MAP or RW_ERR_STACK, after
 * reporting the roots of the frames newer than the one at fault. */
rw_status rw_scan_stack(rw_stack *stack, rw_visitor *visitor, rw_error *error);
/* Call it once all reported slots are updated. Reads no object; harmless if there was no scan. */
void rw_settle_stack(rw_stack *stack);

void rw_scan_globals(rw_runtime *runtime, rw_visitor *visitor);
/* The tables given to rw_code_hold. */
void rw_scan_code(rw_runtime *runtime, rw_visitor *visitor);

/* Globals, code and every stack. Stops at the first stack that fails. */
rw_status rw_scan(rw_runtime *runtime, rw_visitor *visitor, rw_error *error);
void rw_settle(rw_runtime *runtime);

#ifdef __cplusplus
}
#endif
#endif
