/* The insides of a cursor. */
#ifndef ROOTS_WALK_H
#define ROOTS_WALK_H

#include <assert.h>
#include <rootwalk/cursor.h>

/* A place in a compiled run, and where each register is saved as seen from it. */
typedef struct rw_run {
    uintptr_t pc, sp, base, end, limit;
    rw_word *return_slot; /* holds `pc`, unless it is patched */
    rw_key slot_key;      /* that signs it */
    const rw_stack *stack;
    uint64_t site;
    uint64_t known;
    rw_word *registers[RW_RECORD_REGISTER_COUNT];
} rw_run;

/* A place in the chain of records. */
typedef struct rw_chain {
    rw_record *record, *newer, *entry, *landmark;
    size_t length;
} rw_chain;

typedef struct __attribute__((may_alias)) rw_walk {
    const rw_stack *stack;
    rw_chain chain;
    uint32_t first_value;
    rw_interpreter_frame described;
    rw_run run;
} rw_walk;

static_assert(sizeof(rw_walk) <= sizeof((rw_cursor *)0)->opaque, "a cursor's size is fixed");

static inline rw_walk *rw_walk_of(const rw_cursor *cursor)
{
    return (rw_walk *)cursor->opaque;
}

#endif
