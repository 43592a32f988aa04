/* The built-in functions, and `new thread` and `new fiber`. */
#include "vm/front/parser.h"
#include "vm/natives.h"

#include <string.h>

/* Those whose parameters have one type each. */
static const struct builtin {
    const char *name;
    native *function;
    enum opcode op;
    enum type_kind result;
    uint32_t count;
    enum type_kind parameters[2];
} builtins[] = {
    {"arg", native_arg, OP_NATIVE, TYPE_INT, 2, {TYPE_INT, TYPE_INT}},
    {"clock", native_clock, OP_NATIVE, TYPE_FLOAT, 0, {0}},
    {"sleep", native_sleep, OP_BLOCKING, TYPE_VOID, 1, {TYPE_FLOAT}},
    {"join", native_join_thread, OP_NATIVE, TYPE_VOID, 1, {TYPE_THREAD}},
    {"resume", native_resume, OP_NATIVE, TYPE_ANY, 1, {TYPE_FIBER}},
    {"yield", native_yield, OP_NATIVE, TYPE_VOID, 1, {TYPE_ANY}},
};

static struct value parse_listed(struct parser *parser, const struct builtin *builtin,
                                 struct position where)
{
    struct type *types[] = {basic_type(parser, builtin->parameters[0]),
                            basic_type(parser, builtin->parameters[1])};
    const struct value *values = parse_arguments(parser, builtin->name, types, 0, builtin->count);
    struct instruction *call =
        emit_native(parser, builtin->function, where, builtin->count, values);
    call->op = builtin->op;
    return produce(parser, call, basic_type(parser, builtin->result));
}

/* Evaluates everything first, so that an argument that prints or fails leaves no half line. */
static struct value parse_print(struct parser *parser, struct position where)
{
    struct value *values = NULL;
    uint32_t count = 0;
    for (expect(parser, "("); list_continues(parser, count); count++) {
        values = pool_grow(parser->pool, values, count, sizeof *values);
        values[count] = parse_expression(parser);
    }
    for (uint32_t i = 0; i < count; i++)
        emit_native(parser, native_print, where, 1, &values[i]);
    return produce(parser, emit_native(parser, native_end_line, where, 0, NULL),
                   basic_type(parser, TYPE_VOID));
}

static struct value parse_length(struct parser *parser, struct position where)
{
    expect(parser, "(");
    struct value value = parse_expression(parser);
    expect(parser, ")");
    if (value.type->kind != TYPE_ARRAY && value.type->kind != TYPE_STRING)
        fail_at(value.where, "expected an array or a string, found %s", value.type->name);
    return produce(parser, emit(parser, OP_LENGTH, where, 1, &value), basic_type(parser, TYPE_INT));
}

static struct function *parse_function_name(struct parser *parser)
{
    const struct token *name = expect_name(parser);
    const struct symbol *symbol = find(parser, NULL, name->text);
    if (!symbol || symbol->kind != SYMBOL_FUNCTION)
        fail_at(name->where, "there is no function '%s'", name->text);
    return symbol->function;
}

static struct value parse_sort(struct parser *parser, struct position where)
{
    const struct type *integer = basic_type(parser, TYPE_INT);
    expect(parser, "(");
    struct value operands[2];
    operands[0] = parse_expression(parser);
    if (operands[0].type->element != integer)
        fail_at(operands[0].where, "expected [int], found %s", operands[0].type->name);
    expect(parser, ",");
    struct function *compare = parse_function_name(parser);
    struct type *const *types = compare->parameters;
    if (compare->stack_check.signature.count != 3 || types[0]->kind != TYPE_RECORD ||
        types[1] != integer || types[2] != integer || compare->result != integer)
        fail_at(parser->token[-1].where, "%s must take a record and two ints, and return an int",
                compare->name);
    expect(parser, ",");
    operands[1] = parse_as(parser, types[0]);
    expect(parser, ")");
    struct instruction *sort = emit_native(parser, native_sort, where, 2, operands);
    sort->callee = compare;
    return produce(parser, sort, basic_type(parser, TYPE_VOID));
}

static struct value parse_redefine(struct parser *parser, struct position where)
{
    expect(parser, "(");
    struct function *old = parse_function_name(parser);
    expect(parser, ",");
    const struct function *new = parse_function_name(parser);
    uint32_t count = old->stack_check.signature.count;
    if (old->result != new->result || count != new->stack_check.signature.count ||
        (count && memcmp(old->parameters, new->parameters, count * sizeof(struct type *)) != 0))
        fail_at(parser->token[-1].where, "%s must have the parameters and result of %s", new->name,
                old->name);
    expect(parser, ")");
    struct value index = emit_constant(parser, TYPE_INT, new->index, where);
    struct instruction *redefine = emit_native(parser, native_redefine, where, 1, &index);
    redefine->callee = old;
    return produce(parser, redefine, basic_type(parser, TYPE_VOID));
}

struct value parse_builtin(struct parser *parser, const struct token *name)
{
    if (strcmp(name->text, "print") == 0)
        return parse_print(parser, name->where);
    if (strcmp(name->text, "len") == 0)
        return parse_length(parser, name->where);
    if (strcmp(name->text, "sort") == 0)
        return parse_sort(parser, name->where);
    if (strcmp(name->text, "redefine") == 0)
        return parse_redefine(parser, name->where);
    for (size_t i = 0; i < sizeof builtins / sizeof *builtins; i++)
        if (strcmp(name->text, builtins[i].name) == 0)
            return parse_listed(parser, &builtins[i], name->where);
    fail_at(name->where, "'%s' is not declared", name->text);
}

/* The object carries the arguments to the new stack, so each call gets a subtype of its own. */
static struct type *add_task_type(struct parser *parser, const struct type *base,
                                  struct function *function)
{
    struct type *type = add_type(parser, base->kind, base->name);
    type->parent = base;
    type->function = function;
    type->field_count = TASK_ARGUMENTS + function->stack_check.signature.count;
    type->fields = pool_allocate(parser->pool, type->field_count, sizeof(struct type *));
    type->fields[0] = basic_type(parser, TYPE_INT);
    for (uint32_t i = TASK_ARGUMENTS; i < type->field_count; i++)
        type->fields[i] = function->parameters[i - TASK_ARGUMENTS];
    return type;
}

struct value parse_task(struct parser *parser, struct type *base, struct position where)
{
    struct function *function = parse_function_name(parser);
    if (function->result->kind != TYPE_VOID)
        fail_at(parser->token[-1].where, "the function of a %s must have no result", base->name);
    struct type *type = add_task_type(parser, base, function);
    struct value zero = emit_constant(parser, TYPE_INT, 0, where);
    struct value *fields =
        parse_arguments(parser, function->name, type->fields, TASK_ARGUMENTS, type->field_count);
    fields[0] = zero;
    struct instruction *allocation = emit(parser, OP_NEW_RECORD, where, type->field_count, fields);
    allocation->type = type;
    struct value object = produce(parser, allocation, base);
    native *start = base->kind == TYPE_THREAD ? native_start_thread : native_start_fiber;
    return produce(parser, emit_native(parser, start, where, 1, &object), base);
}
