/* Patched return addresses. One mechanism serves both frames that a return slot lies between: the
 * callee may be watched, and the caller marked.
 *
 * A patch goes by the stack pointer at that return, which is the caller's `sp` and the callee's
 * `base`. It stands for the return slot, which a tail call can move on AArch64. */
#pragma once

#include "roots/stack/root_sink.h"
#include "roots/walk/activation.h"

#include <rootwalk/cursor.h>
#include <rootwalk/deopt.h>

typedef struct rw_barrier {
    struct rw_barrier *next;
    uintptr_t sp;
    uintptr_t pc; /* the true return address */
    /* Where a walk last saw the return slot. It holds rw_arch_barrier if `is_applied`. */
    rw_word *slot;
    rw_key key;
    bool is_applied;

    bool is_watched;
    rw_type result_type;
    void *watch_context;

    uint32_t reasons;
    uint32_t holds; /* by prepared rewrites, or the deoptimisation that has its buffer */
    bool was_dropped_to;
    rw_result dropped_result;
    /* The reserved buffer, or NULL: `value_count` values, and then the levels. Until the frame is
     * captured, only the values that were written are filled in. */
    rw_captured *buffer;
    size_t buffer_size;
    uint32_t value_count;
} rw_barrier;

/* A stack's patches, hashed. Zeros make none. Only whoever may walk the stack changes them. */
typedef struct rw_barriers {
    rw_barrier **buckets;
    size_t bucket_count, count;
    uint64_t version; /* changes when they are made, freed or lifted, and when the stack moves */
    bool any_written; /* one of them may have RW_REASON_WRITTEN */
    bool are_lifted;  /* until the next rw_barriers_forget */
    /* The stack's thread may be sampled while another changes them. */
    atomic_bool is_changing;
    atomic_uint samplers;
    /* Unless its `sp` is 0. It is kept apart from the buckets, since settling cannot allocate. */
    rw_barrier watermark;
} rw_barriers;

/* A return slot, as a walk finds it. */
typedef struct rw_return {
    uintptr_t sp;
    rw_word *slot;
    rw_key key;
} rw_return;

/* The one by which the frame with this shape and base returns. */
static inline rw_return rw_return_of(const rw_descriptor *desc, uintptr_t base)
{
    return (rw_return){base, rw_return_slot(desc, base), (rw_key)desc->key};
}

/* Why the return would not go by an address that is written to its slot, or NULL if it would. */
static inline const char *rw_why_unpatchable(rw_return at)
{
    if (at.key == RW_UNPATCHABLE)
        return "its return address, or its callee's, is kept on a shadow stack or signed with the "
               "pc, so it cannot be patched; compile both without shadowcallstack and PAuth_LR";
    if (rw_arch_has_shadow_stack())
        return "this thread has a hardware shadow stack, so no return address can be patched; run "
               "without CET or GCS";
    return NULL;
}

/* The one by which control comes back to the cursor's compiled frame, and that frame's own. */
rw_return rw_return_into(const rw_cursor *cursor);
rw_return rw_return_from(const rw_cursor *cursor);

/* Whether the frame was stopped by a signal, so that it is not resumed by a return. */
bool rw_is_signal_record(const rw_exit_record *record);
bool rw_was_interrupted(const rw_cursor *cursor);

void rw_return_set(rw_return at, uintptr_t pc);

bool rw_has_barriers(const rw_stack *stack);
rw_barrier *rw_barrier_find(const rw_stack *stack, uintptr_t sp);

/* The true return address, or 0 if there is no patch or they are being changed. Async-signal-safe.
 */
uintptr_t rw_barrier_sample(const rw_stack *stack, uintptr_t sp);

void rw_watermark_arm(const rw_stack *stack, rw_return at);
void rw_watermark_disarm(const rw_stack *stack, rw_return at);

/* Finds the patch of a return slot, and tells it where the slot is; or else, if `creates`, makes
 * one that does nothing yet. */
rw_barrier *rw_barrier_at(const rw_stack *stack, rw_return at, bool creates);

/* After any change to a patch: applies it or not, as it now needs, and frees it if it is idle. */
void rw_barrier_update(const rw_stack *stack, rw_barrier *barrier);

/* Frees a patch whose slot is gone. Accepts NULL. */
void rw_barrier_discard(const rw_stack *stack, rw_barrier *barrier);

/* Discards those at or below `sp`, and applies any of the rest that were lifted. */
void rw_barriers_forget(const rw_stack *stack, uintptr_t sp);

/* The stack has no watermark. */
void rw_barriers_move(const rw_stack *stack, uintptr_t distance);

/* mark.c */

/* A patch with a buffer for the cursor's frame, and no more reasons than before. */
rw_status rw_barrier_reserve(const rw_cursor *cursor, rw_barrier **barrier, rw_error *error);
/* The references among a marked frame's written locals. Accepts NULL. */
void rw_barrier_roots(rw_barrier *barrier, rw_root_sink *sink);

/* Those of all the stack's patches, lifted or not. */
void rw_barriers_roots(const rw_stack *stack, rw_root_sink *sink);

/* deopt.c */

size_t rw_deopt_buffer_size(const rw_code_entry *safepoint);
void rw_deopt_roots(rw_deopt *deopt, rw_root_sink *sink);
/* The patch that owns its buffer, or NULL. */
const rw_barrier *rw_deopt_barrier(const rw_deopt *deopt);
/* What rw_guard_stub calls. */
void rw_barrier_dispatch(rw_stack *stack, rw_exit_record *record);
