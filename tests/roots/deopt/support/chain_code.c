/* This file assembles a chain's frames, with their inlined calls and values. */
#include "tests/roots/deopt/support/chain_code.h"

enum { WORD = sizeof(rw_word), SIZE = sizeof(frame_words) };
_Static_assert(SIZE % 16 == 0, "frames call C, so they keep the stack aligned");

#define AT(member) ((int32_t)offsetof(frame_words, member))

static rw_location slot_at(int32_t offset)
{
    return rw_in_slot(machine.sp, offset);
}

rw_value describe_held(const frame *in, held which)
{
    const rw_location reference = slot_at(AT(reference)), first = rw_in_register(in->registers[0]);
    const rw_value values[HELD] = {
        [OUTER_REFERENCE] = {RW_VALUE_STORED, RW_REF, WORD, reference, RW_ROLE_LOCAL, OUTER,
                             .index = 0},
        [OUTER_ADDRESS] = {RW_VALUE_ADDRESS, RW_INT, WORD, slot_at(0), RW_ROLE_LOCAL, OUTER,
                           .index = 2},
        [OUTER_MONITOR] = {RW_VALUE_STORED, RW_REF, WORD, reference, RW_ROLE_MONITOR, OUTER,
                           .index = 0},
        [MIDDLE_CONSTANT] =
            {RW_VALUE_CONSTANT, RW_INT, WORD, {0}, RW_ROLE_LOCAL, MIDDLE, 1, in->number},
        [MIDDLE_MONITOR] = {RW_VALUE_STORED, RW_REF, WORD, first, RW_ROLE_MONITOR, MIDDLE,
                            .index = 0},
        [INNER_REFERENCE] = {RW_VALUE_STORED, RW_REF, WORD, first, RW_ROLE_LOCAL, INNER,
                             .index = 0},
        [INNER_INTEGER] = {RW_VALUE_STORED, RW_INT, 4, slot_at(AT(integer)), RW_ROLE_LOCAL, INNER,
                           .index = 1},
        [INNER_NULL] = {RW_VALUE_CONSTANT, RW_REF, WORD, {0}, RW_ROLE_LOCAL, INNER, .index = 3},
    };
    return values[which];
}

rw_inlined describe_level(uint32_t number, uint32_t level)
{
    static const char *const names[LEVELS] = {"outer", "middle", "inner"};
    return (rw_inlined){names[level], LEVELS * number + level, 100 * number + 10 * level};
}

static void describe_safepoint(rw_builder *builder, const frame *in, uint32_t offset)
{
    rw_builder_safepoint(builder, offset, describe_level(in->number, OUTER).position);
    for (uint32_t level = MIDDLE; level < LEVELS; level++) {
        rw_inlined call = describe_level(in->number, level);
        rw_builder_inlined(builder, &call);
    }
    for (held which = HELD; which-- > 0;) {
        rw_value value = describe_held(in, which);
        rw_builder_value(builder, &value);
    }
    for (uint32_t i = 0; i < in->register_count; i++)
        if (holds_reference(in, i))
            rw_builder_root(builder, rw_in_register(in->registers[i]), RW_REF);
    if (!chains.has_objects)
        return;
    rw_builder_object(builder, slot_at(AT(object)), (const rw_type[]){RW_REF, RW_INT}, 2);
    rw_builder_root(builder, slot_at(AT(borrowed)), RW_REF);
    rw_builder_root(builder, slot_at(AT(plain)), RW_REF);
    rw_builder_root(builder, slot_at(AT(tagged)), RW_TAGGED);
    rw_builder_derived(builder, slot_at(AT(derived)), slot_at(AT(tagged)));
}

typedef void transfer(code_buffer *code, rw_register reg, rw_register base, int32_t offset);

static void emit_registers(transfer *emit, const frame *in, int32_t offset)
{
    for (uint32_t i = 0; i < in->register_count; i++)
        emit(&fixture.code, in->registers[i], machine.sp, offset + (int32_t)i * WORD);
}

static void emit_result(transfer *emit, rw_register base, int32_t offset)
{
    for (int32_t i = 0; i < 2; i++) {
        emit(&fixture.code, machine.results[i], base, offset + i * WORD);
        emit(&fixture.code, (rw_register)(machine.first_float + i), base, offset + (2 + i) * WORD);
    }
}

static void emit_leaf_call(const void *function, const frame *in, const char *event)
{
    emit_constant(&fixture.code, machine.arguments[0], (uintptr_t)in);
    emit_add(&fixture.code, machine.arguments[1], machine.sp, 0);
    emit_constant(&fixture.code, machine.arguments[2], (uintptr_t)event);
    emit_call(&fixture.code, function);
}

/* Stands for a C function, which could not set all four result registers. */
static const uint8_t *emit_helper(const frame *in)
{
    const uint8_t *start = fixture.code.here;
    emit_open_frame(&fixture.code, 2 * WORD);
    emit_leaf_call((const void *)go_on, in, NULL);
    emit_constant(&fixture.code, machine.target, (uintptr_t)&in->returned);
    emit_result(emit_load, machine.target, 0);
    emit_close_frame(&fixture.code, 2 * WORD);
    emit_return(&fixture.code);
    return start;
}

/* Returns the address that the safepoint goes by. */
static const uint8_t *emit_leaving(const frame *in, const void *helper)
{
    static void (*const stubs[])(void) = {
        [EXIT] = rw_exit_stub,     [RESOLVE] = rw_resolve_stub, [POLL] = rw_poll_stub,
        [NATIVE] = rw_native_stub, [YIELD] = rw_yield_stub,     [GUARD] = rw_guard_stub,
    };
    code_buffer *code = &fixture.code;
    emit_constant(code, machine.results[1], 0); /* so that no older result seems to be its call's */
    if (in->way == FAULT)
        return emit_fault(code, NULL);
    if (in->way == CALL)
        emit_call(code, in[1].start);
    else
        emit_stub_call(code, stubs[in->way], in->way == RESOLVE ? &in->resolver : helper, 0);
    return code->here;
}

static const uint8_t *emit_ending(const test_function *function, const frame *in, const char *event)
{
    const uint8_t *start = fixture.code.here;
    emit_result(emit_store, machine.sp, AT(result));
    emit_registers(emit_store, in, AT(registers));
    emit_leaf_call((const void *)check_frame, in, event);
    emit_result(emit_load, machine.sp, AT(result));
    emit_epilogue(function);
    return start;
}

static void emit_body(frame *in, const void *helper, const char *event)
{
    rw_save saves[MAX_REGISTERS];
    for (uint32_t i = 0; i < in->register_count; i++)
        saves[i] = (rw_save){in->registers[i], AT(saved) - SIZE + (int32_t)i * WORD};
    rw_inlined outer = describe_level(in->number, OUTER);
    test_function made =
        open_function(&fixture.code, (frame_description){outer.name, SIZE, saves,
                                                         .save_count = in->register_count});
    in->start = made.start;
    emit_leaf_call((const void *)fill_frame, in, NULL);
    emit_registers(emit_load, in, AT(registers));
    in->returns_to = emit_leaving(in, helper);
    describe_safepoint(made.builder, in, (uint32_t)(in->returns_to - in->start));
    emit_ending(&made, in, event);
    in->catches_at = emit_ending(&made, in, "caught");
    made.body.is_movable = true;
    made.body.method = outer.method;
    register_body(&made);
}

void compile_frame(frame *compiled)
{
    const void *helper = emit_helper(compiled);
    emit_body(compiled, helper, "moved");
    compiled->recompiled = compiled->returns_to;
    emit_body(compiled, helper, "ran");
}
