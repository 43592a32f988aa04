/* The JIT. Both levels translate one instruction at a time; they differ in where values live.
 *
 *                  | stack arguments    |
 *    frame base -> +--------------------+
 *                  | return address     |
 *                  | frame pointer      |  saved and set in `baseline` only
 *                  | slots              |  by bytecode slot, for values that are in no register
 *                  | records            |  in `opt` only: those that do not escape
 *                  | saved registers    |  in `opt` only
 *                  | outgoing arguments |
 * stack pointer -> +--------------------+
 */
#ifndef VM_JIT_JIT_H
#define VM_JIT_JIT_H

#include "vm/jit/backend.h"
#include "vm/vm.h"

enum { WORD = sizeof(rw_word), MAX_OBJECT_FIELDS = 8 };

/* The function being compiled, or a call that is inlined in it. */
struct level {
    const struct function *function;
    uint32_t depth, first_slot;
    const struct level *caller;
    const struct instruction *call; /* in the caller's function */
};

/* What an instruction of the JIT's copy stands for. */
struct origin {
    const struct level *level;
    const struct instruction *at;
};

/* A record that `opt` may keep in the frame. */
struct object {
    const struct type *type;
    bool escapes, is_accessed;
    int32_t offset;             /* of its first field, from the frame base */
    uint32_t safepoint, number; /* the last safepoint to name it, and its number there */
};

/* One value's life. Instruction p reads at time 2p, may then call, and writes at time 2p + 1. */
struct range {
    int32_t start, end;
    rw_location home;         /* its place in the frame */
    rw_location location;     /* its home or a register, for all its life */
    struct range *cursors[2]; /* in `opt`, the derived pointers into this array */
    rw_type storage;
    struct object *object; /* the record in the frame that it points at, or NULL */
};

struct jit {
    struct vm *vm;
    struct function *function;
    enum tier tier;
    bool has_traps;
    struct body *body;
    struct pool pool; /* for this compilation */
    struct assembler out;
    rw_builder *builder;

    /* The function's code, with the inlined calls' in place. Positions and slots are this copy's.
     */
    struct instruction *code;
    struct origin *origins;
    uint32_t length, slot_count;

    struct range *ranges; /* the parameters', and then in order of their starts */
    uint32_t range_count;
    rw_step step;
    uint32_t argument_size;
    rw_save saves[RW_RECORD_FIRST_FLOAT];

    const struct instruction *at; /* being translated */
    struct range **held;          /* by slot: the value that it holds there */
    struct range *result;         /* the value that it writes */
    uint32_t *starts;             /* by position: where its code begins */
    rw_word *constants;           /* the references that the code holds */
    uint32_t constant_count;
    uint32_t object_count; /* at the current safepoint */
};

static inline struct origin origin_of(const struct jit *jit)
{
    return jit->origins[jit->at - jit->code];
}

/* inline.c */

/* Makes the copy. For `opt`, it inlines and guesses. */
void copy_code(struct jit *jit);

/* escape.c */

/* Call it for each instruction in turn, before `held` has its `result`, which may be NULL. */
void trace_objects(struct jit *jit, const struct instruction *at, struct range *result);
/* Leaves an `object` only to the ranges that point into the frame. */
void settle_objects(struct jit *jit);

/* allocate.c */

/* Finds the ranges and gives each a location. */
void allocate_locations(struct jit *jit);
bool starts_range(const struct instruction *at);
/* Whether a range lasts across one of the instructions that `before` counts, by position. */
bool spans(const struct range *range, const uint32_t *before);

/* frame.c */

struct move {
    rw_location to, from;
};

/* May overwrite the last scratch register. */
void move(struct jit *jit, rw_location to, rw_location from);
/* As if all at once. No slot is both read and written. Reorders `moves`. */
void move_all(struct jit *jit, struct move *moves, uint32_t count);
void enter_frame(struct jit *jit);
void leave_frame(struct jit *jit);
/* Builds the frame from an interpreter frame that is at the current OP_LOOP. */
void enter_at_loop(struct jit *jit);

/* values.c */

/* Maps the call just emitted. */
void record_safepoint(struct jit *jit);
/* The same for a guard, after which the instruction must be able to run again. */
void record_guard(struct jit *jit);
/* The type of a slot that is live at `at`, with RW_INT for all that are no roots. */
bool is_live(const struct function *function, const struct instruction *at, uint32_t slot,
             rw_type *type);

/* translate.c */

/* Emits jit->at. Returns the jump to aim at its target, if it has one. */
uint32_t translate(struct jit *jit);
/* The register that has the operand: its own, or else that scratch register. */
rw_register fetch(struct jit *jit, uint32_t index, uint32_t scratch);
/* The first operand's, as in a binding, in the first scratch register. Takes the second too. */
rw_register fetch_class_key(struct jit *jit);
/* Writes the result, if there is one. */
void deliver(struct jit *jit, rw_register from);

/* speculate.c */

void translate_guess(struct jit *jit);
void translate_new_in_frame(struct jit *jit);

#endif
