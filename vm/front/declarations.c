/* Records, globals and functions. A name may be used before its declaration, so there are three
 * passes: the names of records, then everything but function bodies, then the bodies. */
#include "vm/front/parser.h"

#include <search.h>
#include <string.h>

/* What the last pass needs to know about a function. */
struct definition {
    struct token *parameters;
    const struct token *body;
};

static void declare_types(struct parser *parser)
{
    static const char *const names[] = {"void", "int",    "float",  "bool", "any",
                                        "null", "string", "thread", "fiber"};
    for (enum type_kind kind = TYPE_VOID; kind < TYPE_RECORD; kind++) {
        struct type *type = add_type(parser, kind, names[kind]);
        if (kind != TYPE_VOID && kind != TYPE_NULL)
            declare(parser, NULL, &(struct token){.text = type->name}, SYMBOL_TYPE, type);
    }
    while (parser->token->kind != TOKEN_END) {
        if (accept_token(parser, "record")) {
            const struct token *name = expect_name(parser);
            declare(parser, NULL, name, SYMBOL_TYPE, add_type(parser, TYPE_RECORD, name->text));
        } else {
            parser->token++;
        }
    }
}

static enum tier parse_tier(struct parser *parser)
{
    const struct token *name = expect_name(parser);
    for (enum tier tier = TIER_INTERP; tier <= TIER_MIXED; tier++)
        if (strcmp(name->text, tier_names[tier]) == 0)
            return tier;
    fail_at(name->where, "expected interp, baseline, opt or mixed, found '%s'", name->text);
}

static void add_parameter(struct parser *parser, struct function *function,
                          struct definition *definition, struct token name, struct type *type)
{
    uint32_t index = function->stack_check.signature.count++;
    check_limit(name.where, index + 1, MAX_PARAMETERS, "parameters");
    definition->parameters = pool_grow(parser->pool, definition->parameters, index, sizeof name);
    definition->parameters[index] = name;
    function->parameters =
        pool_grow(parser->pool, function->parameters, index, sizeof(struct type *));
    function->parameters[index] = type;
}

static void parse_signature(struct parser *parser, struct function *function,
                            struct definition *definition)
{
    expect(parser, "(");
    for (uint32_t count = 0; list_continues(parser, count); count++) {
        const struct token *name = expect_name(parser);
        expect(parser, ":");
        add_parameter(parser, function, definition, *name, parse_type(parser));
    }
    function->result =
        accept_token(parser, ":") ? parse_type(parser) : basic_type(parser, TYPE_VOID);
    rw_signature *signature = &function->stack_check.signature;
    rw_type *storage = pool_allocate(parser->pool, signature->count, sizeof *storage);
    for (uint32_t i = 0; i < signature->count; i++)
        storage[i] = function->parameters[i]->storage;
    signature->types = storage;
}

static void skip_body(struct parser *parser)
{
    struct position start = expect(parser, "{");
    for (size_t depth = 1; depth; parser->token++) {
        if (parser->token->kind == TOKEN_END)
            fail_at(start, "this '{' is never closed");
        depth += looking_at(parser, "{");
        depth -= looking_at(parser, "}");
    }
}

static bool same_signature(const struct function *a, const struct function *b)
{
    uint32_t count = a->stack_check.signature.count;
    return a->result == b->result && count == b->stack_check.signature.count &&
           !memcmp(a->parameters + 1, b->parameters + 1, (count - 1) * sizeof(struct type *));
}

static void append_method(struct parser *parser, struct type *record, struct function *method)
{
    check_limit(method->where, record->method_count + 1, MAX_MEMBERS, "methods");
    record->methods =
        pool_grow(parser->pool, record->methods, record->method_count, sizeof(struct function *));
    method->method_index = record->method_count++;
    record->methods[method->method_index] = method;
}

static void append_field(struct parser *parser, struct type *record, struct type *field)
{
    record->fields =
        pool_grow(parser->pool, record->fields, record->field_count, sizeof(struct type *));
    record->fields[record->field_count++] = field;
}

static void add_method(struct parser *parser, struct type *record, struct function *method,
                       const char *name)
{
    method->name = pool_format(parser->pool, "%s.%s", record->name, name);
    const struct symbol *inherited = find_member(parser, record->parent, name);
    if (!inherited) {
        append_method(parser, record, method);
    } else if (inherited->kind == SYMBOL_FUNCTION && same_signature(method, inherited->function)) {
        method->method_index = inherited->function->method_index;
        record->methods[method->method_index] = method;
    } else {
        fail_at(method->where, "%s does not match the member that it overrides", method->name);
    }
}

/* `record` is NULL unless it is a method. */
static void parse_function(struct parser *parser, struct type *record)
{
    struct function *function = pool_allocate(parser->pool, 1, sizeof *function);
    function->definition = function;
    function->is_annotated = accept_token(parser, "@");
    function->goal = function->is_annotated ? parse_tier(parser) : TIER_MIXED;
    function->keeps_goal = function->is_annotated && function->goal == TIER_MIXED;
    expect(parser, "fn");
    const struct token *name = expect_name(parser);
    function->name = name->text;
    function->where = name->where;
    declare(parser, record, name, SYMBOL_FUNCTION, NULL)->function = function;

    struct definition definition = {0};
    if (record) {
        struct token self = {TOKEN_NAME, "self", .where = name->where};
        add_parameter(parser, function, &definition, self, record);
    }
    parse_signature(parser, function, &definition);
    if (record)
        add_method(parser, record, function, name->text);
    definition.body = parser->token;
    skip_body(parser);

    struct program *program = parser->program;
    uint32_t index = function->index = program->function_count++;
    program->functions =
        pool_grow(parser->pool, program->functions, index, sizeof(struct function *));
    program->functions[index] = function;
    parser->definitions = pool_grow(parser->pool, parser->definitions, index, sizeof definition);
    parser->definitions[index] = definition;
}

static struct symbol *parse_typed_name(struct parser *parser, const struct type *owner,
                                       enum symbol_kind kind)
{
    const struct token *name = expect_name(parser);
    if (find_member(parser, owner, name->text))
        fail_at(name->where, "'%s' is already declared", name->text);
    expect(parser, ":");
    struct symbol *symbol = declare(parser, owner, name, kind, parse_type(parser));
    expect(parser, ";");
    return symbol;
}

/* Class ids follow the order of declaration. */
static void parse_parent(struct parser *parser, struct type *record)
{
    struct position where = parser->token->where;
    const struct type *parent = parse_type(parser);
    if (parent->kind != TYPE_RECORD || parent->class.id >= record->class.id)
        fail_at(where, "%s is not a record declared before %s", parent->name, record->name);
    uint32_t depth = 0;
    for (const struct type *ancestor = parent; ancestor; ancestor = ancestor->parent)
        check_limit(where, ++depth, MAX_NESTING, "levels of inheritance");
    record->parent = parent;
    for (uint32_t i = 0; i < parent->field_count; i++)
        append_field(parser, record, parent->fields[i]);
    for (uint32_t i = 0; i < parent->method_count; i++)
        append_method(parser, record, parent->methods[i]);
}

static bool at_function(const struct parser *parser)
{
    return looking_at(parser, "fn") || looking_at(parser, "@");
}

static void parse_record(struct parser *parser)
{
    struct type *record = parse_type(parser);
    if (accept_token(parser, ":"))
        parse_parent(parser, record);
    expect(parser, "{");
    while (!accept_token(parser, "}")) {
        if (at_function(parser)) {
            parse_function(parser, record);
            continue;
        }
        check_limit(parser->token->where, record->field_count + 1, MAX_MEMBERS, "fields");
        struct symbol *field = parse_typed_name(parser, record, SYMBOL_FIELD);
        field->index = record->field_count;
        append_field(parser, record, field->type);
    }
}

static void parse_declaration(struct parser *parser)
{
    struct position where = parser->token->where;
    if (at_function(parser)) {
        parse_function(parser, NULL);
    } else if (accept_token(parser, "record")) {
        parse_record(parser);
    } else if (accept_token(parser, "var")) {
        struct symbol *symbol = parse_typed_name(parser, NULL, SYMBOL_GLOBAL);
        symbol->global = add_global(parser, symbol->type->storage, where);
    } else {
        fail_expected(parser, "'fn', 'record' or 'var'");
    }
}

static struct function *find_main(const struct parser *parser, struct position end)
{
    const struct symbol *symbol = find(parser, NULL, "main");
    if (!symbol || symbol->kind != SYMBOL_FUNCTION)
        fail_at(end, "there is no function 'main'");
    struct function *function = symbol->function;
    if (function->stack_check.signature.count || function->result->kind != TYPE_VOID)
        fail_at(function->where, "main must have no parameters and no result");
    return function;
}

static void leave_to_pool(void *symbol)
{
    (void)symbol;
}

void program_compile(struct program *program, const char *path, bool for_debugger)
{
    *program = (struct program){0};
    const struct token *tokens = read_tokens(&program->pool, path);
    struct parser parser = {
        .program = program, .pool = &program->pool, .token = tokens, .for_debugger = for_debugger};
    declare_types(&parser);
    for (parser.token = tokens; parser.token->kind != TOKEN_END;)
        parse_declaration(&parser);
    program->main = find_main(&parser, parser.token->where);
    for (uint32_t i = 0; i < program->function_count; i++) {
        parser.token = parser.definitions[i].body;
        parse_body(&parser, program->functions[i], parser.definitions[i].parameters);
    }
    tdestroy(parser.symbols, leave_to_pool);
}
