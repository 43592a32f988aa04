/* Appends instructions, and hands out slots as a stack. */
#include "vm/front/parser.h"
#include "vm/natives.h"

static bool is_temporary(const struct parser *parser, struct value value)
{
    return value.slot >= parser->first_temporary;
}

struct instruction *emit(struct parser *parser, enum opcode op, struct position where,
                         uint32_t operand_count, const struct value *operands)
{
    uint16_t *slots = pool_allocate(parser->pool, operand_count, sizeof *slots);
    for (uint32_t i = 0; i < operand_count; i++) {
        slots[i] = operands[i].slot;
        if (is_temporary(parser, operands[i]) && slots[i] < parser->first_free)
            parser->first_free = slots[i];
    }
    struct function *function = parser->function;
    check_limit(where, function->length + 1, MAX_INSTRUCTIONS, "instructions in one function");
    function->code =
        pool_grow(parser->pool, function->code, function->length, sizeof *function->code);
    struct instruction *instruction = &function->code[function->length++];
    *instruction = (struct instruction){
        .op = op,
        .storage = RW_INT,
        .result = NO_SLOT,
        .operand_count = operand_count,
        .operands = slots,
        .in = parser->in,
        .where = where,
    };
    return instruction;
}

uint16_t take_slot(struct parser *parser, struct position where)
{
    check_limit(where, parser->first_free + 1U, MAX_SLOTS, "variables and temporaries");
    if (parser->first_free == parser->function->slot_count)
        parser->function->slot_count++;
    return parser->first_free++;
}

struct value produce(struct parser *parser, struct instruction *instruction, struct type *type)
{
    instruction->storage = type->storage;
    if (type->kind != TYPE_VOID)
        instruction->result = take_slot(parser, instruction->where);
    return (struct value){instruction->result, type, instruction->where};
}

struct value emit_constant(struct parser *parser, enum type_kind kind, rw_word constant,
                           struct position where)
{
    struct instruction *instruction = emit(parser, OP_CONSTANT, where, 0, NULL);
    instruction->constant = constant;
    return produce(parser, instruction, basic_type(parser, kind));
}

struct instruction *emit_native(struct parser *parser, native *function, struct position where,
                                uint32_t operand_count, const struct value *operands)
{
    struct instruction *instruction = emit(parser, OP_NATIVE, where, operand_count, operands);
    instruction->native = function;
    instruction->type = operand_count ? operands[0].type : NULL;
    return instruction;
}

struct value convert(struct parser *parser, struct value value, struct type *type)
{
    if (type->kind == TYPE_ANY && !is_root(value.type->storage))
        return produce(parser, emit_native(parser, native_box, value.where, 1, &value), type);
    bool is_null = value.type->kind == TYPE_NULL && is_root(type->storage);
    if (type->kind != TYPE_ANY && !is_null && !is_subtype(value.type, type))
        fail_at(value.where, "expected %s, found %s", type->name, value.type->name);
    value.type = type;
    return value;
}

/* The instruction that has just made this value, or else a new move of it. Either way the caller
 * is free to choose where its result goes. */
static struct instruction *source_of(struct parser *parser, struct value value)
{
    if (is_temporary(parser, value)) {
        struct instruction *last = &parser->function->code[parser->function->length - 1];
        if (last->result == value.slot && !last->reassigns) {
            parser->first_free = value.slot;
            return last;
        }
    }
    return emit(parser, OP_MOVE, value.where, 1, &value);
}

struct value emit_copy(struct parser *parser, struct value value)
{
    return produce(parser, source_of(parser, value), value.type);
}

void emit_assignment(struct parser *parser, struct value variable, struct value value)
{
    struct instruction *instruction = source_of(parser, value);
    instruction->result = variable.slot;
    instruction->storage = variable.type->storage;
    instruction->reassigns = true;
}

void add_jump(struct parser *parser, struct jumps *jumps, struct instruction *jump)
{
    jump->target = jumps->last;
    jumps->last = (uint32_t)(jump - parser->function->code) + 1;
}

void land(struct parser *parser, struct jumps jumps)
{
    while (jumps.last) {
        struct instruction *jump = &parser->function->code[jumps.last - 1];
        jumps.last = jump->target;
        jump->target = parser->function->length;
    }
}
