/* Interprets bytecode, in frames on a stack of its own. Liveness tells which slots are roots. */
#include "vm/natives.h"
#include "vm/vm.h"

/* The frames since C or compiled code last started the interpreter. */
struct run {
    rw_interpreter_record record;
    struct frame *newest;
    rw_word result;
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
        described->spans[0] = (rw_span){frame->slots, .liveness = frame->function->liveness,
                                        .count = frame->function->slot_count};
    }
    return frame;
}

/* A sample may come between any two instructions, and must find only whole frames. */
static void set_newest(struct run *run, struct frame *frame)
{
    atomic_signal_fence(memory_order_seq_cst);
    run->newest = frame;
    atomic_signal_fence(memory_order_seq_cst);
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

struct frame *push_frame(struct task *task, struct frame *caller, struct function *function)
{
    struct frame *frame = (struct frame *)interpreter_arguments(task, function) - 1;
    task->frames_top += frame_size(function);
    *frame = (struct frame){caller, function, function->code, 0};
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
    rw_word value = operand(frame, frame->at->operand_count - 1);
    /* It may publish a new object to a thread that races. */
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    if (is_root(frame->at->storage))
        rw_write_barrier(task->thread->mutator, (void *)operand(frame, 0), slot,
                         (const void *)value);
}

static rw_word initialize(const struct frame *frame, rw_word created)
{
    if (frame->at->op == OP_NEW_RECORD)
        for (uint32_t i = 0; i < frame->at->operand_count; i++)
            ((rw_word *)created)[i] = operand(frame, i);
    return created;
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
    if (is_poll_requested(task))
        safepoint(task);
}

static rw_word call_native(struct task *task, const struct frame *frame)
{
    const struct instruction *at = frame->at;
    rw_word a = optional_operand(frame, 0), b = optional_operand(frame, 1);
    if (at->op != OP_BLOCKING)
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
        __atomic_store_n(&at->global->value, operand(frame, 0), __ATOMIC_RELEASE);
        if (is_root(at->global->storage))
            rw_root_barrier(at->global->card, 0);
        return operand(frame, 0);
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
        return initialize(frame, native_new(task, at, optional_operand(frame, 0), 0));
    case OP_POLL:
        poll(task);
        return 0;
    case OP_NATIVE:
    case OP_BLOCKING:
    case OP_THROW:
    case OP_STATEMENT:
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

void resume_frame(struct frame *frame, rw_word result)
{
    if (frame->at->op == OP_LOOP)
        frame->at = &frame->function->code[frame->at->target];
    else
        complete(frame, initialize(frame, result));
}

/* It may return with the task unwinding, or with `rebuilt` frames that have yet to run. */
static rw_word enter(const struct task *task, const struct function *function, const void *code)
{
    rw_result result = rw_enter(task->stack, code, &function->stack_check.signature,
                                interpreter_arguments(task, function));
    return function->result->storage == RW_FLOAT ? result.floats[0] : result.integers[0];
}

/* Goes on from the instruction that the newest frame is in, if there is a frame. */
static void deliver(struct task *task, struct run *run, rw_word result)
{
    if (task->rebuilt) {
        struct frame *oldest = task->rebuilt;
        while (oldest->caller)
            oldest = oldest->caller;
        oldest->caller = run->newest;
        set_newest(run, task->rebuilt);
        task->rebuilt = NULL;
    } else if (!run->newest) {
        run->result = result;
    } else if (!task->unwinding) {
        complete(run->newest, result);
    }
}

static void pop_frame(struct task *task, struct run *run)
{
    struct frame *frame = run->newest;
    set_newest(run, frame->caller);
    task->frames_top = (char *)frame;
    if (run->newest)
        rw_interpreter_resume(task->stack, &run->record, run->newest);
}

static void call(struct task *task, struct run *run)
{
    struct frame *frame = run->newest;
    const struct instruction *at = frame->at;
    struct function *callee =
        find_callee(task->vm, at, at->op == OP_CALL_METHOD ? (rw_word)object(task, frame) : 0);
    const struct body *body = choose_body(task->vm, callee);
    rw_word *arguments = interpreter_arguments(task, callee);
    for (uint32_t i = 0; i < at->operand_count; i++)
        arguments[i] = operand(frame, i);
    if (body)
        deliver(task, run, enter(task, callee, body->start));
    else
        set_newest(run, push_frame(task, frame, callee));
}

/* On-stack replacement: compiled code takes the frame's slots, and the rest of its work. */
static bool enter_loop(struct task *task, struct run *run)
{
    struct frame *frame = run->newest;
    frame->laps = 0;
    const struct body *body = choose_loop_body(task->vm, frame->function);
    size_t used = task->stack_start - (uintptr_t)__builtin_frame_address(0);
    if (!body || used + body->frame_size > task->stack_size)
        return false;
    task->vm->osr_entries++;
    task->entering = frame->slots;
    pop_frame(task, run);
    const char *entry = (char *)body->start + body->entries[frame->at - frame->function->code];
    deliver(task, run, enter(task, frame->function, entry));
    return true;
}

static void step(struct task *task, struct run *run)
{
    struct frame *frame = run->newest;
    const struct instruction *at = frame->at;
    if (is_call(at)) {
        call(task, run);
    } else if (at->op == OP_RETURN) {
        pop_frame(task, run);
        deliver(task, run, optional_operand(frame, 0));
    } else if (!has_target(at)) {
        rw_word result = evaluate(task, frame);
        if (!task->unwinding)
            complete(frame, result);
    } else if (at->op != OP_LOOP || ++frame->laps < task->vm->options->hot ||
               !enter_loop(task, run)) {
        frame->at = jumps(task, frame) ? &frame->function->code[at->target] : at + 1;
    }
}

rw_word interpret(struct task *task, struct frame *newest)
{
    struct run run = {.newest = newest};
    rw_interpreter_open(task->stack, &run.record, describe_frame, true);
    while (run.newest) {
        if (!task->unwinding) {
            step(task, &run);
        } else if (!unwind_frame(task, run.newest)) {
            pop_frame(task, &run);
            deliver(task, &run, task->carried);
        }
    }
    require(rw_interpreter_close(task->stack, &run.record, &task->error), &task->error);
    return run.result;
}

rw_word invoke(struct task *task, struct function *function)
{
    function = function->definition;
    const struct body *body = choose_body(task->vm, function);
    if (!body)
        return interpret(task, push_frame(task, NULL, function));
    rw_word result = enter(task, function, body->start);
    struct frame *rebuilt = task->rebuilt;
    task->rebuilt = NULL;
    return rebuilt ? interpret(task, rebuilt) : result;
}
