/* What a collector calls: scan, as often as it likes; move objects and update the slots, at once
 * or later, on any thread; then settle.
 *
 * Each scan reports each root once. The first one also replaces every derived pointer by its
 * distance from its base, and settling adds the base back. So the stack must not run between the
 * two, and settling must follow a failed scan too. A scan with a range may leave alone the derived
 * pointers whose bases are outside it.
 *
 * None of this takes a lock or allocates. Different stacks can be scanned in parallel, each with
 * a visitor of its own. */
#ifndef ROOTWALK_SCAN_H
#define ROOTWALK_SCAN_H

#include <rootwalk/stack.h>

RW_BEGIN_DECLS

/* Slots of one type, in no set order. The array lasts for the call; the slots until the stack
 * runs, except RW_AMBIGUOUS ones, which may be copies and must not be written. Test each address
 * for 0 unless the visitor has a range. */
typedef struct rw_batch {
    rw_type type;
    size_t count;
    const rw_slot *slots;
    const rw_format *format; /* the runtime's */
} rw_batch;

/* rw_slot_load and rw_slot_store, for a batch's slot `index`. */
static inline uintptr_t rw_batch_load(const rw_batch *batch, size_t index)
{
    return rw_slot_load(batch->format, batch->type, batch->slots[index]);
}

static inline void rw_batch_store(const rw_batch *batch, size_t index, uintptr_t address)
{
    rw_slot_store(batch->format, batch->type, batch->slots[index], address);
}

/* What scans have met, before the range is applied. */
typedef struct rw_scan_stats {
    uint64_t frames_interpreted, frames_compiled;
    uint64_t frames_resolve;    /* resolve and poll records */
    uint64_t frames_transition; /* entry and exit records */
    uint64_t roots_slot, roots_register, roots_derived;
    uint64_t roots_pinned; /* those of the slots and registers that are RW_PINNED or RW_AMBIGUOUS */
    uint64_t fibers_scanned;
    uint64_t reserved[7];
} rw_scan_stats;

enum { RW_DEFAULT_WATERMARK_GAP = 16 };

/* Every scan fails with RW_ERR_USAGE, having done nothing, if `visit` is NULL, `types` is no set
 * of root types, or the range ends before it begins. */
typedef struct rw_visitor {
    /* It cannot fail or end the scan. It may move objects, and claim and scan other stacks, but
     * must not run managed code, or add or remove stacks, code, globals or handles. */
    void (*visit)(void *context, const rw_batch *batch);
    void *context;
    /* Unless `high` is 0, report only references with low <= address < high. */
    uintptr_t low, high;
    rw_scan_stats *stats; /* NULL, or every scan adds to it; one thread at a time */
    /* The types to report: RW_ALL_ROOTS, say, or RW_PINNING_ROOTS for a first scan, or a union of
     * RW_TYPE_BITs. With 0, the ordinary types are reported, and a reference of another fails the
     * scan with RW_ERR_USAGE, since the collector would mishandle it. */
    uint32_t types;
    /* With a range, and unless this is 0: skip what has not run since it held nothing in that
     * range, and keep the watermark about this many frames from the top. Any scan of a stack
     * without it, or with another range, takes that stack's watermark away. */
    uint32_t watermark_gap;
    uint64_t reserved[4];
} rw_visitor;

/* No other thread may be running the stack; if that one is attached, it is RW_ERR_USAGE. Fails with
 * RW_ERR_NO_MAP or RW_ERR_STACK after reporting the roots of the frames newer than the fault. */
rw_status rw_scan_stack(rw_stack *stack, const rw_visitor *visitor, rw_error *error);
/* Call it once all reported slots are updated. Reads no object; harmless if there was no scan.
 * A collection that claims stacks still ends with rw_settle. */
void rw_settle_stack(rw_stack *stack);

/* Global roots, and strong and pinned handles. This and the next two need no settling, and fail
 * as rw_visitor says. This also fails with RW_ERR_USAGE if stacks may have been skipped because the
 * last collection did not end with rw_settle. */
rw_status rw_scan_globals(rw_runtime *runtime, const rw_visitor *visitor, rw_error *error);
/* The tables given to rw_code_set_roots. */
rw_status rw_scan_code(rw_runtime *runtime, const rw_visitor *visitor, rw_error *error);
/* Weak handles, as RW_REF; the range and `types` apply. Once it knows what lives, before or after
 * settling, the collector updates or clears each. It counts no roots. */
rw_status rw_scan_weak(rw_runtime *runtime, const rw_visitor *visitor, rw_error *error);

/* Globals, code, and every stack that is claimed, having claimed those that are roots. Stops at
 * the first failure. With a `watermark_gap` it claims every stack that may refer to the range,
 * owned or not, so a fiber that was found dead must have been destroyed by then. */
rw_status rw_scan(rw_runtime *runtime, const rw_visitor *visitor, rw_error *error);
/* Ends the collection: settles every stack, and forgets the claims. */
void rw_settle(rw_runtime *runtime);

/* Every stack is a root but an owned fiber that is not active. Such a one is part of some object:
 * on reaching that, the collector claims the stack, and scans it if this returns true, which it
 * does once per collection. Any thread may claim. */
bool rw_stack_claim(rw_stack *stack);
/* For any thread, during a collection. */
bool rw_stack_is_root(const rw_stack *stack);

/* The stack after `stack`, or the first if that is NULL; for a collector that shares out the work,
 * or that claims them all in a minor collection. Only during a collection. */
rw_stack *rw_stack_next(rw_runtime *runtime, const rw_stack *stack);

RW_END_DECLS

#endif
