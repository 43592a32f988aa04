/* An interpreter keeps its own frames. Each time C or compiled code starts it, it opens one
 * record, whose callback describes the frames of that run when they are walked. */
#ifndef ROOTWALK_INTERPRETER_H
#define ROOTWALK_INTERPRETER_H

#include <rootwalk/liveness.h>
#include <rootwalk/stack.h>

RW_BEGIN_DECLS

/* A row of slots, such as a frame's locals or its operand stack. No slot may be a root twice. */
typedef struct rw_span {
    void *slots;
    /* Bytes from one slot to the next; may be negative. 0 means 8, or 4 for `type` RW_NARROW. */
    int32_t stride;
    /* If set, it says which slots are roots at the frame's position. `count` then only tells dumps
     * and the verifier how many slots there are, and may be 0; the rest is ignored. It must outlive
     * the frames. */
    const rw_liveness *liveness;
    /* Otherwise the roots are `count` slots of `type`, less those that the tests below reject. */
    size_t count;
    rw_type type;
    /* If set, slot i needs bit i % 64 of bitmap[i / 64]. */
    const uint64_t *bitmap;
    /* If the mask is not 0, a slot needs one of its bits in the byte `tag_offset` from it. */
    int32_t tag_offset;
    uint8_t tag_mask;
} rw_span;

enum { RW_MAX_SPANS = 4 };

/* The library allocates it, so it may grow at its end; a span will not. */
typedef struct rw_interpreter_frame {
    /* NULL gives "interpreter". It must last as long as a walk or sample is used. */
    const char *name;
    uint32_t position; /* of the instruction that the frame is stopped in */
    uint32_t span_count;
    rw_span spans[RW_MAX_SPANS];
} rw_interpreter_frame;

typedef struct rw_interpreter_record rw_interpreter_record;

/* Finds the frame older than `newer`, or the run's newest if that is NULL. Fills in all of `frame`
 * but its unused spans, and returns any pointer that identifies the frame; or returns NULL when the
 * run has no more. It is called during collections, so it must not read objects that can move. If
 * the stack is sampled, it must be async-signal-safe, and find only whole frames. */
typedef void *rw_describer(const rw_interpreter_record *record, void *newer,
                           rw_interpreter_frame *frame);

/* Embed it in a struct that knows where the run's frames begin and end. Its members are the
 * library's. */
struct rw_interpreter_record {
    rw_record record;
    rw_describer *describe;
    bool has_barrier;
    void *watermark;
    rw_word opaque[3];
};

/* Begins a run, on the thread that runs `stack`. The record stays put until it is closed.
 * `has_barrier` is a promise that lets a watermark skip these frames: see <rootwalk/watermark.h>.
 * What identifies a frame must then stay the same, unless the host calls rw_stack_touch.
 * A walk fails with RW_ERR_USAGE if `describe` is NULL or does not set `span_count`. */
static inline void rw_interpreter_open(rw_stack *stack, rw_interpreter_record *record,
                                       rw_describer *describe, bool has_barrier)
{
    record->describe = describe;
    record->has_barrier = has_barrier;
    record->watermark = NULL;
    rw_record_push(stack, &record->record, RW_FRAME_INTERPRETER);
}

/* The run may still have frames. Fails with RW_ERR_USAGE if a newer scope or record is open. */
static inline rw_status rw_interpreter_close(rw_stack *stack, const rw_interpreter_record *record,
                                             rw_error *error)
{
    return rw_record_pop(stack, &record->record, error);
}

RW_END_DECLS

#endif
