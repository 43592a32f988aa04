/* The JIT. Both levels translate one instruction at a time; they differ in where values live.
 *
 *                  | stack arguments    |
 *    frame base -> +--------------------+
 *                  | return address     |
 *                  | frame pointer      |  saved and set in `baseline` only
 *                  | slots              |  by bytecode slot, for values that are in no register
 *                  | saved registers    |  in `opt` only
 *                  | outgoing arguments |
 * stack pointer -> +--------------------+
 */
#ifndef VM_JIT_JIT_H
#define VM_JIT_JIT_H

#include "vm/jit/backend.h"
#include "vm/vm.h"

enum { WORD = sizeof(rw_word) };

/* One value's life. Instruction p reads at time 2p, may then call, and writes at time 2p + 1. */
struct range {
    int32_t start, end;
    rw_location home;         /* its place in the frame */
    rw_location location;     /* its home or a register, for all its life */
    struct range *cursors[2]; /* in `opt`, the derived pointers into this array */
};

struct jit {
    struct vm *vm;
    struct function *function;
    enum tier tier;
    struct body *body;
    struct pool pool; /* for this compilation */
    struct assembler out;
    rw_builder *builder;

    struct range *ranges; /* the parameters', and then in order of their starts */
    uint32_t range_count;
    rw_step step;
    uint32_t argument_size;
    rw_save saves[RW_FIRST_FLOAT];

    const struct instruction *at; /* being translated */
    struct range **held;          /* by slot: the value that it holds there */
    struct range *result;         /* the value that it writes */
    uint32_t *starts;             /* by position: where its code begins */
    rw_word *constants;           /* the references that the code holds */
    uint32_t constant_count;
};

/* allocate.c */

/* Finds the ranges and gives each a location. */
void allocate_locations(struct jit *jit);
bool starts_range(const struct instruction *at);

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
/* Maps the call just emitted. */
void record_safepoint(struct jit *jit);

/* translate.c */

/* Emits jit->at. Returns the jump to aim at its target, if it has one. */
uint32_t translate(struct jit *jit);

#endif
