/* The machine code for each instruction. It reads all its operands before it writes its result,
 * which may therefore share a location with one of them. */
#include "vm/jit/jit.h"
#include "vm/natives.h"

#include <stddef.h>

static rw_location operand(const struct jit *jit, uint32_t index)
{
    return jit->held[jit->at->operands[index]]->location;
}

rw_register fetch(struct jit *jit, uint32_t index, uint32_t scratch)
{
    rw_location location = operand(jit, index);
    if (!location.is_slot)
        return location.reg;
    move(jit, rw_in_register(machine.scratch[scratch]), location);
    return machine.scratch[scratch];
}

/* Where to compute the result, for `deliver`. */
static rw_register destination(const struct jit *jit)
{
    return !jit->result || jit->result->location.is_slot ? machine.scratch[0]
                                                         : jit->result->location.reg;
}

void deliver(struct jit *jit, rw_register from)
{
    if (jit->result)
        move(jit, jit->result->location, rw_in_register(from));
}

static void deliver_load(struct jit *jit, rw_register base, int32_t offset)
{
    asm_load(&jit->out, destination(jit), base, offset);
    deliver(jit, destination(jit));
}

static void land(struct jit *jit, uint32_t jump)
{
    asm_aim(&jit->out, jump, jit->out.size);
}

static rw_location argument(uint32_t index)
{
    return rw_place_argument(&(rw_placer){.integers = index}, RW_INT);
}

static void pass_to_native(struct jit *jit, uint32_t count, const rw_location *values)
{
    struct move moves[3] = {{argument(0), rw_in_register(machine.context)}};
    for (uint32_t i = 0; i < count; i++)
        moves[1 + i] = (struct move){argument(2 + i), values[i]};
    move_all(jit, moves, 1 + count);
    asm_constant(&jit->out, argument(1).reg, (uintptr_t)origin_of(jit).at);
}

/* Passes the first `count` operands, and leaves the result in the result register. */
static void call_native(struct jit *jit, native *function, uint32_t count)
{
    rw_location values[2] = {0};
    for (uint32_t i = 0; i < count; i++)
        values[i] = operand(jit, i);
    pass_to_native(jit, count, values);
    asm_call_out(&jit->out, jit->at->op == OP_BLOCKING ? rw_native_stub : rw_exit_stub,
                 (uintptr_t)function);
    record_safepoint(jit);
}

/* A failure neither returns nor collects, so it needs no stub and no map. */
static void check(struct jit *jit, rw_register left, enum condition condition, rw_register right,
                  native *failure)
{
    uint32_t passed = asm_branch(&jit->out, left, condition, right);
    rw_location values[] = {rw_in_register(left), rw_in_register(right)};
    pass_to_native(jit, right == ZERO ? 0 : 2, values);
    asm_call_leaf(&jit->out, (uintptr_t)failure);
    land(jit, passed);
}

/* The first operand, checked for null. Takes the first scratch register. */
static rw_register fetch_object(struct jit *jit)
{
    rw_register object = fetch(jit, 0, 0);
    check(jit, object, IF_UNEQUAL, ZERO, fail_null);
    return object;
}

/* The address of the field or element, in the second scratch register. */
static rw_register fetch_address(struct jit *jit, rw_register object)
{
    rw_register address = machine.scratch[1], length = machine.scratch[2];
    if (jit->at->op == OP_SET_FIELD) {
        asm_add(&jit->out, address, object, WORD * (int32_t)jit->at->field);
        return address;
    }
    rw_register index = fetch(jit, 1, 1);
    asm_load32(&jit->out, length, object, RW_LENGTH_OFFSET);
    check(jit, index, IF_BELOW, length, fail_index);
    asm_index(&jit->out, address, object, index);
    return address;
}

/* rw_write_barrier. It counts as a call, so the argument registers are free to work in. */
static void write_barrier(struct jit *jit, rw_register object, rw_register slot, rw_register value)
{
    struct assembler *out = &jit->out;
    struct move moves[] = {
        {argument(1), rw_in_register(object)},
        {argument(2), rw_in_register(slot)},
        {argument(3), rw_in_register(value)},
    };
    move_all(jit, moves, 3);
    rw_register mutator = argument(0).reg, distance = argument(3).reg;
    rw_register start = argument(4).reg, size = argument(5).reg;
    asm_load_local(out, mutator, &this_thread.mutator);
    asm_load(out, start, mutator, offsetof(rw_mutator, young_start));
    asm_load(out, size, mutator, offsetof(rw_mutator, young_size));
    asm_operate(out, OP_SUBTRACT, distance, distance, start);
    uint32_t target_is_old = asm_branch(out, distance, IF_NOT_BELOW, size);
    asm_operate(out, OP_SUBTRACT, distance, argument(1).reg, start);
    uint32_t object_is_young = asm_branch(out, distance, IF_BELOW, size);
    asm_call_leaf(out, (uintptr_t)rw_remember);
    land(jit, target_is_old);
    land(jit, object_is_young);
}

/* rw_root_barrier, which counts as a call too. */
static void root_barrier(struct jit *jit, const rw_root_card *card)
{
    struct assembler *out = &jit->out;
    asm_constant(out, argument(0).reg, (uintptr_t)card);
    asm_load32(out, argument(1).reg, argument(0).reg, offsetof(rw_root_card, unmarked));
    uint32_t is_marked = asm_branch(out, argument(1).reg, IF_EQUAL, ZERO);
    asm_call_leaf(out, (uintptr_t)rw_root_card_mark);
    land(jit, is_marked);
}

/* A reference may be how another thread first sees its object, so it must not get there early. */
static void store_shared(struct jit *jit, rw_register address, rw_register value, rw_type type)
{
    if (is_root(type))
        asm_store_release(&jit->out, address, value);
    else
        asm_store(&jit->out, address, 0, value);
}

static void translate_store(struct jit *jit)
{
    rw_register object = fetch_object(jit);
    rw_register slot = fetch_address(jit, object);
    rw_register value = fetch(jit, jit->at->operand_count - 1, 2);
    store_shared(jit, slot, value, jit->at->storage);
    if (is_root(jit->at->storage) && !jit->held[jit->at->operands[0]]->object)
        write_barrier(jit, object, slot, value);
}

/* rw_allocate, and then a record's fields, which need no barrier. */
static void translate_new(struct jit *jit)
{
    struct assembler *out = &jit->out;
    const rw_class *class = &jit->at->type->class;
    bool is_array = jit->at->op == OP_NEW_ARRAY;
    rw_register object = machine.scratch[0], end = machine.scratch[1], work = machine.scratch[2];
    asm_load_local(out, work, &this_thread.mutator);
    asm_load(out, object, work, offsetof(rw_mutator, cursor));
    if (is_array) {
        rw_register length = fetch(jit, 0, 1);
        asm_constant(out, work, (rw_word)UINT32_MAX + 1);
        check(jit, length, IF_BELOW, work, fail_length);
        asm_index(out, end, object, length);
        asm_load_local(out, work, &this_thread.mutator);
    }
    asm_add(out, end, is_array ? end : object, (int32_t)rw_object_size(class, 0));
    asm_load(out, work, work, offsetof(rw_mutator, limit));
    uint32_t fits = asm_branch(out, work, IF_NOT_BELOW, end);
    call_native(jit, native_new, is_array);
    asm_move(out, object, machine.result);
    uint32_t allocated = asm_jump(out);

    land(jit, fits);
    asm_load_local(out, work, &this_thread.mutator);
    asm_store(out, work, offsetof(rw_mutator, cursor), end);
    asm_add(out, object, object, WORD);
    asm_constant(out, work, rw_object_header(class, 0));
    asm_store(out, object, RW_HEADER_OFFSET, work);
    if (is_array)
        asm_store32(out, object, RW_LENGTH_OFFSET, fetch(jit, 0, 1));

    land(jit, allocated);
    for (uint32_t i = 0; !is_array && i < jit->at->operand_count; i++)
        asm_store(out, object, WORD * (int32_t)i, fetch(jit, i, 1));
    deliver(jit, object);
}

rw_register fetch_class_key(struct jit *jit)
{
    rw_register key = machine.scratch[0], work = machine.scratch[1];
    asm_load32(&jit->out, key, fetch_object(jit), RW_HEADER_OFFSET);
    asm_constant(&jit->out, work, RW_HEADER_GC_BITS);
    asm_operate(&jit->out, OP_OR, key, key, work);
    return key;
}

/* A method call is bound to the last receiver's class; any other goes to the resolver. The target
 * waits in the task, since moving the arguments takes every scratch register. */
static void choose_target(struct jit *jit, const struct call_site *site)
{
    struct assembler *out = &jit->out;
    rw_register key = fetch_class_key(jit), work = machine.scratch[1], base = machine.scratch[2];
    asm_constant(out, base, (uintptr_t)site);
    asm_load(out, base, base, offsetof(struct call_site, binding));
    asm_load(out, work, base, offsetof(struct binding, class_key));
    asm_load(out, base, base, offsetof(struct binding, target));
    uint32_t same = asm_branch(out, key, IF_EQUAL, work);
    asm_constant(out, base, (uintptr_t)rw_resolve_stub);
    land(jit, same);
    asm_store(out, machine.context, offsetof(struct task, target), base);
}

static rw_register result_register(const struct jit *jit)
{
    return jit->at->storage == RW_FLOAT ? machine.first_float : machine.result;
}

static void translate_call(struct jit *jit)
{
    const struct call_site *site = jit->at->site;
    const rw_signature *signature = &site->resolver.signature;
    if (jit->at->op == OP_CALL_METHOD)
        choose_target(jit, site);
    struct move *moves = pool_allocate(&jit->pool, signature->count, sizeof *moves);
    rw_placer placer = {0};
    for (uint32_t i = 0; i < signature->count; i++) {
        moves[i].to = rw_place_argument(&placer, signature->types[i]);
        if (moves[i].to.is_slot)
            moves[i].to.reg = machine.stack_pointer;
        moves[i].from = operand(jit, i);
    }
    move_all(jit, moves, signature->count);
    asm_constant(&jit->out, machine.resolver, (uintptr_t)site);
    if (jit->at->op == OP_CALL_METHOD)
        asm_call_stored(&jit->out, machine.context, offsetof(struct task, target));
    else
        asm_call_stored(&jit->out, machine.resolver, offsetof(struct call_site, target));
    record_safepoint(jit);
    deliver(jit, result_register(jit));
}

/* A cursor is an index in `baseline`, and a derived pointer in `opt`. */
static void translate_cursor(struct jit *jit)
{
    bool is_last = jit->at->op == OP_LAST_CURSOR;
    rw_register array = is_last ? fetch_object(jit) : fetch(jit, 0, 0);
    rw_register cursor = machine.scratch[1];
    if (is_last)
        asm_load32(&jit->out, cursor, array, RW_LENGTH_OFFSET);
    else
        asm_constant(&jit->out, cursor, 0);
    if (jit->tier == TIER_OPT) {
        asm_index(&jit->out, cursor, array, cursor);
        jit->held[jit->at->operands[0]]->cursors[is_last] = jit->result;
    }
    deliver(jit, cursor);
}

static uint32_t translate_next(struct jit *jit)
{
    struct assembler *out = &jit->out;
    rw_register cursor = fetch(jit, 1, 1), element = machine.scratch[0];
    uint32_t finished = asm_branch(out, cursor, IF_EQUAL, fetch(jit, 2, 2));
    if (jit->tier == TIER_OPT) {
        asm_load(out, element, cursor, 0);
        asm_add(out, cursor, cursor, WORD);
    } else {
        asm_index(out, element, fetch(jit, 0, 0), cursor);
        asm_load(out, element, element, 0);
        asm_add(out, cursor, cursor, 1);
    }
    move(jit, operand(jit, 1), rw_in_register(cursor));
    deliver(jit, element);
    return finished;
}

/* Returns the jump that is taken when nothing is requested. */
static uint32_t poll(struct jit *jit)
{
    rw_register request = machine.scratch[0];
    asm_load_local(&jit->out, request, &this_thread.attached.request);
    uint32_t quiet = asm_branch(&jit->out, request, IF_EQUAL, ZERO);
    asm_call_leaf(&jit->out, (uintptr_t)rw_poll_stub);
    record_safepoint(jit);
    return quiet;
}

static uint32_t translate_jump(struct jit *jit)
{
    enum opcode op = jit->at->op;
    if (op == OP_NEXT)
        return translate_next(jit);
    if (op == OP_JUMP_IF || op == OP_JUMP_UNLESS)
        return asm_branch(&jit->out, fetch(jit, 0, 0), op == OP_JUMP_IF ? IF_UNEQUAL : IF_EQUAL,
                          ZERO);
    if (op == OP_LOOP)
        asm_aim(&jit->out, poll(jit), jit->starts[jit->at->target]);
    return asm_jump(&jit->out);
}

/* A string literal is loaded from the body's own table, not from the interpreter's global. */
static void translate_global(struct jit *jit)
{
    rw_word *word = &jit->at->global->value;
    if (jit->at->op == OP_STRING) {
        jit->constants[jit->constant_count] = *word;
        word = &jit->constants[jit->constant_count++];
    }
    asm_constant(&jit->out, machine.scratch[1], (uintptr_t)word);
    if (jit->at->op != OP_SET_GLOBAL) {
        deliver_load(jit, machine.scratch[1], 0);
        return;
    }
    store_shared(jit, machine.scratch[1], fetch(jit, 0, 0), jit->at->global->storage);
    if (is_root(jit->at->global->storage))
        root_barrier(jit, jit->at->global->card);
}

/* Without traps it is still a safepoint, so that a frame can move here from one. The jump only
 * gives it an address of its own. */
static void translate_statement(struct jit *jit)
{
    if (jit->has_traps) {
        call_native(jit, jit->at->native, 0);
    } else {
        land(jit, asm_jump(&jit->out));
        record_safepoint(jit);
    }
}

static void translate_operation(struct jit *jit)
{
    rw_register left = fetch(jit, 0, 0), right = fetch(jit, 1, 1);
    if (jit->at->op == OP_DIVIDE || jit->at->op == OP_REMAINDER)
        check(jit, right, IF_UNEQUAL, ZERO, fail_division);
    asm_operate(&jit->out, jit->at->op, destination(jit), left, right);
    deliver(jit, destination(jit));
}

/* From OP_CONSTANT to OP_LENGTH. */
static void translate_access(struct jit *jit)
{
    const struct instruction *at = jit->at;
    switch (at->op) {
    case OP_CONSTANT:
        asm_constant(&jit->out, destination(jit), at->constant);
        deliver(jit, destination(jit));
        break;
    case OP_MOVE:
        deliver(jit, fetch(jit, 0, 0));
        break;
    case OP_STRING:
    case OP_GET_GLOBAL:
    case OP_SET_GLOBAL:
        translate_global(jit);
        break;
    case OP_GET_FIELD:
        deliver_load(jit, fetch_object(jit), WORD * (int32_t)at->field);
        break;
    case OP_GET_ELEMENT:
        deliver_load(jit, fetch_address(jit, fetch_object(jit)), 0);
        break;
    case OP_SET_FIELD:
    case OP_SET_ELEMENT:
        translate_store(jit);
        break;
    default:
        asm_load32(&jit->out, destination(jit), fetch_object(jit), RW_LENGTH_OFFSET);
        deliver(jit, destination(jit));
    }
}

uint32_t translate(struct jit *jit)
{
    const struct instruction *at = jit->at;
    if (has_target(at))
        return translate_jump(jit);
    switch (at->op) {
    case OP_NEW_RECORD:
    case OP_NEW_ARRAY:
        if (jit->result->object)
            translate_new_in_frame(jit);
        else
            translate_new(jit);
        break;
    case OP_EXPECT_CLASS:
    case OP_TAG:
    case OP_UNTAG:
        translate_guess(jit);
        break;
    case OP_STATEMENT:
        translate_statement(jit);
        break;
    case OP_FIRST_CURSOR:
    case OP_LAST_CURSOR:
        translate_cursor(jit);
        break;
    case OP_POLL:
        land(jit, poll(jit));
        break;
    case OP_CALL:
    case OP_CALL_METHOD:
        translate_call(jit);
        break;
    case OP_NATIVE:
    case OP_BLOCKING:
    case OP_THROW:
        call_native(jit, at->native, at->operand_count);
        deliver(jit, machine.result);
        break;
    case OP_RETURN:
        if (at->operand_count)
            move(jit, rw_in_register(result_register(jit)), operand(jit, 0));
        leave_frame(jit);
        break;
    default:
        if (at->op < OP_CONSTANT)
            translate_operation(jit);
        else
            translate_access(jit);
    }
    return 0;
}
