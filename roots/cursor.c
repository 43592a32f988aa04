#include "roots/record.h"
#include "roots/runtime.h"
#include "stackmaps/map.h"

void rw_cursor_start(rw_cursor *cursor, const rw_stack *stack)
{
    cursor->frame = (rw_frame){.kind = RW_FRAME_ENTRY};
    cursor->status = RW_OK;
    rw_walk_of(cursor)->stack = stack;
    rw_walk_of(cursor)->chain = (rw_chain){0};
}

static void enter_level(rw_cursor *cursor, const rw_body_entry *cold, uint32_t level)
{
    rw_frame *frame = &cursor->frame;
    rw_inlined call = rw_body_level(frame->code, cold, level);
    const rw_value *values = rw_body_values(frame->code) + cold->first_value;
    uint32_t first = rw_values_before(values, cold->value_count, RW_ROLE_LOCAL, level, 0);
    frame->name = call.name;
    frame->position = call.position;
    frame->method = call.method;
    frame->level = level;
    frame->value_count =
        rw_values_before(values, cold->value_count, RW_ROLE_LOCAL, level + 1, 0) - first;
    rw_walk_of(cursor)->first_value = cold->first_value + first;
}

static bool next_compiled(rw_cursor *cursor, rw_error *error)
{
    rw_run *run = &rw_walk_of(cursor)->run;
    rw_frame *frame = &cursor->frame;
    if (frame->level > 0) {
        rw_body_entry cold = rw_body_safepoint(frame->code, frame->pc);
        enter_level(cursor, &cold, frame->level - 1);
        return true;
    }
    if (frame->code)
        rw_run_step(run);
    else
        cursor->status =
            rw_run_open(run, rw_walk_of(cursor)->stack, (rw_exit_record *)frame->record, error);
    if (cursor->status != RW_OK || rw_run_is_over(run))
        return false;

    rw_index *index = &rw_state_of(rw_walk_of(cursor)->stack)->runtime->index;
    atomic_size_t *reading = rw_pool_enter(&index->pool);
    cursor->status = rw_run_find(run, index, error);
    const rw_code *code = rw_index_code(index, run->pc - 1);
    rw_pool_leave(reading);
    if (cursor->status != RW_OK)
        return false;
    *frame = (rw_frame){
        .kind = RW_FRAME_COMPILED,
        .record = frame->record,
        .code = code,
        .pc = run->pc,
        .sp = run->sp,
        .base = run->base,
    };
    rw_body_entry cold = rw_body_safepoint(code, run->pc);
    enter_level(cursor, &cold, cold.call_count);
    return true;
}

static bool next_interpreted(rw_cursor *cursor, rw_record *record, void *newer, rw_error *error)
{
    const rw_interpreter_record *interpreter = (const rw_interpreter_record *)record;
    rw_walk_of(cursor)->described.span_count = RW_SPANS_UNSET;
    void *found = interpreter->describe(interpreter, newer, &rw_walk_of(cursor)->described);
    if (!found)
        return false;
    cursor->status = rw_spans_check(&rw_walk_of(cursor)->described, error);
    cursor->frame = (rw_frame){
        .kind = RW_FRAME_INTERPRETER,
        .name =
            rw_walk_of(cursor)->described.name ? rw_walk_of(cursor)->described.name : "interpreter",
        .position = rw_walk_of(cursor)->described.position,
        .record = record,
        .host_frame = found,
    };
    return cursor->status == RW_OK;
}

static bool next_record(rw_cursor *cursor, rw_error *error)
{
    static const char *const names[] = {
        [RW_FRAME_ENTRY] = "entry",     [RW_FRAME_EXIT] = "exit",
        [RW_FRAME_RESOLVE] = "resolve", [RW_FRAME_POLL] = "poll",
        [RW_FRAME_SCOPE] = "scope",     [RW_FRAME_CONSERVATIVE] = "conservative",
        [RW_FRAME_DEOPT] = "deopt",
    };
    while (cursor->status == RW_OK) {
        cursor->status =
            rw_chain_next(&rw_walk_of(cursor)->chain, rw_walk_of(cursor)->stack, error);
        rw_record *record = rw_walk_of(cursor)->chain.record;
        if (!record)
            break;
        if (record->kind == RW_FRAME_SCOPE)
            rw_walk_of(cursor)->described.spans[0] = rw_scope_span((const rw_scope *)record);
        if (record->kind == RW_FRAME_CONSERVATIVE)
            rw_walk_of(cursor)->described.spans[0] =
                rw_conservative_span(&rw_walk_of(cursor)->chain);
        if (record->kind != RW_FRAME_INTERPRETER) {
            cursor->frame =
                (rw_frame){.kind = record->kind, .name = names[record->kind], .record = record};
            if (record->kind == RW_FRAME_DEOPT)
                cursor->frame.code = ((const rw_deopt *)record)->code;
            return true;
        }
        if (next_interpreted(cursor, record, NULL, error))
            return true;
    }
    return false;
}

bool rw_cursor_next(rw_cursor *cursor, rw_error *error)
{
    const rw_frame *frame = &cursor->frame;
    if (cursor->status != RW_OK)
        return false;
    if (frame->kind == RW_FRAME_COMPILED || rw_is_exit(frame->kind))
        return next_compiled(cursor, error) || next_record(cursor, error);
    if (frame->kind == RW_FRAME_INTERPRETER &&
        next_interpreted(cursor, frame->record, frame->host_frame, error))
        return true;
    return next_record(cursor, error);
}

void rw_frame_roots(const rw_cursor *cursor, rw_root_callback *each, void *context)
{
    const rw_frame *frame = &cursor->frame;
    if (frame->kind == RW_FRAME_COMPILED && frame->level == 0) {
        rw_run_derived(&rw_walk_of(cursor)->run, each, context);
        rw_run_roots(&rw_walk_of(cursor)->run, each, context);
        rw_patch_roots(rw_patch_find(rw_walk_of(cursor)->stack, frame->sp), each, context);
    } else if (frame->kind == RW_FRAME_DEOPT) {
        rw_deopt_roots((rw_deopt *)frame->record, each, context);
    } else if (frame->kind == RW_FRAME_RESOLVE) {
        rw_argument_roots((rw_exit_record *)frame->record, each, context);
    } else if (frame->kind == RW_FRAME_INTERPRETER) {
        for (uint32_t i = 0; i < rw_walk_of(cursor)->described.span_count; i++)
            rw_span_roots(&rw_walk_of(cursor)->described.spans[i], frame->position, each, context);
    } else if (frame->kind == RW_FRAME_SCOPE || frame->kind == RW_FRAME_CONSERVATIVE) {
        rw_span_roots(&rw_walk_of(cursor)->described.spans[0], 0, each, context);
    }
}
