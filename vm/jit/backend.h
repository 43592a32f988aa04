/* All that the JIT knows about a processor: its calling convention and how to encode for it.
 * Registers go by DWARF number. At least six carry integer arguments. */
#ifndef VM_JIT_BACKEND_H
#define VM_JIT_BACKEND_H

#include "vm/program.h"

enum {
    /* A frame begins with the return address, and then room for the caller's frame pointer. */
    LINKAGE_SIZE = 16,
    STACK_ALIGNMENT = 16,
    ZERO = UINT16_MAX, /* in place of a branch's second register */
};

struct register_list {
    uint32_t count;
    const rw_register *registers;
};

extern const struct machine {
    rw_register stack_pointer, frame_pointer;
    rw_register context;     /* where rw_enter leaves the stack's */
    rw_register resolver;    /* where rw_resolve_stub takes it */
    rw_register result;      /* only to be moved from after a call, or to before a return */
    rw_register first_float; /* the general registers are below it; it takes a float result */
    /* Never allocated. Division and shifts may overwrite them. The last carries no argument. */
    rw_register scratch[3];
    struct register_list caller_saved, callee_saved; /* the ones to allocate */
    rw_key signs_return_address;
} machine;

struct rule {
    uint32_t offset;
    rw_step step;
};

struct assembler {
    struct pool *pool;
    uint8_t *bytes;
    uint32_t size;
    /* If a jump falls short of its target, the code must be assembled afresh as far code. */
    bool is_far, fell_short;
    struct rule *rules;
    uint32_t rule_count;
};

/* These two are in rules.c. Each says what holds from the next instruction on: all of `step`, or
 * that `built` bytes of its frame exist, with nothing saved in them but the linkage. */
void note_step(struct assembler *out, const rw_step *step);
void note_built(struct assembler *out, const rw_step *step, uint32_t built);

/* One of the two may be a float register. */
void asm_move(struct assembler *out, rw_register to, rw_register from);
void asm_constant(struct assembler *out, rw_register to, rw_word constant);
void asm_load(struct assembler *out, rw_register to, rw_register base, int32_t offset);
void asm_load32(struct assembler *out, rw_register to, rw_register base, int32_t offset);
/* Loads a thread-local word, that of whichever thread runs the code. */
void asm_load_local(struct assembler *out, rw_register to, const void *local);
void asm_store(struct assembler *out, rw_register base, int32_t offset, rw_register from);
void asm_store32(struct assembler *out, rw_register base, int32_t offset, rw_register from);
/* Another thread that loads this word, and then through it, sees this thread's earlier stores. */
void asm_store_release(struct assembler *out, rw_register address, rw_register from);
void asm_add(struct assembler *out, rw_register to, rw_register from, int32_t amount);
/* to = base + 8 * index */
void asm_index(struct assembler *out, rw_register to, rw_register base, rw_register index);
/* Any opcode up to OP_FLOAT_AT_MOST, with floats as bits in general registers.
 * The divisor of an integer division is not 0. */
void asm_operate(struct assembler *out, enum opcode op, rw_register to, rw_register left,
                 rw_register right);

enum condition { IF_EQUAL, IF_UNEQUAL, IF_BELOW, IF_NOT_BELOW }; /* unsigned */

/* These return the jump, never 0, for asm_aim to give a target once. */
uint32_t asm_jump(struct assembler *out);
uint32_t asm_branch(struct assembler *out, rw_register left, enum condition condition,
                    rw_register right);
void asm_aim(struct assembler *out, uint32_t jump, uint32_t target);

/* Each of these ends with its call, so the return address is the assembler's size. */
void asm_call_leaf(struct assembler *out, uintptr_t function);
/* `stub` is rw_exit_stub or rw_native_stub. */
void asm_call_out(struct assembler *out, void (*stub)(void), uintptr_t function);
/* Calls the address that is stored there. */
void asm_call_stored(struct assembler *out, rw_register base, int32_t offset);

/* Begins a body. Goes to the resolver, with the arguments untouched, if the frame would pass the
 * limit that is stored `limit_offset` bytes into the context. */
void asm_check_stack(struct assembler *out, const rw_step *step, int32_t limit_offset,
                     const rw_resolver *resolver);
/* These build and leave a frame with the step's size, which has a frame pointer if that is the
 * step's base register. They save and restore no other register. Like the stack check, they
 * note how much is built at each of their instructions. */
void asm_prologue(struct assembler *out, const rw_step *step);
void asm_epilogue(struct assembler *out, const rw_step *step);

/* For mprotect. */
int code_protection(void);
/* After this, any thread that learns of the code may run it, and sees all that was done before. */
void publish_code(void *start, size_t size);

#endif
