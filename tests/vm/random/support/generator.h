/* This header declares the generator's parts. It writes text as it goes, and makes up a function
 * when a call wants one.
 *
 * Programs end: loops and recursions are counted, and a call is otherwise to a finished function.
 * They do not fail: a reference in the heap or a global may be null, but a variable or expression
 * is not, unless it is an `any`; and no array is empty.
 * They are deterministic: each task adds what it sees to a `log` of its own, and locks only that or
 * a new record; a thread that runs beside others is given nothing that they can change. */
#ifndef TESTS_VM_RANDOM_SUPPORT_GENERATOR_H
#define TESTS_VM_RANDOM_SUPPORT_GENERATOR_H

#include "tests/vm/random/support/generate.h"

#include <stdbool.h>

#define COUNT(array) ((uint32_t)(sizeof(array) / sizeof *(array)))

/* Those from STRING on are references. A JOB is a fiber with its log. R0 is every R's ancestor. */
enum type {
    INT,
    FLOAT,
    BOOL,
    ANY,
    STRING,
    JOB,
    INTS,
    FLOATS,
    ANYS,
    STRINGS,
    RECORDS,
    R0,
    R1,
    R2,
    R3,
    TYPE_COUNT,
    VOID = TYPE_COUNT,
};

extern const char *const type_names[TYPE_COUNT];

/* What code may do only in some places. */
enum effect {
    SHARES = 1 << 0, /* uses globals, output or redefinition */
    THROWS = 1 << 1,
    YIELDS = 1 << 2,
    RECURSES = 1 << 3,
    RECURSES_DEEPLY = 1 << 4, /* recurses further than a fiber's stack allows */
};

enum { MAX_FIELDS = 24, MAX_PARAMETERS = 20, MAX_VARIABLES = 128, MAX_FUNCTIONS = 64 };

struct text {
    FILE *out;
    char *bytes;
    size_t size;
};

struct record {
    enum type parent, fields[MAX_FIELDS]; /* field 0 is an INT */
    uint32_t field_count;
    struct text members;
};

enum function_kind { PLAIN, METHOD, REDEFINABLE, RECURSIVE, TASK };

struct function {
    enum function_kind kind;
    enum type result, parameters[MAX_PARAMETERS];
    uint32_t parameter_count, log_position;
    uint32_t depth; /* of a recursion */
    unsigned effects;
    int cost;
    bool is_finished;
};

struct program {
    uint64_t random;
    FILE *out;
    struct record records[TYPE_COUNT - R0];
    struct function functions[MAX_FUNCTIONS];
    uint32_t function_count;
    int statements_left; /* which bounds the text, as costs bound the run */
    bool has_large_array, locks_log;
};

enum use {
    FREE,
    READ_ONLY,
    FIELDS_ONLY, /* so that `opt` can keep the record in the frame */
};

struct variable {
    uint32_t number;
    enum type type;
    enum use use;
};

/* A function that is being written. Costs estimate safepoints: under stress, collections. */
struct body {
    struct program *program;
    struct text text;
    enum type result;
    struct variable variables[MAX_VARIABLES];
    uint32_t variable_count, names_used;
    unsigned allowed, effects;
    int budget, spent;
    int laps;            /* how often the present place runs in one call */
    uint32_t indent;     /* of statements */
    uint32_t depth_left; /* of expressions */
    bool is_small;       /* enough to be inlined */
    bool in_loop, may_return;
};

/* A field, an element or a global. */
struct place {
    enum type type;
    const struct variable *owner;
    uint32_t field;
};

/* program.c */
uint32_t below(const struct body *body, uint32_t bound);
bool one_in(const struct body *body, uint32_t odds);
enum type random_type(struct program *program);
bool is_array(enum type type);
enum type element_of(enum type array);
bool is_subtype(const struct program *program, enum type type, enum type ancestor);
void open_text(struct text *text);
void move_text(struct text *text, FILE *out);

/* Whether the present place can afford `cost` and is allowed `effects`; `take` also charges it. */
bool may(const struct body *body, int cost, unsigned effects);
bool take(struct body *body, int cost, unsigned effects);
void charge(struct body *body, int cost, unsigned effects);

/* expressions.c. In what `put` has formatted, $i, $f, $b, $a, $s, $j and $r each become an
 * expression: an INT, FLOAT, BOOL, ANY, STRING, JOB or R0. `line` also indents and ends a line. */
void put(struct body *body, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define line(body, ...) (indent(body), put(body, __VA_ARGS__), put(body, "\n"))
void indent(struct body *body);
void put_expression(struct body *body, enum type type);
void put_new(struct body *body, enum type type);
void put_digest(struct body *body, const struct variable *variable);
/* With VOID, of any type. */
bool pick_place(struct body *body, enum type type, struct place *place);
void put_place(struct body *body, const struct place *place);

/* statements.c */
uint32_t declare(struct body *body, enum type type, enum use use);
void put_statements(struct body *body, uint32_t most);
void finish_block(struct body *body, uint32_t first_variable);
void put_catch(struct body *body);
void put_last_loop(struct body *body);
void close_scope(struct body *body, uint32_t first_variable);

/* tasks.c */
bool put_sort(struct body *body);
bool put_fiber(struct body *body);
bool put_threads(struct body *body);

/* functions.c. Those that give a function give NULL if there is no room for one. */
const struct function *pick_function(struct body *caller, enum type result);
const struct function *make_recursion(struct body *caller);
const struct function *make_fiber(struct body *caller);
const struct function *make_thread(struct body *caller, bool runs_beside);
const struct function *make_comparison(struct body *caller, bool throws);
uint32_t number_of(const struct body *body, const struct function *function);
void put_call(struct body *body, const struct function *function, const char *log);
void put_main(struct program *program, int budget);

#endif
