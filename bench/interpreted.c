/* A tower's interpreted functions: a call, and then an instruction that reads the roots. */
#include "bench/floors.h"

#include <string.h>

enum { AT_CALL, AT_RETURN, BYTECODE_LENGTH };

typedef struct frame {
    struct frame *caller;
    const rw_liveness *liveness;
    uint32_t position;
    rw_word slots[TOWER_SLOTS];
} frame;

typedef struct run {
    rw_interpreter_record record;
    frame *newest;
} run;

static void *describe_frame(const rw_interpreter_record *record, void *newer,
                            rw_interpreter_frame *described)
{
    frame *found = newer ? ((frame *)newer)->caller : ((const run *)record)->newest;
    if (!found)
        return NULL;
    described->name = "floor";
    described->position = found->position;
    described->span_count = 1;
    described->spans[0] = (rw_span){.slots = found->slots, .liveness = found->liveness};
    return found;
}

/* Takes the floors up to the next compiled one, and calls that. */
static void interpret(const tower_floor *floor)
{
    size_t count = 1;
    while (floor[count].liveness)
        count++;
    frame frames[count];
    run current = {.record.describe = describe_frame};
    for (frame *at = frames; at < frames + count; at++, floor++) {
        *at = (frame){current.newest, floor->liveness, .position = AT_CALL};
        memcpy(at->slots, floor->slots, sizeof at->slots);
        current.newest = at;
    }
    rw_stack *stack = rw_running_stack;
    rw_error error;
    rw_interpreter_open(stack, &current.record, describe_frame, false);
    rw_enter(stack, floor->function, &(rw_signature){(const rw_type[]){RW_INT}, 1},
             &(rw_word){(rw_word)floor});
    require(rw_interpreter_close(stack, &current.record, &error), &error);
}

const uint8_t *floor_adapter(tower *in)
{
    const uint8_t *start = in->code.here;
    emit_constant(&in->code, machine.target, (uintptr_t)interpret);
    emit_constant(&in->code, machine.count, 0);
    emit_jump(&in->code, (const void *)rw_exit_stub);
    return start;
}

static void describe_instruction(const void *context, uint32_t position,
                                 rw_instruction *instruction)
{
    (void)context;
    if (position == AT_CALL)
        rw_instruction_successor(instruction, AT_RETURN);
    for (uint32_t i = 0; i < TOWER_SLOTS && position == AT_RETURN; i++)
        rw_instruction_use(instruction, i);
}

tower_function floor_interpret(const tower *in, uint32_t roots, const uint8_t *adapter)
{
    rw_type types[TOWER_SLOTS];
    for (uint32_t i = 0; i < TOWER_SLOTS; i++)
        types[i] = roots >> i & 1 ? RW_REF : RW_INT;
    rw_bytecode bytecode = {"floor",     BYTECODE_LENGTH, TOWER_SLOTS,
                            TOWER_SLOTS, types,           .describe = describe_instruction};
    tower_function made = {.start = adapter, .roots = roots};
    rw_error error;
    require(
        rw_liveness_compute(rw_runtime_allocator(in->runtime), &bytecode, &made.liveness, &error),
        &error);
    return made;
}
