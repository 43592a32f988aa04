/* This file assembles the recursive function, and tracks the roots of its frames. */
#include "tests/gc/support/recursion.h"

#include "tests/support/function.h"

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

static void emit_frame(code_buffer *code, rw_runtime *runtime, rw_type type)
{
    test_function made = open_function(code, (frame_description){"recursion", .size = FRAME_SIZE});
    emit_constant(code, machine.results[0], 0);
    emit_store(code, machine.results[0], machine.sp, 0);
    const uint8_t *loop = code->here;
    emit_add(code, machine.arguments[0], machine.sp, 0);
    emit_callback(&made, (void (*)(void))choose_callee);
    rw_builder_root(made.builder, rw_in_slot(machine.sp, 0), type);
    emit_call_register(code, machine.results[0]);
    add_safepoint(&made);
    rw_builder_root(made.builder, rw_in_slot(machine.sp, 0), type);
    emit_repeat(code, machine.results[0], loop);
    emit_constant(code, machine.results[0], true);
    emit_epilogue(&made);
    register_function(&made, runtime);
}

void run_recursion(heap_fixture *f, rw_type type, recursion_turn *turn)
{
    code_buffer code;
    code_open(&code, CODE_SIZE);
    frame_code = code.here;
    emit_frame(&code, f->runtime, type);
    stop_code = code.here;
    emit_constant(&code, machine.results[0], false);
    emit_return(&code);
    code_seal(&code);
    take_turn = turn;
    rw_enter(f->stack, frame_code, NULL, NULL);
    code_close(&code);
}
