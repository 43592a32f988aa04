/* Deoptimisation: replacing a compiled frame by interpreter frames, one for each inline level.
 *
 * The library captures the values of the frame's safepoint in a buffer, removes the frame, and
 * calls the runtime's `deoptimize`. That rebuilds the frames, runs them, and gives the outermost
 * one's result, which goes to the compiled frame's caller with that one's registers intact. */
#ifndef ROOTWALK_DEOPT_H
#define ROOTWALK_DEOPT_H

#include <rootwalk/cursor.h>

RW_BEGIN_DECLS

/* Eager: compiled code calls this, at a safepoint, when a guard fails. As with rw_poll_stub, values
 * may be in any register. A small buffer goes on the stack, and a larger one is allocated. If the
 * runtime has no `deoptimize`, the call just returns. */
void rw_guard_stub(void);

/* Reasons are bits of the host's choosing, but for this one: see rw_frame_write_local. */
#define RW_REASON_WRITTEN UINT32_C(0x80000000)

/* Lazy: has the cursor's compiled frame deoptimised when control comes back to it. The stack is the
 * caller's, or stopped, or parked. This reserves the buffer, so nothing later allocates.
 * Fails with RW_ERR_MEMORY; RW_ERR_STACK if a value is in a register that will be lost; or
 * RW_ERR_USAGE if the runtime has no `deoptimize`, or the frame has no safepoint or was stopped by
 * a signal, or if it or its callee is RW_UNPATCHABLE, or the thread has a hardware shadow stack. */
rw_status rw_frame_mark(const rw_cursor *cursor, uint32_t reasons, rw_error *error);

/* Takes reasons away. When the last one goes, the frame will go on as compiled code after all.
 * The stack is as for marking. Does nothing unless the frame is marked. */
void rw_frame_unmark(const rw_cursor *cursor, uint32_t reasons);

/* 0 unless the cursor's frame is marked. */
uint32_t rw_frame_reasons(const rw_cursor *cursor);

typedef enum rw_deopt_cause {
    RW_DEOPT_GUARD = 0,  /* rw_guard_stub */
    RW_DEOPT_RETURN = 1, /* the frame was marked, and its call has returned `result` */
    RW_DEOPT_DROP = 2, /* it was marked, and rw_frame_drop gave it `result`, such as an exception */
} rw_deopt_cause;

/* A local, a monitor's object, or a part of a removed object. */
typedef struct rw_captured {
    /* A root, if `type` says so. For a value that is wider than a word, its address in the frame,
     * whose memory lasts until the handler returns. */
    rw_word word;
    rw_type type;
    bool is_written;       /* by rw_frame_write_local */
    const rw_value *value; /* its `index` says which local or field this is */
} rw_captured;

typedef struct rw_deopt_level {
    rw_inlined call;
    uint32_t local_count, monitor_count;
    const rw_captured *locals, *monitors; /* each ascending by index */
} rw_deopt_level;

/* The buffer. It is on the stack's chain, as RW_FRAME_DEOPT, and its references are roots until it
 * is consumed. The host changes nothing here but `result_type`. */
typedef struct rw_deopt {
    rw_record record;
    rw_deopt_cause cause;
    uint32_t reasons;
    /* NULL, or why a guard's frame could not be captured. Then there are no levels, the frame is
     * still there, and if the handler returns, the guard's call does. */
    const rw_error *failure;
    /* Set the type before anything can collect, and result.integers[0] is a root of that type. It
     * begins as RW_INT. */
    rw_result result;
    rw_type result_type;
    const rw_code *code; /* counts as on the stack until this is consumed */
    uint32_t level_count;
    const rw_deopt_level *levels; /* outermost first */
} rw_deopt;

typedef struct rw_materializer {
    /* Returns a zeroed object, or 0. It may collect. */
    uintptr_t (*allocate)(void *context, uint64_t object_class);
    /* Stores a field, with the collector's barrier. It must not collect. */
    void (*store)(void *context, uintptr_t object, const rw_captured *field);
    void *context;
    uint64_t reserved[4];
} rw_materializer;

/* Makes the objects that the compiler removed, cycles included. Values of kind RW_VALUE_REMOVED,
 * which are null until now, then refer to them. Fails with RW_ERR_MEMORY if `allocate` does; the
 * monitors are still listed, for the host to release as it unwinds. */
rw_status rw_deopt_materialize(rw_deopt *deopt, const rw_materializer *materializer,
                               rw_error *error);

/* Call it once the values are in the interpreter's frames, and before those run. Frees the levels.
 * Returning from the handler does it too, and so does dropping past it. */
void rw_deopt_consume(rw_deopt *deopt);

RW_END_DECLS

#endif
