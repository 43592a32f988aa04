/* Statements, blocks and local variables. */
#include "vm/front/parser.h"
#include "vm/natives.h"

struct loop {
    uint32_t head;
    struct jumps breaks, continues;
    const struct held_lock *lock; /* the innermost outside it */
};

static void parse_block(struct parser *parser);

/* Makes a variable of the only temporary. `name` is NULL for one that the program cannot see. */
static struct value keep(struct parser *parser, const struct token *name, struct value value)
{
    struct symbol *local = NULL;
    if (name) {
        local = declare(parser, parser->function, name, SYMBOL_LOCAL, value.type);
        local->index = value.slot;
        struct variable *variable = pool_allocate(parser->pool, 1, sizeof *variable);
        *variable = (struct variable){name->text, value.type, value.slot, parser->in.variable};
        parser->in.variable = variable;
    }
    parser->locals[parser->first_temporary++] = local;
    return value;
}

static void close_scope(struct parser *parser, uint16_t first_local)
{
    while (parser->first_temporary > first_local) {
        const struct symbol *local = parser->locals[--parser->first_temporary];
        if (local) {
            undeclare(parser, local);
            parser->in.variable = parser->in.variable->older;
        }
    }
    parser->first_free = first_local;
}

static void parse_variable(struct parser *parser)
{
    const struct token *name = expect_name(parser);
    struct type *type = accept_token(parser, ":") ? parse_type(parser) : NULL;
    expect(parser, "=");
    struct value value = type ? parse_as(parser, type) : parse_expression(parser);
    if (value.type->kind == TYPE_NULL)
        fail_at(name->where, "'%s' needs a type, since null does not tell it", name->text);
    keep(parser, name, emit_copy(parser, value));
}

static void parse_condition(struct parser *parser, struct jumps *if_false)
{
    struct value condition = parse_as(parser, basic_type(parser, TYPE_BOOL));
    add_jump(parser, if_false, emit(parser, OP_JUMP_UNLESS, condition.where, 1, &condition));
}

/* A chain of `else if` is a loop here, so that it does not count as nesting. */
static void parse_if(struct parser *parser)
{
    struct jumps done = {0};
    bool has_else = false;
    do {
        struct jumps skip = {0};
        parse_condition(parser, &skip);
        parse_block(parser);
        has_else = accept_token(parser, "else");
        if (has_else)
            add_jump(parser, &done, emit(parser, OP_JUMP, parser->token->where, 0, NULL));
        land(parser, skip);
    } while (has_else && accept_token(parser, "if"));
    if (has_else)
        parse_block(parser);
    land(parser, done);
}

/* `counter`, if there is one, goes up by 1 each time round. */
static void parse_loop_body(struct parser *parser, struct loop *loop, const struct value *counter)
{
    struct position where = parser->token->where;
    struct loop *outer = parser->loop;
    loop->lock = parser->in.lock;
    parser->loop = loop;
    parse_block(parser);
    parser->loop = outer;
    land(parser, loop->continues);
    if (counter) {
        struct value operands[] = {*counter, emit_constant(parser, TYPE_INT, 1, where)};
        struct value sum = produce(parser, emit(parser, OP_ADD, where, 2, operands), counter->type);
        emit_assignment(parser, *counter, sum);
    }
    emit(parser, OP_LOOP, where, 0, NULL)->target = loop->head;
    land(parser, loop->breaks);
}

/* `while true` has no test, so that what follows it is unreachable and needs no return. */
static void parse_while(struct parser *parser)
{
    struct loop loop = {.head = parser->function->length};
    const struct token *condition = parser->token;
    if (!accept_token(parser, "true") || !looking_at(parser, "{")) {
        parser->token = condition;
        parse_condition(parser, &loop.breaks);
    }
    parse_loop_body(parser, &loop, NULL);
}

static void parse_count(struct parser *parser, const struct token *name, struct value counter)
{
    struct type *integer = basic_type(parser, TYPE_INT);
    convert(parser, counter, integer);
    struct value limit = keep(parser, NULL, emit_copy(parser, parse_as(parser, integer)));
    struct loop loop = {.head = parser->function->length};
    struct instruction *less =
        emit(parser, OP_LESS, name->where, 2, (struct value[]){counter, limit});
    struct value more = produce(parser, less, basic_type(parser, TYPE_BOOL));
    add_jump(parser, &loop.breaks, emit(parser, OP_JUMP_UNLESS, name->where, 1, &more));
    keep(parser, name, emit_copy(parser, counter));
    parse_loop_body(parser, &loop, &counter);
}

static struct value keep_cursor(struct parser *parser, enum opcode op, struct value array)
{
    struct instruction *cursor = emit(parser, op, array.where, 1, &array);
    return keep(parser, NULL, produce(parser, cursor, basic_type(parser, TYPE_INT)));
}

static void parse_walk(struct parser *parser, const struct token *name, struct value array)
{
    if (array.type->kind != TYPE_ARRAY)
        fail_at(array.where, "expected an array or a range, found %s", array.type->name);
    struct value first = keep_cursor(parser, OP_FIRST_CURSOR, array);
    struct value last = keep_cursor(parser, OP_LAST_CURSOR, array);
    struct loop loop = {.head = parser->function->length};
    struct instruction *next =
        emit(parser, OP_NEXT, name->where, 3, (struct value[]){array, first, last});
    add_jump(parser, &loop.breaks, next);
    keep(parser, name, produce(parser, next, array.type->element));
    struct walk *walk = pool_allocate(parser->pool, 1, sizeof *walk);
    *walk = (struct walk){array.slot, {first.slot, last.slot}, parser->in.walk};
    parser->in.walk = walk;
    parse_loop_body(parser, &loop, NULL);
    parser->in.walk = walk->outer;
}

static void parse_for(struct parser *parser)
{
    uint16_t scope = parser->first_temporary;
    const struct token *name = expect_name(parser);
    expect(parser, "in");
    struct value subject = keep(parser, NULL, emit_copy(parser, parse_expression(parser)));
    if (accept_token(parser, ".."))
        parse_count(parser, name, subject);
    else
        parse_walk(parser, name, subject);
    close_scope(parser, scope);
}

/* Releases the locks inside `kept`, and leaves them out of the surroundings. */
static void emit_unlocks(struct parser *parser, const struct held_lock *kept, struct position where)
{
    while (parser->in.lock != kept) {
        struct value record = {.slot = parser->in.lock->slot};
        parser->in.lock = parser->in.lock->outer;
        emit_native(parser, native_unlock, where, 1, &record);
    }
}

static void parse_lock(struct parser *parser)
{
    uint16_t scope = parser->first_temporary;
    struct position where = parser->token->where;
    struct value record = keep(parser, NULL, emit_copy(parser, parse_expression(parser)));
    if (record.type->kind != TYPE_RECORD)
        fail_at(where, "expected a record, found %s", record.type->name);
    record.type->has_lock = true;
    emit_native(parser, native_lock, where, 1, &record);
    const struct held_lock *outer = parser->in.lock;
    struct held_lock *lock = pool_allocate(parser->pool, 1, sizeof *lock);
    *lock = (struct held_lock){record.slot, outer ? outer->depth + 1 : 0, outer};
    parser->in.lock = lock;
    parse_block(parser);
    emit_unlocks(parser, outer, where);
    close_scope(parser, scope);
}

static void parse_try(struct parser *parser)
{
    const struct handler *outer = parser->in.handler;
    struct handler *handler = pool_allocate(parser->pool, 1, sizeof *handler);
    parser->in.handler = handler;
    parse_block(parser);
    parser->in.handler = outer;
    struct position where = expect(parser, "catch");
    struct jumps done = {0};
    add_jump(parser, &done, emit(parser, OP_JUMP, where, 0, NULL));

    *handler = (struct handler){parser->function->length, parser->in.lock};
    uint16_t scope = parser->first_temporary;
    struct instruction *caught = emit_native(parser, native_catch, where, 0, NULL);
    keep(parser, expect_name(parser), produce(parser, caught, basic_type(parser, TYPE_ANY)));
    parse_block(parser);
    close_scope(parser, scope);
    land(parser, done);
}

/* Calls can take any time with no loop, so a return polls if one may have come since the last poll.
 * A call further on in the text cannot have, as the way back from there is a loop. */
static void emit_return(struct parser *parser, struct position where, const struct value *value)
{
    emit_unlocks(parser, NULL, where);
    if (parser->has_called)
        emit(parser, OP_POLL, where, 0, NULL);
    emit(parser, OP_RETURN, where, value != NULL, value)->storage =
        parser->function->result->storage;
}

static void parse_return(struct parser *parser, struct position where)
{
    struct type *type = parser->function->result;
    if (type->kind != TYPE_VOID) {
        struct value value = parse_as(parser, type);
        emit_return(parser, where, &value);
    } else if (looking_at(parser, ";")) {
        emit_return(parser, where, NULL);
    } else {
        fail_at(where, "%s has no result to return", parser->function->name);
    }
}

static void parse_simple_statement(struct parser *parser)
{
    const struct token *first = parser->token;
    const struct held_lock *lock = parser->in.lock;
    bool breaks = accept_token(parser, "break");
    if (breaks || accept_token(parser, "continue")) {
        if (!parser->loop)
            fail_at(first->where, "'%s' is outside any loop", first->text);
        emit_unlocks(parser, parser->loop->lock, first->where);
        add_jump(parser, breaks ? &parser->loop->breaks : &parser->loop->continues,
                 emit(parser, OP_JUMP, first->where, 0, NULL));
    } else if (accept_token(parser, "var")) {
        parse_variable(parser);
    } else if (accept_token(parser, "return")) {
        parse_return(parser, first->where);
    } else if (accept_token(parser, "throw")) {
        struct value thrown = parse_as(parser, basic_type(parser, TYPE_ANY));
        emit_native(parser, native_throw, first->where, 1, &thrown)->op = OP_THROW;
    } else if (accept_token(parser, "breakpoint")) {
        if (parser->for_debugger)
            emit_native(parser, native_trap, first->where, 0, NULL);
    } else {
        parse_operand(parser, true);
        parser->first_free = parser->first_temporary;
    }
    parser->in.lock = lock;
    expect(parser, ";");
}

static void parse_block(struct parser *parser)
{
    uint16_t scope = parser->first_temporary;
    nest(parser);
    expect(parser, "{");
    while (!accept_token(parser, "}")) {
        if (parser->for_debugger && !looking_at(parser, "breakpoint"))
            emit_native(parser, native_trap, parser->token->where, 0, NULL)->op = OP_STATEMENT;
        if (accept_token(parser, "if"))
            parse_if(parser);
        else if (accept_token(parser, "while"))
            parse_while(parser);
        else if (accept_token(parser, "for"))
            parse_for(parser);
        else if (accept_token(parser, "lock"))
            parse_lock(parser);
        else if (accept_token(parser, "try"))
            parse_try(parser);
        else
            parse_simple_statement(parser);
    }
    parser->nesting--;
    close_scope(parser, scope);
}

void parse_body(struct parser *parser, struct function *function, const struct token *parameters)
{
    parser->function = function;
    parser->has_called = false;
    for (uint32_t i = 0; i < function->stack_check.signature.count; i++) {
        struct position where = parameters[i].where;
        keep(parser, &parameters[i],
             (struct value){take_slot(parser, where), function->parameters[i], where});
    }
    parse_block(parser);
    close_scope(parser, 0);
    struct position end = parser->token[-1].where;
    emit_return(parser, end, NULL);
    compute_liveness(function);
    if (function->result->kind != TYPE_VOID &&
        is_reachable(function, &function->code[function->length - 1]))
        fail_at(end, "%s can end without returning %s", function->name, function->result->name);
}
