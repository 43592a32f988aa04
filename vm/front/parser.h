/* The front end checks types and emits bytecode as it parses, with no tree in between. */
#ifndef VM_FRONT_PARSER_H
#define VM_FRONT_PARSER_H

#include "vm/front/lexer.h"

enum {
    MAX_NESTING = 200,          /* of blocks, expressions and types together; and of inheritance */
    MAX_PARAMETERS = 255,       /* `self` included */
    MAX_MEMBERS = 1000,         /* fields of a record, and its methods; inherited ones included */
    MAX_SLOTS = 4096,           /* variables and temporaries at once */
    MAX_INSTRUCTIONS = 1 << 20, /* in a function */
};

enum symbol_kind { SYMBOL_TYPE, SYMBOL_FUNCTION, SYMBOL_GLOBAL, SYMBOL_FIELD, SYMBOL_LOCAL };

struct symbol {
    /* The record of a member, the function of a local, or NULL. It is only compared. */
    const void *owner;
    const char *name;
    enum symbol_kind kind;
    struct type *type;
    union {
        uint32_t index; /* a field's, or a local's slot */
        struct global *global;
        struct function *function;
    };
};

/* What an expression has left in a slot: a variable, or a temporary. */
struct value {
    uint16_t slot;
    struct type *type;
    struct position where;
};

struct parser {
    struct program *program;
    struct pool *pool; /* the program's */
    const struct token *token;
    void *symbols; /* a tree for tsearch */
    uint32_t nesting;
    bool for_debugger;
    struct definition *definitions; /* one for each of the program's functions */

    /* The function being compiled. Its slots are variables, then temporaries, then free. */
    struct function *function;
    uint16_t first_temporary, first_free;
    const struct symbol *locals[MAX_SLOTS]; /* by slot; NULL for a variable with no name */
    struct loop *loop;
    struct surroundings in;
    bool has_called;
};

/* parser.c: tokens, names and types */

bool looking_at(const struct parser *parser, const char *text);
bool accept_token(struct parser *parser, const char *text);
struct position expect(struct parser *parser, const char *text);
const struct token *expect_name(struct parser *parser);
_Noreturn void fail_expected(const struct parser *parser, const char *what);
/* Whether the list that a "(" began has another item after these `count`. */
bool list_continues(struct parser *parser, uint32_t count);
void check_limit(struct position where, uint32_t count, uint32_t limit, const char *what);
void nest(struct parser *parser);

struct symbol *declare(struct parser *parser, const void *owner, const struct token *name,
                       enum symbol_kind kind, struct type *type);
void undeclare(struct parser *parser, const struct symbol *symbol);
/* These two return NULL if there is none. */
const struct symbol *find(const struct parser *parser, const void *owner, const char *name);
const struct symbol *find_member(const struct parser *parser, const struct type *record,
                                 const char *name);

struct type *add_type(struct parser *parser, enum type_kind kind, const char *name);
struct type *basic_type(const struct parser *parser, enum type_kind kind);
struct type *parse_type(struct parser *parser);
struct global *add_global(struct parser *parser, rw_type storage, struct position where);

/* emit.c: instructions and slots */

/* Frees the operands that are temporaries. The result is good until the next instruction. */
struct instruction *emit(struct parser *parser, enum opcode op, struct position where,
                         uint32_t operand_count, const struct value *operands);
/* Gives the instruction a new temporary as its result, unless `type` is void. */
struct value produce(struct parser *parser, struct instruction *instruction, struct type *type);
struct value emit_constant(struct parser *parser, enum type_kind kind, rw_word constant,
                           struct position where);
struct instruction *emit_native(struct parser *parser, native *function, struct position where,
                                uint32_t operand_count, const struct value *operands);
/* Checks that the value can be used as a `type`, and boxes it if it must. */
struct value convert(struct parser *parser, struct value value, struct type *type);
/* Returns the value in a temporary. */
struct value emit_copy(struct parser *parser, struct value value);
void emit_assignment(struct parser *parser, struct value variable, struct value value);
uint16_t take_slot(struct parser *parser, struct position where);

/* Forward jumps to one place, chained through their targets until that place is known. */
struct jumps {
    uint32_t last; /* its position plus 1, or 0 */
};

void add_jump(struct parser *parser, struct jumps *jumps, struct instruction *jump);
/* Makes them go to the next instruction. */
void land(struct parser *parser, struct jumps jumps);

/* operators.c, operands.c, builtins.c and statements.c */

struct value parse_expression(struct parser *parser);
struct value parse_as(struct parser *parser, struct type *type);
/* As a statement, it may be an assignment or a call with no result. */
struct value parse_operand(struct parser *parser, bool is_statement);
/* Parses the list that gives values[first] up to values[count - 1]. */
struct value *parse_arguments(struct parser *parser, const char *name, struct type *const *types,
                              uint32_t first, uint32_t count);
struct value parse_builtin(struct parser *parser, const struct token *name);
/* What follows `new thread` or `new fiber`. */
struct value parse_task(struct parser *parser, struct type *base, struct position where);
void parse_body(struct parser *parser, struct function *function, const struct token *parameters);

#endif
