/* Register bytecode. Slots are untagged words, and are reused for values of any type.
 *
 * The JIT finds live ranges in one pass because of three promises. An instruction that does not
 * `reassign` starts a new value in its result slot. That instruction dominates the value's uses,
 * and precedes them with no other start in the slot between. Only OP_LOOP jumps backwards. */
#ifndef VM_BYTECODE_H
#define VM_BYTECODE_H

#include <rootwalk/rootwalk.h>

/* The operands are a, b and c. */
enum opcode {
    /* a op b, on integers. Equality serves booleans and references too. */
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_LESS,
    OP_AT_MOST,
    /* a op b, on floats. */
    OP_FLOAT_ADD,
    OP_FLOAT_SUBTRACT,
    OP_FLOAT_MULTIPLY,
    OP_FLOAT_DIVIDE,
    OP_FLOAT_EQUAL,
    OP_FLOAT_UNEQUAL,
    OP_FLOAT_LESS,
    OP_FLOAT_AT_MOST,

    OP_CONSTANT,    /* constant */
    OP_MOVE,        /* a */
    OP_STRING,      /* global, which never changes */
    OP_GET_GLOBAL,  /* global */
    OP_SET_GLOBAL,  /* global = a */
    OP_GET_FIELD,   /* a.field */
    OP_SET_FIELD,   /* a.field = b */
    OP_GET_ELEMENT, /* a[b] */
    OP_SET_ELEMENT, /* a[b] = c */
    OP_LENGTH,      /* of a */
    OP_NEW_RECORD,  /* of `type`, with the operands as its first fields */
    OP_NEW_ARRAY,   /* of `type` and length a */

    /* A cursor is a place in an array, in whatever form the tier likes. */
    OP_FIRST_CURSOR, /* the start of a */
    OP_LAST_CURSOR,  /* the end of a */
    OP_NEXT,         /* the element of a at cursor b, which advances; go to target if b is c */

    OP_JUMP,        /* go to target */
    OP_JUMP_IF,     /* a */
    OP_JUMP_UNLESS, /* a */
    OP_LOOP,        /* poll, and go back to target */
    OP_POLL,
    OP_CALL,        /* callee(operands) */
    OP_CALL_METHOD, /* the same, with the override of callee that a has */
    OP_NATIVE,      /* native(a, b), with as many operands as it needs */
    OP_BLOCKING,    /* the same, run as native code, so it must leave the heap alone */
    OP_THROW,       /* a, by way of native */
    OP_STATEMENT,   /* where the debugger may stop; only with --debug */
    OP_RETURN,      /* a, if there is one */

    /* Only in the copy that `opt` compiles. Each deoptimises if its guess is wrong. */
    OP_EXPECT_CLASS, /* a is exactly a `type`; the operands are those of a method call */
    OP_TAG,          /* a, an integer of 63 bits, as an `any` */
    OP_UNTAG,        /* a, an `any` that holds such an integer */
};

struct position {
    const char *file;
    uint32_t line, column;
};

struct instruction;
struct task;

/* C code that every tier calls for the instruction `at`. It may collect. */
typedef rw_word native(struct task *task, const struct instruction *at, rw_word a, rw_word b);

enum { NO_SLOT = UINT16_MAX };

/* A `lock` block. Its record is in a variable of its own, which the block cannot change. */
struct held_lock {
    uint16_t slot;
    uint32_t depth; /* how many are outside it */
    const struct held_lock *outer;
};

/* A `try` block. */
struct handler {
    uint32_t target;
    const struct held_lock *lock; /* the innermost outside it */
};

/* A `for` over an array. */
struct walk {
    uint16_t array, cursors[2]; /* slots */
    const struct walk *outer;
};

struct variable {
    const char *name;
    const struct type *type;
    uint16_t slot;
    const struct variable *older;
};

/* The innermost of each that an instruction lies in, or NULL. */
struct surroundings {
    const struct held_lock *lock;
    const struct handler *handler;
    const struct walk *walk;
    const struct variable *variable;
};

struct instruction {
    enum opcode op;
    rw_type storage; /* of the result, or of what is stored or returned */
    uint16_t result; /* or NO_SLOT */
    bool reassigns;
    bool has_misled; /* a guess about it was wrong; changes only with the world stopped */
    uint32_t operand_count;
    const uint16_t *operands;
    union {
        rw_word constant;
        uint32_t field, target;
        struct global *global;
        struct function *callee;
    };
    native *native;
    const struct type *type;
    struct call_site *site; /* of a call, for all the code that is made of it */
    struct surroundings in;
    struct position where;
};

static inline bool is_call(const struct instruction *at)
{
    return at->op == OP_CALL || at->op == OP_CALL_METHOD;
}

static inline bool has_target(const struct instruction *at)
{
    return at->op >= OP_NEXT && at->op <= OP_LOOP;
}

/* Whether it reads its operands after it may have collected. */
static inline bool reads_late(const struct instruction *at)
{
    return at->op == OP_NEW_RECORD;
}

static inline bool is_root(rw_type storage)
{
    return storage == RW_REF || storage == RW_TAGGED;
}

/* A slot holds a float as its bits. */
union word {
    rw_word bits;
    double real;
};

static inline double to_float(rw_word bits)
{
    return (union word){.bits = bits}.real;
}

static inline rw_word from_float(double real)
{
    return (union word){.real = real}.bits;
}

#endif
