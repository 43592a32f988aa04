/* Writes out a stack: each frame, and what each of its words is. From gdb:
 *
 *     call rw_dump_stack(STACK, 2, RW_DUMP_TEXT, 0, 0)
 *
 * STACK is the host's rw_stack, such as an attached rw_thread's `stack`. Under compiled code
 * rw_running_stack will do, but that is NULL while only an interpreter runs. The dump is of that
 * one stack: for what lies below a fiber, dump its rw_fiber_resumer. */
#ifndef ROOTWALK_DUMP_H
#define ROOTWALK_DUMP_H

#include <rootwalk/cursor.h>

RW_BEGIN_DECLS

typedef enum rw_dump_format { RW_DUMP_TEXT = 0, RW_DUMP_JSON = 1 } rw_dump_format;

/* The host's remarks, such as a frame's tier or an object's class. Either function may be NULL or
 * return NULL. A remark must last until the next call. */
typedef struct rw_dump_remarks {
    const char *(*frame)(void *context, const rw_frame *frame);
    /* Called once for each of rw_frame_roots' items, in that order. */
    const char *(*root)(void *context, const rw_frame_root *root);
    void *context;
    uint64_t reserved[4];
} rw_dump_remarks;

/* Writes to the file descriptor. The stack is settled, and is the caller's, or stopped, or parked.
 * `remarks` may be NULL. It reads no object, allocates nothing and keeps errno. With a NULL `error`
 * it is async-signal-safe, if the remarks and the interpreters' `describe` are. It needs about 7
 * KiB of stack.
 *
 * Where a run of compiled frames cannot be walked, the dump says so and goes on below that run;
 * it then fails as a scan would. Also RW_ERR_SYSTEM if it cannot write, and RW_ERR_USAGE for a NULL
 * stack or an unknown format. */
rw_status rw_dump_stack(const rw_stack *stack, int descriptor, rw_dump_format format,
                        const rw_dump_remarks *remarks, rw_error *error);

RW_END_DECLS

#endif
