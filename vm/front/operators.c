/* Unary and binary operators, and casts. */
#include "vm/front/parser.h"
#include "vm/natives.h"

enum precedence { EITHER = 1, BOTH, COMPARISON, SUM, PRODUCT };

struct binary {
    const char *text;
    enum precedence precedence;
    enum opcode on_integers, on_floats; /* the same if floats do not have it */
    bool swapped;
};

static const struct binary binaries[] = {
    {"||", EITHER, OP_JUMP_IF, OP_JUMP_IF, false},
    {"&&", BOTH, OP_JUMP_UNLESS, OP_JUMP_UNLESS, false},
    {"==", COMPARISON, OP_EQUAL, OP_FLOAT_EQUAL, false},
    {"!=", COMPARISON, OP_UNEQUAL, OP_FLOAT_UNEQUAL, false},
    {"<", COMPARISON, OP_LESS, OP_FLOAT_LESS, false},
    {"<=", COMPARISON, OP_AT_MOST, OP_FLOAT_AT_MOST, false},
    {">", COMPARISON, OP_LESS, OP_FLOAT_LESS, true},
    {">=", COMPARISON, OP_AT_MOST, OP_FLOAT_AT_MOST, true},
    {"+", SUM, OP_ADD, OP_FLOAT_ADD, false},
    {"-", SUM, OP_SUBTRACT, OP_FLOAT_SUBTRACT, false},
    {"|", SUM, OP_OR, OP_OR, false},
    {"^", SUM, OP_XOR, OP_XOR, false},
    {"*", PRODUCT, OP_MULTIPLY, OP_FLOAT_MULTIPLY, false},
    {"/", PRODUCT, OP_DIVIDE, OP_FLOAT_DIVIDE, false},
    {"%", PRODUCT, OP_REMAINDER, OP_REMAINDER, false},
    {"&", PRODUCT, OP_AND, OP_AND, false},
    {"<<", PRODUCT, OP_SHIFT_LEFT, OP_SHIFT_LEFT, false},
    {">>", PRODUCT, OP_SHIFT_RIGHT, OP_SHIFT_RIGHT, false},
};

static struct value parse_binary(struct parser *parser, enum precedence lowest);

static struct value with_constant(struct parser *parser, enum opcode op, struct value value,
                                  rw_word constant, struct position where)
{
    struct value operands[] = {value, emit_constant(parser, TYPE_INT, constant, where)};
    return produce(parser, emit(parser, op, where, 2, operands), value.type);
}

static struct value parse_unary(struct parser *parser)
{
    struct position where = parser->token->where;
    struct value value;
    nest(parser);
    if (accept_token(parser, "!")) {
        value = convert(parser, parse_unary(parser), basic_type(parser, TYPE_BOOL));
        value = with_constant(parser, OP_XOR, value, 1, where);
    } else if (accept_token(parser, "-")) {
        value = parse_unary(parser);
        if (value.type->kind == TYPE_FLOAT)
            value = with_constant(parser, OP_XOR, value, from_float(-0.0), where);
        else if (value.type->kind == TYPE_INT)
            value = with_constant(parser, OP_MULTIPLY, value, (rw_word)-1, where);
        else
            fail_at(where, "'-' does not apply to %s", value.type->name);
    } else {
        value = parse_operand(parser, false);
    }
    parser->nesting--;
    return value;
}

static struct value parse_cast(struct parser *parser, struct value value)
{
    bool is_test = looking_at(parser, "is");
    struct position where = parser->token++->where;
    struct type *from = value.type, *to = parse_type(parser);
    native *function = is_test ? native_is : native_cast;
    bool narrows = from != to && (from->kind == TYPE_ANY || is_subtype(to, from));
    if (!narrows) {
        if (is_test)
            fail_at(where, "'is' cannot narrow %s to %s", from->name, to->name);
        if (from->kind == TYPE_INT && to->kind == TYPE_FLOAT)
            function = native_to_float;
        else if (from->kind == TYPE_FLOAT && to->kind == TYPE_INT)
            function = native_to_int;
        else
            return convert(parser, value, to);
    }
    struct instruction *cast = emit_native(parser, function, where, 1, &value);
    cast->type = to;
    return produce(parser, cast, is_test ? basic_type(parser, TYPE_BOOL) : to);
}

static struct value parse_logical(struct parser *parser, const struct binary *binary,
                                  struct value left)
{
    struct type *boolean = basic_type(parser, TYPE_BOOL);
    struct value result = emit_copy(parser, convert(parser, left, boolean));
    struct jumps decided = {0};
    add_jump(parser, &decided, emit(parser, binary->on_integers, left.where, 1, &result));
    /* The jump freed the slot, but it holds the result on that path. */
    take_slot(parser, left.where);
    struct value right = parse_binary(parser, binary->precedence + 1);
    emit_assignment(parser, result, convert(parser, right, boolean));
    land(parser, decided);
    return result;
}

/* Identity would be a trap for strings and boxes, so those compare only with null. */
static bool have_identity(const struct type *a, const struct type *b)
{
    if (a->kind == TYPE_NULL || b->kind == TYPE_NULL)
        return is_root(a->storage) && is_root(b->storage);
    return a->kind != TYPE_ANY && a->kind != TYPE_STRING && (is_subtype(a, b) || is_subtype(b, a));
}

static struct value emit_binary(struct parser *parser, const struct binary *binary,
                                struct position where, struct value left, struct value right)
{
    struct value operands[] = {binary->swapped ? right : left, binary->swapped ? left : right};
    enum type_kind kind = left.type == right.type ? left.type->kind : TYPE_VOID;
    enum opcode op = binary->on_integers;
    bool is_equality = op == OP_EQUAL || op == OP_UNEQUAL;
    if (kind == TYPE_STRING && op == OP_ADD)
        return produce(parser, emit_native(parser, native_join, where, 2, operands), left.type);
    if (kind == TYPE_FLOAT && binary->on_floats != op)
        op = binary->on_floats;
    else if (kind != TYPE_INT && !(is_equality && have_identity(left.type, right.type)))
        fail_at(where, "'%s' does not apply to %s and %s", binary->text, left.type->name,
                right.type->name);
    struct type *type =
        binary->precedence == COMPARISON ? basic_type(parser, TYPE_BOOL) : left.type;
    return produce(parser, emit(parser, op, where, 2, operands), type);
}

static const struct binary *next_binary(const struct parser *parser)
{
    for (size_t i = 0; i < sizeof binaries / sizeof *binaries; i++)
        if (looking_at(parser, binaries[i].text))
            return &binaries[i];
    return NULL;
}

static struct value parse_binary(struct parser *parser, enum precedence lowest)
{
    struct position start = parser->token->where;
    struct value left = parse_unary(parser);
    while (looking_at(parser, "as") || looking_at(parser, "is"))
        left = parse_cast(parser, left);
    for (;;) {
        left.where = start;
        const struct binary *binary = next_binary(parser);
        if (!binary || binary->precedence < lowest)
            return left;
        struct position where = parser->token++->where;
        if (binary->precedence <= BOTH) {
            left = parse_logical(parser, binary, left);
        } else {
            struct value right = parse_binary(parser, binary->precedence + 1);
            left = emit_binary(parser, binary, where, left, right);
        }
    }
}

struct value parse_expression(struct parser *parser)
{
    return parse_binary(parser, EITHER);
}

struct value parse_as(struct parser *parser, struct type *type)
{
    return convert(parser, parse_expression(parser), type);
}
