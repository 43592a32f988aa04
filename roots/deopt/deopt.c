/* What happens at a failed guard or a patched return: the watch's event, then the deoptimisation.
 *
 * The frame is not popped. Its record is replaced by one that looks as if the frame's caller had
 * called the handler, so the frame is dead space until the handler is done. */
#include "roots/deopt/resume.h"
#include "roots/stack/records.h"
#include "roots/stack/state.h"
#include "roots/walk/cursor.h"
#include "roots/walk/values.h"
#include "stackmaps/map/map.h"

#include <inttypes.h>

/* What an rw_deopt is the start of. */
typedef struct deopt_state {
    rw_deopt deopt;
    uint32_t value_count;
    rw_captured *values;
    rw_stack *stack;
    rw_barrier *barrier;
} deopt_state;

static deopt_state *state_of(rw_deopt *deopt)
{
    return (deopt_state *)deopt;
}

const rw_barrier *rw_deopt_barrier(const rw_deopt *deopt)
{
    return ((const deopt_state *)deopt)->barrier;
}

size_t rw_deopt_buffer_size(const rw_code_entry *safepoint)
{
    return safepoint->value_count * sizeof(rw_captured) +
           (safepoint->call_count + (size_t)1) * sizeof(rw_deopt_level);
}

static rw_captured capture_value(const rw_cursor *cursor, const rw_value *value)
{
    if (value->role == RW_ROLE_CLASS)
        return (rw_captured){0, RW_REF, false, value}; /* the object, once it is made */
    rw_frame_value read = rw_value_read(cursor, value);
    rw_word word = value->size > sizeof word ? (rw_word)read.storage : read.bits;
    return (rw_captured){word, value->type, false, value};
}

/* `buffer` is zeroed, but for written locals. */
static void capture(rw_deopt *deopt, const rw_cursor *cursor, rw_captured *buffer)
{
    const rw_code *code = cursor->frame.code;
    rw_code_entry cold = rw_code_safepoint(code, cursor->frame.pc);
    const rw_value *values = rw_code_values(code) + cold.first_value;
    rw_deopt_level *levels = (rw_deopt_level *)(buffer + cold.value_count);
    for (uint32_t level = 0; level <= cold.call_count; level++)
        levels[level].call = rw_code_level(code, &cold, level);
    for (uint32_t i = cold.value_count; i-- > 0;) {
        const rw_value *value = &values[i];
        if (!buffer[i].is_written)
            buffer[i] = capture_value(cursor, value);
        if (value->role == RW_ROLE_LOCAL) {
            levels[value->owner].locals = &buffer[i];
            levels[value->owner].local_count++;
        } else if (value->role == RW_ROLE_MONITOR) {
            levels[value->owner].monitors = &buffer[i];
            levels[value->owner].monitor_count++;
        }
    }
    deopt->code = code;
    deopt->level_count = cold.call_count + 1;
    deopt->levels = levels;
    state_of(deopt)->value_count = cold.value_count;
    state_of(deopt)->values = buffer;
}

void rw_deopt_roots(rw_deopt *deopt, rw_root_sink *sink)
{
    for (uint32_t i = 0; i < state_of(deopt)->value_count; i++)
        rw_captured_root(&state_of(deopt)->values[i], sink);
    if (deopt->result_type < RW_INT)
        rw_sink_add(sink, deopt->result_type, (rw_slot){deopt->result.integers});
}

static uintptr_t removed_object(rw_deopt *deopt, uint64_t number)
{
    const rw_value *values = state_of(deopt)->values[0].value;
    return state_of(deopt)
        ->values[rw_values_before(values, state_of(deopt)->value_count, RW_ROLE_CLASS,
                                  (uint32_t)number, 0)]
        .word;
}

rw_status rw_deopt_materialize(rw_deopt *deopt, const rw_materializer *materializer,
                               rw_error *error)
{
    rw_status status = rw_check_reserved("rw_materializer", materializer->reserved,
                                         sizeof materializer->reserved, error);
    if (status != RW_OK)
        return status;
    rw_captured *values = state_of(deopt)->values;
    for (uint32_t i = 0; i < state_of(deopt)->value_count; i++) {
        const rw_value *value = values[i].value;
        if (value->role != RW_ROLE_CLASS || values[i].word)
            continue;
        values[i].word = materializer->allocate(materializer->context, value->constant);
        if (!values[i].word)
            return rw_fail_in(error, RW_ERR_MEMORY, rw_code_name(deopt->code), RW_WHOLE_BODY,
                              "a removed object of class %" PRIu64 " could not be allocated",
                              value->constant);
    }
    for (uint32_t i = 0; i < state_of(deopt)->value_count; i++) {
        const rw_value *value = values[i].value;
        if (value->kind == RW_VALUE_REMOVED && !values[i].is_written)
            values[i].word = removed_object(deopt, value->constant);
        if (value->role == RW_ROLE_FIELD)
            materializer->store(materializer->context, removed_object(deopt, value->owner),
                                &values[i]);
    }
    return RW_OK;
}

void rw_deopt_consume(rw_deopt *deopt)
{
    rw_barrier_discard(state_of(deopt)->stack, state_of(deopt)->barrier);
    state_of(deopt)->barrier = NULL;
    deopt->code = NULL;
    deopt->level_count = state_of(deopt)->value_count = 0;
    deopt->levels = NULL;
    deopt->result_type = RW_INT;
}

static void hide_frame(rw_deopt *deopt, rw_cursor *cursor, rw_resume_context *resume)
{
    rw_stack *stack = state_of(deopt)->stack;
    rw_return own = rw_return_from(cursor);
    rw_activation_step(&rw_iter_of(cursor)->act);
    rw_resume_prepare(resume, &rw_iter_of(cursor)->act, cursor->frame.record);
    /* The landing has taken over any patch, so unwinders can pass through the dead frame. */
    const rw_barrier *callers =
        rw_barrier_at(stack, (rw_return){own.sp, &resume->pc, RW_NO_KEY}, false);
    if (callers)
        rw_return_set(own, callers->pc);
    deopt->record = (rw_record){&resume->exit.record, RW_FRAME_DEOPT};
    atomic_signal_fence(memory_order_release);
    stack->top = &deopt->record;
}

/* Moves the cursor to the frame below the stack's newest record. */
static rw_status find_frame(rw_cursor *cursor, const rw_stack *stack, rw_error *error)
{
    rw_cursor_start(cursor, stack);
    while (rw_cursor_next(cursor, error) && rw_is_exit(cursor->frame.kind))
        continue;
    if (cursor->status != RW_OK)
        return cursor->status;
    if (cursor->frame.kind != RW_FRAME_COMPILED || cursor->frame.code->holds_no_references)
        return rw_fail(error, RW_ERR_NO_MAP, "rw_guard_stub was not called at a safepoint");
    return rw_values_check(cursor, error);
}

static void call_handler(rw_deopt *deopt, rw_result *result)
{
    rw_stack *stack = state_of(deopt)->stack;
    const rw_runtime *runtime = rw_state_of(stack)->runtime;
    runtime->deoptimize(runtime->context, stack, deopt, result);
}

/* What stays on the stack while the handler runs. A guard's buffer is here if it fits, since no
 * host could leave room for one of any size. */
typedef struct workspace {
    rw_resume_context resume;
    rw_word buffer[64];
} workspace;

/* Not inlined, so that its cursor is off the stack before the handler runs the frames. */
__attribute__((noinline)) static bool take_frame(rw_deopt *deopt, workspace *space)
{
    rw_cursor cursor;
    rw_error error;
    rw_status status = find_frame(&cursor, state_of(deopt)->stack, &error);
    if (status == RW_OK && !state_of(deopt)->barrier) {
        rw_code_entry cold = rw_code_safepoint(cursor.frame.code, cursor.frame.pc);
        if (rw_deopt_buffer_size(&cold) > sizeof space->buffer)
            status = rw_barrier_reserve(&cursor, &state_of(deopt)->barrier, &error);
        if (state_of(deopt)->barrier)
            state_of(deopt)->barrier->holds++;
    }
    if (status != RW_OK) {
        deopt->failure = &error;
        call_handler(deopt, &(rw_result){0});
        deopt->failure = NULL;
        rw_deopt_consume(deopt);
        return false;
    }
    capture(deopt, &cursor,
            state_of(deopt)->barrier ? state_of(deopt)->barrier->buffer
                                     : memset(space->buffer, 0, sizeof space->buffer));
    hide_frame(deopt, &cursor, &space->resume);
    return true;
}

static void deoptimize(rw_deopt *deopt)
{
    workspace space;
    if (!take_frame(deopt, &space))
        return;
    rw_result result = {0};
    call_handler(deopt, &result);
    rw_deopt_consume(deopt);
    rw_result_return(state_of(deopt)->stack, &space.resume.exit, result);
    rw_arch_resume(&space.resume.exit);
}

/* The stub then returns through the slot again, and comes back here if the caller is marked. */
static void report_pop(rw_stack *stack, rw_exit_record *record, rw_barrier *barrier)
{
    rw_result result = rw_result_load(record);
    bool is_root = (uint32_t)barrier->result_type < RW_ROOT_TYPE_COUNT;
    void *context = barrier->watch_context;
    rw_scope scope;
    rw_scope_open(stack, &scope, result.integers, is_root, is_root ? barrier->result_type : RW_REF);
    barrier->is_watched = false;
    rw_barrier_update(stack, barrier);
    rw_state_of(stack)->runtime->frame_popped(context, stack, &result);
    stack->top = &record->record;
    rw_result_return(stack, record, result);
}

void rw_barrier_dispatch(rw_stack *stack, rw_exit_record *record)
{
    deopt_state state = {{.cause = RW_DEOPT_GUARD, .result_type = RW_INT}, .stack = stack};
    /* It may still be signed, and the stub returns through it without a key. */
    *record->return_slot = rw_arch_return_address(*record->return_slot);
    if (*record->return_slot == (uintptr_t)rw_arch_barrier) {
        rw_return taken = {record->sp, record->return_slot, RW_NO_KEY};
        rw_barrier *barrier = rw_barrier_at(stack, taken, false);
        if (barrier == &rw_state_of(stack)->barriers.watermark) {
            rw_watermark_pass(stack, record->sp);
            if (barrier->sp == record->sp)
                rw_watermark_disarm(stack, taken);
            return;
        }
        if (barrier->is_watched) {
            report_pop(stack, record, barrier);
            return;
        }
        state.barrier = barrier;
        state.deopt.reasons = barrier->reasons;
        state.deopt.cause = barrier->was_dropped_to ? RW_DEOPT_DROP : RW_DEOPT_RETURN;
        state.deopt.result =
            barrier->was_dropped_to ? barrier->dropped_result : rw_result_load(record);
        /* From here the patch only owns the buffer. */
        barrier->reasons = 0;
        barrier->holds++;
        rw_barrier_update(stack, barrier);
    }
    if (rw_state_of(stack)->runtime->deoptimize)
        deoptimize(&state.deopt);
}
