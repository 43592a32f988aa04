/* A checked program: its types, globals and functions. */
#ifndef VM_PROGRAM_H
#define VM_PROGRAM_H

#include "vm/bytecode.h"
#include "vm/pool.h"

#include <rootwalk/gc.h>

/* The first kinds have one type each, which is program.types[kind]. */
enum type_kind {
    TYPE_VOID,
    TYPE_INT,
    TYPE_FLOAT,
    TYPE_BOOL,
    TYPE_ANY,
    TYPE_NULL,
    TYPE_STRING,
    TYPE_THREAD,
    TYPE_FIBER,
    TYPE_RECORD,
    TYPE_ARRAY,
};

/* A thread or fiber object has one word of the VM's, and then its function's arguments. */
enum { TASK_ARGUMENTS = 1 };

struct type {
    enum type_kind kind;
    const char *name;
    rw_type storage;
    struct type *element; /* of an array */
    struct type *array;   /* of this type, once it has been named */
    /* A record's fields and methods begin with its parent's. */
    const struct type *parent;
    uint32_t field_count, method_count;
    struct type **fields;
    struct function **methods;
    struct binding *bindings; /* one for each method */
    bool has_lock;
    struct function *function; /* that a thread or fiber runs */
    /* Of its objects; for a number or a boolean, of the box in which an `any` holds it. */
    rw_class class;
};

struct global {
    rw_word value;
    rw_type storage;
    rw_root_card *card; /* if it is a root */
    const char *text;   /* if it is a string literal */
    struct position where;
};

enum tier { TIER_INTERP, TIER_BASELINE, TIER_OPT, TIER_MIXED };

extern const char *const tier_names[TIER_MIXED + 1];

struct function {
    /* Where a prologue goes when it meets the stack limit. It has the function's signature. */
    rw_resolver stack_check;
    const char *name;
    struct position where;
    struct type **parameters, *result;
    uint32_t index, method_index; /* in the program, and in its record */
    struct function *definition;  /* what a call of it runs: itself, until it is redefined */

    struct instruction *code;
    uint32_t length, slot_count;
    rw_liveness *liveness;

    enum tier goal;    /* TIER_MIXED if that depends on `calls` */
    bool keeps_goal;   /* whatever the seed */
    bool is_annotated; /* with a tier, so it is never inlined */
    uint32_t
        withdrawals; /* of its bodies, for wrong guesses; changes only with the world stopped */
    _Atomic uint32_t calls;
    struct body *_Atomic body; /* the latest, or NULL */
};

struct program {
    struct pool pool;
    uint32_t type_count, global_count, function_count;
    struct type **types; /* by class id */
    struct global **globals;
    struct function **functions, *main;
};

/* Reads and checks a source file, and ends the process at its first error. */
void program_compile(struct program *program, const char *path, bool for_debugger);
void program_free(struct program *program);

void compute_liveness(struct function *function);
bool is_reachable(const struct function *function, const struct instruction *at);

bool is_subtype(const struct type *type, const struct type *of);

/* Reports an error in the program, and ends the process. Of threads that fail, the first does. */
_Noreturn void fail_at(struct position where, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

#endif
