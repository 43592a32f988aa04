/* The code that only `opt` emits, and that a deoptimisation undoes. */
#include "vm/jit/jit.h"
#include "vm/natives.h"

static void guard_equal(struct jit *jit, rw_register left, rw_register right)
{
    uint32_t passed = asm_branch(&jit->out, left, IF_EQUAL, right);
    asm_call_leaf(&jit->out, (uintptr_t)rw_guard_stub);
    record_guard(jit);
    asm_aim(&jit->out, passed, jit->out.size);
}

/* A shift overwrites scratch registers, so the operand is fetched afresh after one. */
static void untag(struct jit *jit, rw_register to, rw_register from)
{
    asm_constant(&jit->out, machine.scratch[2], 1);
    asm_operate(&jit->out, OP_SHIFT_RIGHT, to, from, machine.scratch[2]);
}

void translate_guess(struct jit *jit)
{
    struct assembler *out = &jit->out;
    rw_register value = machine.scratch[0], work = machine.scratch[1];
    if (jit->at->op == OP_EXPECT_CLASS) {
        rw_register key = fetch_class_key(jit);
        asm_constant(out, work, jit->at->type->bindings[0].class_key);
        guard_equal(jit, key, work);
    } else if (jit->at->op == OP_UNTAG) {
        asm_constant(out, work, SMALL_INTEGER_TAG);
        asm_operate(out, OP_AND, value, fetch(jit, 0, 0), work);
        guard_equal(jit, value, work);
        untag(jit, value, fetch(jit, 0, 0));
    } else {
        rw_register integer = fetch(jit, 0, 0);
        asm_operate(out, OP_ADD, work, integer, integer);
        untag(jit, work, work);
        guard_equal(jit, fetch(jit, 0, 0), work);
        asm_operate(out, OP_ADD, value, work, work);
        asm_add(out, value, value, SMALL_INTEGER_TAG);
    }
    deliver(jit, value);
}

/* It has a header like any record, for the guards on its class. */
void translate_new_in_frame(struct jit *jit)
{
    struct assembler *out = &jit->out;
    const struct object *record = jit->result->object;
    rw_register object = machine.scratch[0], work = machine.scratch[1];
    asm_add(out, object, jit->step.base_register, jit->step.base_offset + record->offset);
    asm_constant(out, work, rw_object_header(&record->type->class, 0));
    asm_store(out, object, RW_HEADER_OFFSET, work);
    if (jit->at->operand_count == 0)
        asm_constant(out, work, 0);
    for (uint32_t i = 0; i < record->type->field_count; i++)
        asm_store(out, object, WORD * (int32_t)i, jit->at->operand_count ? fetch(jit, i, 1) : work);
    deliver(jit, object);
}
