/* Tokens, names and types, for the rest of the front end. */
#include "vm/front/parser.h"

#include <search.h>
#include <string.h>

bool looking_at(const struct parser *parser, const char *text)
{
    const struct token *token = parser->token;
    return token->kind == TOKEN_FIXED && *token->text == *text && strcmp(token->text, text) == 0;
}

bool accept_token(struct parser *parser, const char *text)
{
    if (!looking_at(parser, text))
        return false;
    parser->token++;
    return true;
}

void fail_expected(const struct parser *parser, const char *what)
{
    const struct token *found = parser->token;
    if (found->kind == TOKEN_END)
        fail_at(found->where, "expected %s, found the end of the file", what);
    if (found->kind == TOKEN_STRING)
        fail_at(found->where, "expected %s, found a string", what);
    fail_at(found->where, "expected %s, found '%s'", what, found->text);
}

struct position expect(struct parser *parser, const char *text)
{
    if (!looking_at(parser, text))
        fail_expected(parser, pool_format(parser->pool, "'%s'", text));
    return parser->token++->where;
}

const struct token *expect_name(struct parser *parser)
{
    if (parser->token->kind != TOKEN_NAME)
        fail_expected(parser, "a name");
    return parser->token++;
}

bool list_continues(struct parser *parser, uint32_t count)
{
    if (accept_token(parser, ")"))
        return false;
    if (count && !accept_token(parser, ","))
        fail_expected(parser, "',' or ')'");
    return true;
}

void check_limit(struct position where, uint32_t count, uint32_t limit, const char *what)
{
    if (count > limit)
        fail_at(where, "too many %s; the limit is %u", what, limit);
}

void nest(struct parser *parser)
{
    check_limit(parser->token->where, ++parser->nesting, MAX_NESTING, "levels of nesting");
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->owner != b->owner)
        return (uintptr_t)a->owner < (uintptr_t)b->owner ? -1 : 1;
    return strcmp(a->name, b->name);
}

struct symbol *declare(struct parser *parser, const void *owner, const struct token *name,
                       enum symbol_kind kind, struct type *type)
{
    struct symbol *symbol = pool_allocate(parser->pool, 1, sizeof *symbol);
    *symbol = (struct symbol){.owner = owner, .name = name->text, .kind = kind, .type = type};
    struct symbol **entry = tsearch(symbol, &parser->symbols, compare_symbols);
    if (!entry)
        fail_at(name->where, "out of memory");
    if (*entry != symbol)
        fail_at(name->where, "'%s' is already declared", name->text);
    return symbol;
}

void undeclare(struct parser *parser, const struct symbol *symbol)
{
    tdelete(symbol, &parser->symbols, compare_symbols);
}

const struct symbol *find(const struct parser *parser, const void *owner, const char *name)
{
    struct symbol key = {.owner = owner, .name = name};
    struct symbol **entry = tfind(&key, &parser->symbols, compare_symbols);
    return entry ? *entry : NULL;
}

const struct symbol *find_member(const struct parser *parser, const struct type *record,
                                 const char *name)
{
    const struct symbol *member = NULL;
    for (; record && !member; record = record->parent)
        member = find(parser, record, name);
    return member;
}

struct type *add_type(struct parser *parser, enum type_kind kind, const char *name)
{
    struct type *type = pool_allocate(parser->pool, 1, sizeof *type);
    type->kind = kind;
    type->name = name;
    type->storage = kind > TYPE_ANY      ? RW_REF
                    : kind == TYPE_ANY   ? RW_TAGGED
                    : kind == TYPE_FLOAT ? RW_FLOAT
                                         : RW_INT;
    struct program *program = parser->program;
    program->types =
        pool_grow(parser->pool, program->types, program->type_count, sizeof(struct type *));
    type->class.id = program->type_count;
    return program->types[program->type_count++] = type;
}

struct type *basic_type(const struct parser *parser, enum type_kind kind)
{
    return parser->program->types[kind];
}

struct type *parse_type(struct parser *parser)
{
    if (accept_token(parser, "[")) {
        nest(parser);
        struct type *element = parse_type(parser);
        parser->nesting--;
        expect(parser, "]");
        if (!element->array) {
            const char *name = pool_format(parser->pool, "[%s]", element->name);
            element->array = add_type(parser, TYPE_ARRAY, name);
            element->array->element = element;
        }
        return element->array;
    }
    if (parser->token->kind != TOKEN_NAME)
        fail_expected(parser, "a type");
    const struct token *name = parser->token++;
    const struct symbol *symbol = find(parser, NULL, name->text);
    if (!symbol || symbol->kind != SYMBOL_TYPE)
        fail_at(name->where, "there is no type '%s'", name->text);
    return symbol->type;
}

struct global *add_global(struct parser *parser, rw_type storage, struct position where)
{
    struct global *global = pool_allocate(parser->pool, 1, sizeof *global);
    global->storage = storage;
    global->where = where;
    struct program *program = parser->program;
    program->globals =
        pool_grow(parser->pool, program->globals, program->global_count, sizeof(struct global *));
    return program->globals[program->global_count++] = global;
}
