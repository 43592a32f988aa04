/* Stack sampling, for profilers: lists a stack's frames from a signal handler, though the signal
 * may have come at any instruction. Each kind of code needs something for that:
 * - Compiled code needs unwind rules that are true at every instruction: see rw_rule.
 * - An interpreter's `describe` must be async-signal-safe, and must never find a half-built frame.
 * - C code and stubs that compiled code calls directly, with no exit record, are unwound by their
 *   .eh_frame. In a shared library other than the one that holds librootwalk, that needs glibc
 *   2.35 or later; without it, such a sample is partial. */
#ifndef ROOTWALK_SAMPLE_H
#define ROOTWALK_SAMPLE_H

#include <rootwalk/stack.h>

RW_BEGIN_DECLS

/* One frame of a sample. A sample has the frames that a cursor would yield, except for scopes and
 * conservative records. */
typedef struct rw_sample_frame {
    /* A body's name lasts while the body is registered, or longer after rw_sample_keep. */
    const char *name;
    /* For a compiled frame, the address of some byte of its current instruction; otherwise 0. */
    uintptr_t address;
    /* An address on the machine stack, without any hardware tag. It is never lower than the `sp` of
     * the frame before. */
    uintptr_t sp;
    rw_frame_kind kind;
    /* As in rw_frame. A compiled frame that is not at a safepoint has only level 0, and its
     * position is a guess. */
    uint32_t level, method, position;
    uint64_t reserved[1];
} rw_sample_frame;

typedef struct rw_sample {
    const rw_stack *stack; /* the stack that was sampled */
    uint64_t generation;   /* for rw_sample_name; it grows as code is unregistered */
    size_t count;          /* how many frames were filled in */
    bool is_partial;       /* frames may be missing anywhere, though those given are true */
    bool is_truncated;     /* the oldest frames did not fit */
    uint64_t reserved[2];
} rw_sample;

/* Fills in up to `capacity` frames, newest first.
 * - From a signal handler, pass the handler's third argument as `ucontext`, and the interrupted
 *   thread's own stack as `stack`. If the thread is running a fiber, the sample is of that fiber.
 * - To sample a stack that is not running, such as that fiber's resumer, pass a NULL `ucontext`.
 *
 * Async-signal-safe: it takes no lock and allocates nothing. It needs about 12 KiB of stack. */
rw_sample rw_sample_take(const rw_stack *stack, const void *ucontext, rw_sample_frame *frames,
                         size_t capacity);

/* Makes the runtime keep the names of the bodies that are unregistered from now on, so that samples
 * can be named later. Returns the present generation; no later sample has a lower one. This
 * function and the next two take a lock, so they are not for signal handlers. */
uint64_t rw_sample_keep(rw_runtime *runtime);

/* Symbolises an `address` from a sample of the given generation, even if the code has been
 * unregistered since and other code has taken its place. Fills in a frame for each inline level,
 * innermost first, with an `sp` of 0. Returns the number of levels, which may exceed `capacity`, or
 * 0 if no code was at that address. */
size_t rw_sample_name(rw_runtime *runtime, uint64_t generation, uintptr_t address,
                      rw_sample_frame *frames, size_t capacity);

#define RW_ALL_GENERATIONS UINT64_MAX

/* Frees the kept names that only samples from before `generation` could need. RW_ALL_GENERATIONS
 * frees them all, and stops the runtime from keeping more. */
void rw_sample_release(rw_runtime *runtime, uint64_t generation);

RW_END_DECLS

#endif
