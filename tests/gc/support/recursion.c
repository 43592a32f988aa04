#include "tests/gc/support/recursion.h"

#include "tests/machine/code.h"

enum { FRAME_SIZE = 16, CODE_SIZE = 4096 };

static frames stack;
static recursion_turn *take_turn;
/* Each returns whether its caller goes on. */
static const void *frame_code, *stop_code;

static const void *choose_callee(rw_word *slot)
{
    if (!stack.count || stack.slots[stack.count - 1] != slot) {
        require(stack.count < MOST_FRAMES);
        stack.slots[stack.count++] = slot;
    }
    if (take_turn(&stack))
        return frame_code;
    stack.count--;
    return stop_code;
}

static void add_safepoint(rw_builder *builder, const code_buffer *code, rw_type type)
{
    rw_builder_safepoint(builder, (uint32_t)(code->here - code->start), 0);
    rw_builder_root(builder, rw_in_slot(machine.sp, 0), type);
}

static void emit_frame(rw_builder *builder, code_buffer *code, rw_type type)
{
    emit_open_frame(code, FRAME_SIZE);
    emit_constant(code, machine.results[0], 0);
    emit_store(code, machine.results[0], machine.sp, 0);
    const uint8_t *loop = code->here;
    emit_add(code, machine.arguments[0], machine.sp, 0);
    emit_exit(code, (const void *)choose_callee, 0);
    add_safepoint(builder, code, type);
    emit_call_register(code, machine.results[0]);
    add_safepoint(builder, code, type);
    emit_repeat(code, machine.results[0], loop);
    emit_constant(code, machine.results[0], true);
    emit_close_frame(code, FRAME_SIZE);
    emit_return(code);
}

void run_recursion(heap_fixture *f, rw_type type, recursion_turn *turn)
{
    code_buffer code;
    code_open(&code, CODE_SIZE);
    rw_builder *builder = rw_builder_create(NULL);
    frame_code = code.here;
    emit_frame(builder, &code, type);
    stop_code = code.here;
    emit_constant(&code, machine.results[0], false);
    emit_return(&code);
    code_seal(&code);
    rw_body body = {.name = "recursion_turn",
                    .size = (uint32_t)(code.here - code.start),
                    .step = {.base_register = machine.sp,
                             .base_offset = FRAME_SIZE,
                             .frame_size = FRAME_SIZE,
                             .return_offset = -8},
                    .signs_return_address = frame_signing.key};
    rw_map *map;
    assert_ok(rw_builder_finish(builder, &body, &map, &error));
    assert_ok(rw_code_register(f->runtime, code.start, map, NULL, &error));
    rw_map_destroy(map);
    rw_builder_destroy(builder);

    take_turn = turn;
    rw_enter(f->stack, frame_code, NULL, NULL);
    code_close(&code);
}
