/* Lists all the slots of a cursor's frame, whether or not they are roots, and names their
 * locations. The dump and the verifier use it. Async-signal-safe. */
#pragma once

#include "base/text.h"
#include "roots/walk/cursor.h"

typedef enum rw_word_role { RW_WORD_DATA, RW_WORD_SAVED, RW_WORD_RETURN } rw_word_role;

typedef struct rw_frame_slot {
    rw_word *slot;
    size_t size; /* in bytes: 4 for a narrow slot, and otherwise 8 */
    rw_word_role role;
    const char *saved_register; /* the name of the register that is saved here, or NULL */
} rw_frame_slot;

typedef void rw_slot_callback(void *context, const rw_frame_slot *word);

/* Lists the frame's slots. Call it for each frame of a walk in turn. Stack arguments lie in the
 * caller's frame but belong to the callee, so `arguments_end`, which begins as 0, tells the next
 * call where they end. */
void rw_frame_slots(const rw_cursor *cursor, uintptr_t *arguments_end, rw_slot_callback *each,
                    void *context);

/* Reads a word of any frame, even one that a sanitizer guards. */
rw_word rw_peek(rw_slot slot, size_t size);

/* What rw_slot_load would give for a slot that holds `word`. */
static inline uintptr_t rw_word_address(const rw_format *format, rw_type type, rw_word word)
{
    uint32_t narrow = (uint32_t)word;
    return rw_slot_load(format, type,
                        type == RW_NARROW ? (rw_slot){.narrow = &narrow} : (rw_slot){&word});
}

/* Writes a location such as "rbx", "[base-32]" or "slot 3". For a register, `slot` is where that
 * register is saved. */
void rw_put_location(rw_text *text, const rw_cursor *cursor, const void *slot);

/* Writes a place such as "sum+0x4c: [base-32] = [rsp+8]". The name is shortened so that the whole
 * fits in RW_PLACE_SIZE. */
enum { RW_PLACE_SIZE = 120 };
void rw_put_place(rw_text *text, const rw_cursor *cursor, const void *slot);
