/* Copies a function's code for the JIT. For `opt`, small callees are copied into it, each with
 * slots above its caller's, and guesses take the place of look-ups. */
#include "vm/jit/jit.h"
#include "vm/natives.h"

enum {
    MAX_CALLEE_LENGTH = 48, /* instructions */
    MAX_CALLEE_SLOTS = 32,
    MAX_DEPTH = 3,
    MAX_INLINED = 32, /* calls in one body */
    MAX_WITHDRAWALS = 16,
};

static void copy_level(struct jit *jit, const struct level *level);

/* The copy is good until the next one. */
static struct instruction *append(struct jit *jit, const struct level *level,
                                  const struct instruction *at)
{
    uint16_t *operands = pool_allocate(&jit->pool, at->operand_count, sizeof *operands);
    for (uint32_t i = 0; i < at->operand_count; i++)
        operands[i] = (uint16_t)(level->first_slot + at->operands[i]);
    jit->code = pool_grow(&jit->pool, jit->code, jit->length, sizeof *jit->code);
    jit->origins = pool_grow(&jit->pool, jit->origins, jit->length, sizeof *jit->origins);
    jit->origins[jit->length] = (struct origin){level, at};
    struct instruction *copy = &jit->code[jit->length++];
    *copy = *at;
    copy->operands = operands;
    if (at->result != NO_SLOT)
        copy->result = (uint16_t)(level->first_slot + at->result);
    return copy;
}

/* Each wrong guess has the whole function compiled again, so without a limit that would take
 * quadratic time and memory. */
static bool may_guess(const struct jit *jit, const struct instruction *at)
{
    return !at->has_misled && jit->function->withdrawals < MAX_WITHDRAWALS;
}

/* Failing any history, the class that declares the method. */
static const struct type *guess_receiver(const struct instruction *call)
{
    const struct type *seen = call->site->receiver;
    return seen ? seen : call->callee->parameters[0];
}

static bool may_inline(const struct jit *jit, const struct level *level,
                       const struct function *callee)
{
    for (const struct level *outer = level; outer; outer = outer->caller)
        if (outer->function == callee)
            return false;
    return !callee->is_annotated && callee->length <= MAX_CALLEE_LENGTH &&
           callee->slot_count <= MAX_CALLEE_SLOTS && level->depth < MAX_DEPTH &&
           jit->body->inlined_count < MAX_INLINED;
}

static bool inline_call(struct jit *jit, const struct level *level, const struct instruction *call)
{
    const struct type *receiver = call->op == OP_CALL_METHOD ? guess_receiver(call) : NULL;
    const struct function *callee =
        receiver ? receiver->methods[call->callee->method_index] : call->callee->definition;
    if ((receiver && !may_guess(jit, call)) || !is_reachable(level->function, call) ||
        !may_inline(jit, level, callee))
        return false;
    struct body *body = jit->body;
    body->inlined =
        pool_grow(&body->pool, body->inlined, body->inlined_count, sizeof(struct function *));
    body->inlined[body->inlined_count++] = call->callee;
    if (receiver) {
        struct instruction *guard = append(jit, level, call);
        guard->op = OP_EXPECT_CLASS;
        guard->type = receiver;
        guard->result = NO_SLOT;
        guard->reassigns = false;
    }
    struct level *inner = pool_allocate(&jit->pool, 1, sizeof *inner);
    *inner = (struct level){callee, level->depth + 1,
                            level->first_slot + level->function->slot_count, level, call};
    for (uint32_t i = 0; i < call->operand_count; i++) {
        struct instruction *pass = append(jit, level, call);
        *pass = (struct instruction){
            .op = OP_MOVE,
            .storage = callee->stack_check.signature.types[i],
            .result = (uint16_t)(inner->first_slot + i),
            .operand_count = 1,
            .operands = &pass->operands[i],
        };
    }
    copy_level(jit, inner);
    return true;
}

/* The first return starts the call's value, even one that cannot be reached; the others reassign
 * it. Each then jumps to the end of its level. */
static void copy_return(struct jit *jit, const struct level *level, const struct instruction *at,
                        bool is_first)
{
    const struct instruction *call = level->call;
    if (call->result != NO_SLOT && (is_first || at->operand_count)) {
        struct instruction *give = append(jit, level, at);
        give->op = at->operand_count ? OP_MOVE : OP_CONSTANT;
        give->result = (uint16_t)(level->caller->first_slot + call->result);
        give->storage = call->storage;
        give->reassigns = call->reassigns || !is_first;
    }
    *append(jit, level, at) =
        (struct instruction){.op = OP_JUMP, .result = NO_SLOT, .target = level->function->length};
}

static void guess_small_integer(const struct jit *jit, struct instruction *at)
{
    bool boxes = at->native == native_box;
    if ((boxes || at->native == native_cast) && at->type->kind == TYPE_INT && may_guess(jit, at))
        at->op = boxes ? OP_TAG : OP_UNTAG;
}

static void copy_level(struct jit *jit, const struct level *level)
{
    const struct function *function = level->function;
    if (level->first_slot + function->slot_count > jit->slot_count)
        jit->slot_count = level->first_slot + function->slot_count;
    uint32_t *starts = pool_allocate(&jit->pool, function->length + 1, sizeof *starts);
    uint32_t returns = 0;
    for (uint32_t position = 0; position < function->length; position++) {
        const struct instruction *at = &function->code[position];
        starts[position] = jit->length;
        if (jit->tier != TIER_OPT)
            append(jit, level, at);
        else if (at->op == OP_RETURN && level->caller)
            copy_return(jit, level, at, returns++ == 0);
        else if (at->op != OP_STATEMENT && !(is_call(at) && inline_call(jit, level, at)))
            guess_small_integer(jit, append(jit, level, at));
    }
    starts[function->length] = jit->length;
    for (uint32_t i = starts[0]; i < jit->length; i++)
        if (jit->origins[i].level == level && has_target(&jit->code[i]))
            jit->code[i].target = starts[jit->code[i].target];
}

void copy_code(struct jit *jit)
{
    struct level *outermost = pool_allocate(&jit->pool, 1, sizeof *outermost);
    outermost->function = jit->function;
    copy_level(jit, outermost);
}
