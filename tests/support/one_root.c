#include "tests/support/one_root.h"

const uint8_t *emit_one_root_function(void (*stub)(void), const void *target)
{
    code_buffer *code = &fixture.code;
    const uint8_t *start = code->here;
    rw_builder *builder = rw_builder_create(NULL);
    emit_open_frame(code, 16);
    emit_store(code, machine.arguments[0], machine.sp, 0);
    emit_add(code, machine.arguments[0], machine.arguments[1], 0);
    emit_stub_call(code, stub, target, 0);
    add_safepoint(builder, start);
    rw_builder_root(builder, rw_in_slot(machine.sp, 0), RW_REF);
    emit_load(code, machine.results[0], machine.sp, 0);
    emit_close_frame(code, 16);
    emit_return(code);
    register_body(builder, start,
                  (rw_body){.name = "one_root",
                            .step = plain_step(16),
                            .signs_return_address = frame_signing.key});
    return start;
}

rw_word call_with_root(rw_stack *stack, const void *one_root, rw_word reference, rw_word passed)
{
    const rw_signature signature = {(const rw_type[]){RW_REF, RW_INT}, 2};
    return rw_enter(stack, one_root, &signature, (const rw_word[]){reference, passed}).integers[0];
}
