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

rw_word *interpreter_arguments(const struct task *task, const struct function *function)
{
    if (frame_size(function) > (size_t)(task->frames_end - task->frames_top))
        fail_overflow(function);
    return ((struct frame *)task->frames_top)->slots;
}

static struct frame *push_frame(struct task *task, struct frame *caller,
                                const struct function *function)
{
    struct frame *frame = (struct frame *)task->frames_top;
    task->frames_top += frame_size(function);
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
static rw_word *object(struct task *task, const struct frame *frame)
{
    rw_word *reference = (rw_word *)operand(frame, 0);
    if (!reference)
        fail_null(task, frame->at, 0, 0);
    return reference;
}

static rw_word *element(struct task *task, const struct frame *frame)
{
    rw_word *array = object(task, frame), index = operand(frame, 1);
    if (index >= rw_object_length(array))
        fail_index(task, frame->at, index, rw_object_length(array));
    return &array[index];
}

static void store(struct task *task, const struct frame *frame, rw_word *slot)
{
    rw_word value = *slot = operand(frame, frame->at->operand_count - 1);
    if (is_root(frame->at->storage))
        rw_write_barrier(task->thread->mutator, (void *)operand(frame, 0), slot, value);
}

static rw_word new_object(struct task *task, const struct frame *frame)
{
    rw_word *created = (rw_word *)native_new(task, frame->at, optional_operand(frame, 0), 0);
    if (frame->at->op == OP_NEW_RECORD)
        for (uint32_t i = 0; i < frame->at->operand_count; i++)
            created[i] = operand(frame, i);
    return (rw_word)created;
}

static rw_word divide(struct task *task, const struct instruction *at, int64_t a, int64_t b)
{
    if (b == 0)
        fail_division(task, at, 0, 0);
    if (b == -1) /* C leaves the lowest integer's quotient undefined. */
        return at->op == OP_DIVIDE ? -(rw_word)a : 0;
    return (rw_word)(at->op == OP_DIVIDE ? a / b : a % b);
}

static rw_word calculate(struct task *task, const struct instruction *at, rw_word a, rw_word b)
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
        return divide(task, at, (int64_t)a, (int64_t)b);
    }
}

static void poll(struct task *task)
{
    if (__atomic_load_n(&task->thread->attached.request, __ATOMIC_RELAXED))
        safepoint(task);
}

static rw_word call_native(struct task *task, const struct frame *frame)
{
    const struct instruction *at = frame->at;
    rw_word a = optional_operand(frame, 0), b = optional_operand(frame, 1);
    if (at->op == OP_NATIVE)
        return at->native(task, at, a, b);
    rw_native_enter(&task->thread->attached);
    rw_word result = at->native(task, at, a, b);
    rw_native_leave(&task->thread->attached);
    return result;
}

/* Runs an instruction that goes on to the next one, and returns its result if it has one. */
static rw_word evaluate(struct task *task, const struct frame *frame)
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
        return object(task, frame)[at->field];
    case OP_SET_FIELD:
        store(task, frame, &object(task, frame)[at->field]);
        return 0;
    case OP_GET_ELEMENT:
        return *element(task, frame);
    case OP_SET_ELEMENT:
        store(task, frame, element(task, frame));
        return 0;
    case OP_FIRST_CURSOR: /* A cursor is an index here. */
        return 0;
    case OP_LAST_CURSOR:
    case OP_LENGTH:
        return rw_object_length(object(task, frame));
    case OP_NEW_RECORD:
    case OP_NEW_ARRAY:
        return new_object(task, frame);
    case OP_POLL:
        poll(task);
        return 0;
    case OP_NATIVE:
    case OP_BLOCKING:
        return call_native(task, frame);
    default:
        return calculate(task, at, operand(frame, 0), operand(frame, 1));
    }
}

/* Runs an instruction that has a target, and returns whether to go there. */
static bool jumps(struct task *task, struct frame *frame)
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
        frame->slots[at->result] = object(task, frame)[frame->slots[at->operands[1]]++];
        return false;
    default:
        if (at->op == OP_LOOP)
            poll(task);
        return true;
    }
}

static void complete(struct frame *frame, rw_word result)
{
    if (frame->at->result != NO_SLOT)
        frame->slots[frame->at->result] = result;
    frame->at++;
}

static rw_word enter(const struct task *task, const struct function *function,
                     const struct body *body)
{
    rw_result result = rw_enter(task->stack, body->start, &function->stack_check.signature,
                                interpreter_arguments(task, function));
    return function->result->storage == RW_FLOAT ? result.floats[0] : result.integers[0];
}

/* Returns the frame that runs next. */
static struct frame *call(struct task *task, struct frame *frame)
{
    const struct instruction *at = frame->at;
    struct function *callee = at->callee;
    if (at->op == OP_CALL_METHOD)
        callee = find_override(task->vm, callee, (rw_word)object(task, frame));
    const struct body *body = choose_body(task->vm, callee);
    rw_word *arguments = interpreter_arguments(task, callee);
    for (uint32_t i = 0; i < at->operand_count; i++)
        arguments[i] = operand(frame, i);
    if (!body)
        return push_frame(task, frame, callee);
    complete(frame, enter(task, callee, body));
    return frame;
}

rw_word interpret(struct task *task, const struct function *function)
{
    struct frame *frame = push_frame(task, NULL, function);
    struct run run = {.record.describe = describe_frame, .newest = frame};
    rw_record_push(task->stack, &run.record.record, RW_FRAME_INTERPRETER);
    rw_word result = 0;
    while (frame) {
        const struct instruction *at = frame->at;
        if (at->op == OP_CALL || at->op == OP_CALL_METHOD) {
            run.newest = frame = call(task, frame);
        } else if (at->op == OP_RETURN) {
            result = optional_operand(frame, 0);
            task->frames_top = (char *)frame;
            run.newest = frame = frame->caller;
            if (frame)
                complete(frame, result);
        } else if (has_target(at)) {
            frame->at = jumps(task, frame) ? &frame->function->code[at->target] : at + 1;
        } else {
            complete(frame, evaluate(task, frame));
        }
    }
    require(rw_record_pop(task->stack, &run.record.record, &task->error), &task->error);
    return result;
}

rw_word invoke(struct task *task, struct function *function)
{
    const struct body *body = choose_body(task->vm, function);
    return body ? enter(task, function, body) : interpret(task, function);
}
