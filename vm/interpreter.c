/* Interprets bytecode, in frames on a stack of its own. Liveness tells which slots are roots. */
#include "vm/natives.h"
#include "vm/vm.h"

struct frame {
    struct frame *caller; /* NULL for the oldest of a run */
    const struct function *function;
    const struct instruction *at;
    rw_word slots[];
};

/* The frames since C or compiled code last started the interpreter. */
struct run {
    rw_interpreter_record record;
    struct frame *newest;
};

static void *describe_frame(const rw_interpreter_record *record, void *newer,
                            rw_interpreter_frame *described)
{
    struct frame *frame =
        newer ? ((struct frame *)newer)->caller : ((const struct run *)record)->newest;
    if (frame) {
        described->name = frame->function->name;
        described->position = (uint32_t)(frame->at - frame->function->code);
        described->span_count = 1;
        described->spans[0] = (rw_span){frame->slots, .liveness = frame->function->liveness};
    }
    return frame;
}

const rw_word *interpreter_slots(const void *host_frame)
{
    return ((const struct frame *)host_frame)->slots;
}

static size_t frame_size(const struct function *function)
{
    return sizeof(struct frame) + function->slot_count * sizeof(rw_word);
}

rw_word *interpreter_arguments(const struct thread *thread, const struct function *function)
{
    if (frame_size(function) > (size_t)(thread->frames_end - thread->frames_top))
        fail_overflow(function);
    return ((struct frame *)thread->frames_top)->slots;
}

static struct frame *push_frame(struct thread *thread, struct frame *caller,
                                const struct function *function)
{
    struct frame *frame = (struct frame *)thread->frames_top;
    thread->frames_top += frame_size(function);
    *frame = (struct frame){caller, function, function->code};
    return frame;
}

static rw_word operand(const struct frame *frame, uint32_t index)
{
    return frame->slots[frame->at->operands[index]];
}

static rw_word optional_operand(const struct frame *frame, uint32_t index)
{
    return index < frame->at->operand_count ? operand(frame, index) : 0;
}

/* The first operand, which must not be null. */
static rw_word *object(struct thread *thread, const struct frame *frame)
{
    rw_word *reference = (rw_word *)operand(frame, 0);
    if (!reference)
        fail_null(thread, frame->at, 0, 0);
    return reference;
}

static rw_word *element(struct thread *thread, const struct frame *frame)
{
    rw_word *array = object(thread, frame), index = operand(frame, 1);
    if (index >= rw_object_length(array))
        fail_index(thread, frame->at, index, rw_object_length(array));
    return &array[index];
}

static void store(struct thread *thread, const struct frame *frame, rw_word *slot)
{
    *slot = operand(frame, frame->at->operand_count - 1);
    if (is_root(frame->at->storage))
        rw_write_barrier(thread->mutator, (void *)operand(frame, 0), slot, *slot);
}

static rw_word new_object(struct thread *thread, const struct frame *frame)
{
    rw_word *created = (rw_word *)native_new(thread, frame->at, optional_operand(frame, 0), 0);
    if (frame->at->op == OP_NEW_RECORD)
        for (uint32_t i = 0; i < frame->at->operand_count; i++)
            created[i] = operand(frame, i);
    return (rw_word)created;
}

static rw_word divide(struct thread *thread, const struct instruction *at, int64_t a, int64_t b)
{
    if (b == 0)
        fail_division(thread, at, 0, 0);
    if (b == -1) /* C leaves the lowest integer's quotient undefined. */
        return at->op == OP_DIVIDE ? -(rw_word)a : 0;
    return (rw_word)(at->op == OP_DIVIDE ? a / b : a % b);
}

static rw_word calculate(struct thread *thread, const struct instruction *at, rw_word a, rw_word b)
{
    switch (at->op) {
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_AND:
        return a & b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    case OP_SHIFT_LEFT:
        return a << b % 64;
    case OP_SHIFT_RIGHT:
        return (rw_word)((int64_t)a >> b % 64);
    case OP_EQUAL:
        return a == b;
    case OP_UNEQUAL:
        return a != b;
    case OP_LESS:
        return (int64_t)a < (int64_t)b;
    case OP_AT_MOST:
        return (int64_t)a <= (int64_t)b;
    case OP_FLOAT_ADD:
        return from_float(to_float(a) + to_float(b));
    case OP_FLOAT_SUBTRACT:
        return from_float(to_float(a) - to_float(b));
    case OP_FLOAT_MULTIPLY:
        return from_float(to_float(a) * to_float(b));
    case OP_FLOAT_DIVIDE:
        return from_float(to_float(a) / to_float(b));
    case OP_FLOAT_EQUAL:
        return to_float(a) == to_float(b);
    case OP_FLOAT_UNEQUAL:
        return to_float(a) != to_float(b);
    case OP_FLOAT_LESS:
        return to_float(a) < to_float(b);
    case OP_FLOAT_AT_MOST:
        return to_float(a) <= to_float(b);
    default:
        return divide(thread, at, (int64_t)a, (int64_t)b);
    }
}

/* Runs an instruction that goes on to the next one, and returns its result if it has one. */
static rw_word evaluate(struct thread *thread, const struct frame *frame)
{
    const struct instruction *at = frame->at;
    switch (at->op) {
    case OP_CONSTANT:
        return at->constant;
    case OP_MOVE:
        return operand(frame, 0);
    case OP_STRING:
    case OP_GET_GLOBAL:
        return at->global->value;
    case OP_SET_GLOBAL:
        return at->global->value = operand(frame, 0);
    case OP_GET_FIELD:
        return object(thread, frame)[at->field];
    case OP_SET_FIELD:
        store(thread, frame, &object(thread, frame)[at->field]);
        return 0;
    case OP_GET_ELEMENT:
        return *element(thread, frame);
    case OP_SET_ELEMENT:
        store(thread, frame, element(thread, frame));
        return 0;
    case OP_FIRST_CURSOR: /* A cursor is an index here. */
        return 0;
    case OP_LAST_CURSOR:
    case OP_LENGTH:
        return rw_object_length(object(thread, frame));
    case OP_NEW_RECORD:
    case OP_NEW_ARRAY:
        return new_object(thread, frame);
    case OP_NATIVE:
        return at->native(thread, at, optional_operand(frame, 0), optional_operand(frame, 1));
    default:
        return calculate(thread, at, operand(frame, 0), operand(frame, 1));
    }
}

/* Runs an instruction that has a target, and returns whether to go there. */
static bool jumps(struct thread *thread, struct frame *frame)
{
    const struct instruction *at = frame->at;
    switch (at->op) {
    case OP_JUMP_IF:
        return operand(frame, 0);
    case OP_JUMP_UNLESS:
        return !operand(frame, 0);
    case OP_NEXT:
        if (operand(frame, 1) == operand(frame, 2))
            return true;
        frame->slots[at->result] = object(thread, frame)[frame->slots[at->operands[1]]++];
        return false;
    default:
        if (at->op == OP_LOOP && thread->poll_requested)
            safepoint(thread);
        return true;
    }
}

static void complete(struct frame *frame, rw_word result)
{
    if (frame->at->result != NO_SLOT)
        frame->slots[frame->at->result] = result;
    frame->at++;
}

/* Returns the frame that runs next. */
static struct frame *call(struct thread *thread, struct frame *frame)
{
    const struct instruction *at = frame->at;
    struct function *callee = at->callee;
    if (at->op == OP_CALL_METHOD)
        callee = find_override(thread, callee, (rw_word)object(thread, frame));
    const void *code = choose_code(thread->vm, callee);
    rw_word *arguments = interpreter_arguments(thread, callee);
    for (uint32_t i = 0; i < at->operand_count; i++)
        arguments[i] = operand(frame, i);
    if (!code)
        return push_frame(thread, frame, callee);
    rw_result result = rw_enter(thread->stack, code, &callee->stack_check.signature, arguments);
    complete(frame, at->storage == RW_FLOAT ? result.floats[0] : result.integers[0]);
    return frame;
}

rw_word interpret(struct thread *thread, const struct function *function)
{
    struct frame *frame = push_frame(thread, NULL, function);
    struct run run = {.record.describe = describe_frame, .newest = frame};
    rw_record_push(thread->stack, &run.record.record, RW_FRAME_INTERPRETER);
    rw_word result = 0;
    while (frame) {
        const struct instruction *at = frame->at;
        if (at->op == OP_CALL || at->op == OP_CALL_METHOD) {
            run.newest = frame = call(thread, frame);
        } else if (at->op == OP_RETURN) {
            result = optional_operand(frame, 0);
            thread->frames_top = (char *)frame;
            run.newest = frame = frame->caller;
            if (frame)
                complete(frame, result);
        } else if (has_target(at)) {
            frame->at = jumps(thread, frame) ? &frame->function->code[at->target] : at + 1;
        } else {
            complete(frame, evaluate(thread, frame));
        }
    }
    require(rw_record_pop(thread->stack, &run.record.record, &thread->error), &thread->error);
    return result;
}
