/* An interpreter keeps its own frames. Each time C or compiled code starts it, it pushes one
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
     * and the verifier how many slots there are, and may be 0; the rest is ignored. */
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

typedef struct rw_interpreter_frame {
    const char *name;
    uint32_t position; /* of the instruction that the frame is stopped in */
    uint32_t span_count;
    rw_span spans[RW_MAX_SPANS];
} rw_interpreter_frame;

/* Embed it in a struct that knows where the run's frames begin and end, zero it, fill in
 * `describe`, and push it with rw_record_push as RW_FRAME_INTERPRETER. */
typedef struct rw_interpreter_record {
    rw_record record;
    /* Finds the frame older than `newer`, or the run's newest if that is NULL. Fills in all of
     * `frame` but its unused spans, and returns any pointer that identifies the frame; or returns
     * NULL when the run has no more. It is called during collections, so it must not read objects
     * that can move. If the stack is sampled, it must be async-signal-safe, and find only whole
     * frames. */
    void *(*describe)(const struct rw_interpreter_record *record, void *newer,
                      rw_interpreter_frame *frame);
    /* A promise that lets a watermark skip these frames: see <rootwalk/watermark.h>. What
     * identifies a frame must then stay the same, unless the host calls rw_stack_touch. */
    bool has_barrier;
    /* The rest is the library's. */
    void *watermark;
    rw_record *next_open;
} rw_interpreter_record;

RW_END_DECLS

#endif
