/* Literals, variables, fields, elements, calls and `new`; and assignment to those that allow it. */
#include "vm/front/parser.h"

static struct value nothing(const struct parser *parser, struct position where)
{
    return (struct value){NO_SLOT, basic_type(parser, TYPE_VOID), where};
}

struct value *parse_arguments(struct parser *parser, const char *name, struct type *const *types,
                              uint32_t first, uint32_t count)
{
    struct value *values = pool_allocate(parser->pool, count, sizeof *values);
    struct position where = expect(parser, "(");
    uint32_t given = first;
    for (; list_continues(parser, given - first); given++) {
        if (given < count)
            values[given] = parse_as(parser, types[given]);
        else
            parse_expression(parser);
    }
    if (given != count)
        fail_at(where, "%s takes %u argument%s, not %u", name, count - first,
                count - first == 1 ? "" : "s", given - first);
    return values;
}

static struct value parse_call(struct parser *parser, struct function *callee,
                               const struct value *receiver, struct position where)
{
    uint32_t count = callee->stack_check.signature.count;
    struct value *arguments =
        parse_arguments(parser, callee->name, callee->parameters, receiver != NULL, count);
    if (receiver)
        arguments[0] = *receiver;
    struct instruction *call =
        emit(parser, receiver ? OP_CALL_METHOD : OP_CALL, where, count, arguments);
    call->callee = callee;
    parser->has_called = true;
    return produce(parser, call, callee->result);
}

static struct value parse_new(struct parser *parser, struct position where)
{
    struct type *type = parse_type(parser);
    if (type->kind == TYPE_THREAD || type->kind == TYPE_FIBER)
        return parse_task(parser, type, where);
    struct instruction *instruction = NULL;
    if (type->kind == TYPE_ARRAY) {
        struct type *length[] = {basic_type(parser, TYPE_INT)};
        const struct value *values = parse_arguments(parser, type->name, length, 0, 1);
        instruction = emit(parser, OP_NEW_ARRAY, where, 1, values);
    } else if (type->kind != TYPE_RECORD) {
        fail_at(where, "'new' makes records and arrays, not %s", type->name);
    } else if (looking_at(parser, "(")) {
        const struct value *values =
            parse_arguments(parser, type->name, type->fields, 0, type->field_count);
        instruction = emit(parser, OP_NEW_RECORD, where, type->field_count, values);
    } else {
        instruction = emit(parser, OP_NEW_RECORD, where, 0, NULL);
    }
    instruction->type = type;
    return produce(parser, instruction, type);
}

/* A global, a field or an element. */
struct place {
    enum opcode get, set;
    struct type *type;
    struct position where;
    uint32_t operand_count;
    struct value operands[3];
    const struct symbol *symbol;
};

static struct value parse_access(struct parser *parser, struct place *place, bool is_statement)
{
    bool stores = is_statement && accept_token(parser, "=");
    if (stores)
        place->operands[place->operand_count++] = parse_as(parser, place->type);
    struct instruction *access = emit(parser, stores ? place->set : place->get, place->where,
                                      place->operand_count, place->operands);
    if (place->get == OP_GET_GLOBAL)
        access->global = place->symbol->global;
    else if (place->get == OP_GET_FIELD)
        access->field = place->symbol->index;
    access->storage = place->type->storage;
    return stores ? nothing(parser, place->where) : produce(parser, access, place->type);
}

static struct value parse_name(struct parser *parser, bool is_statement)
{
    const struct token *name = parser->token++;
    const struct symbol *symbol = find(parser, parser->function, name->text);
    if (symbol) {
        struct value variable = {(uint16_t)symbol->index, symbol->type, name->where};
        if (!is_statement || !accept_token(parser, "="))
            return variable;
        emit_assignment(parser, variable, parse_as(parser, variable.type));
        return nothing(parser, name->where);
    }
    symbol = find(parser, NULL, name->text);
    if (!symbol)
        return parse_builtin(parser, name);
    if (symbol->kind == SYMBOL_TYPE)
        fail_at(name->where, "'%s' is a type, not a value", name->text);
    if (symbol->kind == SYMBOL_FUNCTION)
        return parse_call(parser, symbol->function, NULL, name->where);
    struct place place = {OP_GET_GLOBAL, OP_SET_GLOBAL, symbol->type, name->where,
                          .symbol = symbol};
    return parse_access(parser, &place, is_statement);
}

static struct value parse_member(struct parser *parser, struct value record, bool is_statement)
{
    struct position where = expect(parser, ".");
    const struct token *name = expect_name(parser);
    const struct symbol *member = find_member(parser, record.type, name->text);
    if (!member)
        fail_at(name->where, "%s has no member '%s'", record.type->name, name->text);
    if (member->kind == SYMBOL_FUNCTION)
        return parse_call(parser, member->function, &record, where);
    struct place place = {OP_GET_FIELD, OP_SET_FIELD, member->type, where, 1, {record}, member};
    return parse_access(parser, &place, is_statement);
}

static struct value parse_element(struct parser *parser, struct value array, bool is_statement)
{
    struct position where = expect(parser, "[");
    if (array.type->kind != TYPE_ARRAY)
        fail_at(where, "expected an array, found %s", array.type->name);
    struct value index = parse_as(parser, basic_type(parser, TYPE_INT));
    expect(parser, "]");
    struct place place = {
        OP_GET_ELEMENT, OP_SET_ELEMENT, array.type->element, where, 2, {array, index}, NULL,
    };
    return parse_access(parser, &place, is_statement);
}

static struct value parse_literal(struct parser *parser)
{
    const struct token *token = parser->token;
    if (accept_token(parser, "null"))
        return emit_constant(parser, TYPE_NULL, 0, token->where);
    if (accept_token(parser, "true"))
        return emit_constant(parser, TYPE_BOOL, true, token->where);
    if (accept_token(parser, "false"))
        return emit_constant(parser, TYPE_BOOL, false, token->where);
    if (token->kind == TOKEN_FIXED || token->kind == TOKEN_END)
        fail_expected(parser, "an expression");
    parser->token++;
    if (token->kind != TOKEN_STRING)
        return emit_constant(parser, token->kind == TOKEN_INT ? TYPE_INT : TYPE_FLOAT,
                             token->number, token->where);
    struct instruction *literal = emit(parser, OP_STRING, token->where, 0, NULL);
    literal->global = add_global(parser, RW_REF, token->where);
    literal->global->text = token->text;
    return produce(parser, literal, basic_type(parser, TYPE_STRING));
}

struct value parse_operand(struct parser *parser, bool is_statement)
{
    struct position where = parser->token->where;
    struct value value;
    if (parser->token->kind == TOKEN_NAME) {
        value = parse_name(parser, is_statement);
    } else if (accept_token(parser, "new")) {
        value = parse_new(parser, where);
    } else if (accept_token(parser, "(")) {
        value = parse_expression(parser);
        expect(parser, ")");
    } else {
        value = parse_literal(parser);
    }
    while (value.type->kind != TYPE_VOID) {
        if (looking_at(parser, "."))
            value = parse_member(parser, value, is_statement);
        else if (looking_at(parser, "["))
            value = parse_element(parser, value, is_statement);
        else
            return value;
    }
    if (!is_statement)
        fail_at(value.where, "this call has no result");
    return value;
}
