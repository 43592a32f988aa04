/* Yields a stack's frames, newest first.
 *
 *     rw_cursor cursor;
 *     rw_cursor_start(&cursor, stack);
 *     while (rw_cursor_next(&cursor, &error))
 *         puts(cursor.frame.name);
 *     if (cursor.status != RW_OK)
 *         puts(error.message);
 *
 * A cursor takes no lock and owns nothing. It can be copied, dropped, or resumed later, as long
 * as the frames that it has seen are still there. No other thread may be running the stack. */
#ifndef ROOTWALK_CURSOR_H
#define ROOTWALK_CURSOR_H

#include <rootwalk/code.h>
#include <rootwalk/interpreter.h>
#include <rootwalk/transition.h>

RW_BEGIN_DECLS

typedef struct rw_frame {
    rw_frame_kind kind;
    const char *name;  /* of the function, or else of the kind */
    uint32_t position; /* the host's, in compiled and interpreter frames */
    rw_record *record; /* for a compiled frame, the exit record above its run */
    void *host_frame;  /* for an interpreter frame, what `describe` returned */
    /* For a compiled frame; and `code` for a deoptimisation that has not been consumed: */
    const rw_code *code;
    uintptr_t pc, sp, base;
    /* An inlined call is a frame of its own, before its caller, and shares the fields above. */
    uint32_t level, method;
    uint32_t value_count; /* the level's locals, then its monitors */
    uint64_t reserved[2];
} rw_frame;

typedef struct rw_cursor {
    rw_frame frame;
    rw_status status;
    rw_word opaque[128];
} rw_cursor;

/* Puts the cursor before the newest frame. The stack is not read until rw_cursor_next. */
void rw_cursor_start(rw_cursor *cursor, const rw_stack *stack);

/* Moves to the next frame. Returns false at the bottom, or with `status` set to what
 * rw_scan_stack would fail with. */
bool rw_cursor_next(rw_cursor *cursor, rw_error *error);

typedef struct rw_frame_root {
    rw_slot slot; /* for a register, where it is saved now */
    rw_type type;
    bool is_in_register;
    rw_register reg; /* if it is in one */
    /* NULL, or this is no root but a derived pointer, and `type` is that of its base here. */
    rw_slot base;
} rw_frame_root;

/* Lists the current frame's derived pointers and then its roots, nulls, immediates and stack
 * pointers included. Those of inlined calls come with level 0. A cursor that has failed has none.
 * It changes nothing. A collector uses
 * <rootwalk/scan.h> instead. */
void rw_frame_roots(const rw_cursor *cursor, void (*each)(void *context, const rw_frame_root *),
                    void *context);

typedef struct rw_frame_value {
    bool is_dead;    /* then the rest is 0 */
    bool is_removed; /* it refers to an object that does not exist yet, and `bits` is 0 */
    rw_role role;
    uint32_t index;
    rw_type type;
    uint32_t size;
    uint64_t bits;    /* its first 8 bytes at most, extended with zeros */
    rw_word *storage; /* where a stored value is now, perhaps not aligned; else NULL */
    uint64_t reserved[2];
} rw_frame_value;

/* Reads a value that rw_builder_value gave the current frame's safepoint. Fails with RW_ERR_USAGE
 * past `value_count`, and with RW_ERR_STACK if it needs a register that has not been saved. */
rw_status rw_frame_read_value(const rw_cursor *cursor, uint32_t index, rw_frame_value *value,
                              rw_error *error);

/* As an assembler spells it; NULL for a register that the library does not know. The text is
 * static. Async-signal-safe. */
const char *rw_register_name(rw_register reg);

RW_END_DECLS

#endif
