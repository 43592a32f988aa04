/* Writes out a stack for debugging: each frame, and what each of its words is. From gdb:
 *
 *     call rw_dump_stack(STACK, 2, RW_DUMP_TEXT, 0, 0)
 *
 * STACK is the host's rw_stack, such as an attached rw_thread's `stack`. Under compiled code,
 * rw_running_stack will do, but it is NULL while only an interpreter runs. A dump covers one stack:
 * to see the frames below a fiber, dump its rw_fiber_resumer. */
#ifndef ROOTWALK_DUMP_H
#define ROOTWALK_DUMP_H

#include <rootwalk/cursor.h>

RW_BEGIN_DECLS

typedef enum rw_dump_format { RW_DUMP_TEXT = 0, RW_DUMP_JSON = 1 } rw_dump_format;

/* Lets the host add remarks to a dump, such as a frame's tier or an object's class. Either function
 * may be NULL, or return NULL. The text that a function returns must last until the next call. */
typedef struct rw_dump_remarks {
    const char *(*frame)(void *context, const rw_frame *frame);
    /* Called once for each item that rw_frame_roots lists, in the same order. */
    const char *(*root)(void *context, const rw_frame_root *root);
    void *context;
    uint64_t reserved[4];
} rw_dump_remarks;

/* Writes the dump to a file descriptor. The stack must be the calling thread's, a stopped thread's
 * or a parked fiber, and must have been settled since its last scan. `remarks` may be NULL.
 *
 * The dump reads no heap object, allocates nothing, preserves errno, and needs about 7 KiB of
 * stack. It is async-signal-safe if `error` is NULL, and the remarks and the interpreters'
 * `describe` functions are async-signal-safe too.
 *
 * If a run (activation) of compiled frames cannot be walked, the dump says so, goes on below that
 * run, and in the end fails as rw_scan_stack would. It also fails with RW_ERR_SYSTEM if it cannot
 * write, and with RW_ERR_USAGE for a NULL stack or an unknown format. */
rw_status rw_dump_stack(const rw_stack *stack, int descriptor, rw_dump_format format,
                        const rw_dump_remarks *remarks, rw_error *error);

RW_END_DECLS

#endif
