/* Sampling: the frames of a stack, from a signal that may have come at any instruction.
 *
 * Compiled code needs rules for that (see rw_rule). An interpreter's `describe` must be
 * async-signal-safe, and find only whole frames. C code and stubs that compiled code calls with no
 * record are unwound by their .eh_frame, which needs glibc 2.35 or later. */
#ifndef ROOTWALK_SAMPLE_H
#define ROOTWALK_SAMPLE_H

#include <rootwalk/stack.h>

RW_BEGIN_DECLS

/* As the cursor would give it, but that scopes and conservative records are left out. */
typedef struct rw_sample_frame {
    const char *name; /* a body's lasts while that is registered, or kept: see rw_sample_keep */
    /* For a compiled frame, a byte of the instruction that it is in; else 0. */
    uintptr_t address;
    uintptr_t sp; /* an untagged place on the machine stack, never below the frame before's */
    rw_frame_kind kind;
    /* Away from a safepoint, a compiled frame has only level 0, and its position is a guess. */
    uint32_t level, method, position;
    uint64_t reserved[1];
} rw_sample_frame;

typedef struct rw_sample {
    const rw_stack *stack; /* the one that was sampled */
    uint64_t generation;   /* for rw_sample_name */
    size_t count;
    bool is_partial;   /* frames may be missing, anywhere, though those given are true */
    bool is_truncated; /* the oldest did not fit */
    uint64_t reserved[2];
} rw_sample;

/* Fills in up to `capacity` frames, newest first. `ucontext` is the third argument of a signal
 * handler on the thread whose own stack is `stack`; if that thread is running a fiber, the sample
 * is of the fiber. Pass NULL to sample a stack that is not running, such as that fiber's resumer.
 * Async-signal-safe: it takes no lock, allocates nothing, and needs about 12 KiB of stack. */
rw_sample rw_sample_take(const rw_stack *stack, const void *ucontext, rw_sample_frame *frames,
                         size_t capacity);

/* From the first call on, the runtime keeps the names of the bodies that are unregistered. Returns
 * the present generation; no later sample has a lower one. This and the next two take a lock. */
uint64_t rw_sample_keep(rw_runtime *runtime);

/* Gives the frames, innermost first, that a sample of that generation had with this `address`, even
 * if the code is gone and other code has its place. Their `sp` is 0. Returns how many there are,
 * which may exceed `capacity`, or 0 if there was no code. */
size_t rw_sample_name(rw_runtime *runtime, uint64_t generation, uintptr_t address,
                      rw_sample_frame *frames, size_t capacity);

#define RW_ALL_GENERATIONS UINT64_MAX

/* Frees what only samples from before `generation` could need. RW_ALL_GENERATIONS also ends the
 * keeping. */
void rw_sample_release(rw_runtime *runtime, uint64_t generation);

RW_END_DECLS

#endif
