/* A stack's watermark. It is at a compiled frame, by the patch that the stack keeps for it, or at
 * an interpreter frame, by its record. It never shares a return slot: it passes over those that are
 * patched, and gives way to a patch that comes later.
 *
 * To take it away needs a walk, so it is only made invalid. Its barrier goes when it is met. */
#ifndef ROOTS_WATERMARK_H
#define ROOTS_WATERMARK_H

#include <rootwalk/scan.h>
#include <rootwalk/scope.h>
#include <rootwalk/watermark.h>
#include <stdatomic.h>

typedef struct rw_watermark {
    uintptr_t low, high; /* the young range */
    uint32_t gap;
    uint32_t drop; /* frames by which it is lowered next */
    /* From its frame down, only the open records can refer to the young range. */
    bool is_valid;
    /* It is not valid after all. Other threads set this, while the stack's own may be lowering. */
    atomic_bool is_touched;
    /* The stack is not active, and no root in it refers to that range. */
    atomic_bool is_asleep;
    bool is_due;      /* settling is to raise it */
    bool found_young; /* a scan may have reported a root since the last settling */
    rw_record *open;  /* the newest open record below it */
} rw_watermark;

static inline bool rw_watermark_holds(const rw_watermark *mark)
{
    return mark->is_valid && !mark->is_touched;
}

/* Callees may write to the roots of an open record. Returns its link to the next such record below
 * the watermark, or NULL for any other record. */
static inline rw_record **rw_open_link(rw_record *record)
{
    if (record->kind == RW_FRAME_SCOPE)
        return (rw_record **)((rw_scope *)record)->opaque;
    if (record->kind == RW_FRAME_INTERPRETER && !((rw_interpreter_record *)record)->has_barrier)
        return (rw_record **)((rw_interpreter_record *)record)->opaque;
    return NULL;
}

/* Before a scan: makes the watermark invalid unless it holds for this visitor. */
void rw_watermark_consult(rw_stack *stack, const rw_visitor *visitor);

/* A scan that leaves the watermark as it is, and stops there only if told to. Sets `matched` if it
 * may have met a root in the visitor's range. */
rw_status rw_scan_frames(rw_stack *stack, const rw_visitor *visitor, bool uses_watermark,
                         bool *matched, rw_error *error);

/* The first and last steps of settling. */
void rw_watermark_review(rw_stack *stack);
void rw_watermark_raise(rw_stack *stack);

/* Before control comes back to the compiled frame at `sp`: keeps the watermark below that. */
void rw_watermark_pass(rw_stack *stack, uintptr_t sp);

#endif
