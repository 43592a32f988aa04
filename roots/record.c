#include "roots/record.h"

#include "roots/runtime.h"
#include "stackmaps/map.h"

static rw_status check_record(const rw_chain *chain, rw_error *error)
{
    const rw_record *record = chain->record;
    if (record->kind == RW_FRAME_CONSERVATIVE && !chain->entry)
        return rw_fail(error, RW_ERR_STACK,
                       "the registers of conservative frames have not been saved; collect from "
                       "inside rw_call_precise, and block with rw_call_blocking");
    if (record->kind == RW_FRAME_ENTRY && !(chain->newer && rw_is_exit(chain->newer->kind)))
        return rw_fail(error, RW_ERR_STACK,
                       "compiled code is running, or called C directly, so its frames cannot be "
                       "found; call whatever can collect through rw_exit_stub");
    if ((uint32_t)record->kind >= RW_FRAME_COMPILED || record == chain->landmark)
        return rw_fail(error, RW_ERR_STACK,
                       "the record at %p is damaged; was its frame left with the record still "
                       "pushed, or by a longjmp without rw_stack_drop?",
                       (const void *)record);
    if (record->kind == RW_FRAME_INTERPRETER && !((const rw_interpreter_record *)record)->describe)
        return rw_fail(error, RW_ERR_USAGE, "the interpreter record at %p has a NULL `describe`",
                       (const void *)record);
    if (record->kind == RW_FRAME_SCOPE &&
        (uint32_t)((const rw_scope *)record)->type >= RW_ROOT_TYPE_COUNT)
        return rw_fail(error, RW_ERR_STACK,
                       "the scope at %p is not RW_REF or another type of reference",
                       (const void *)record);
    return RW_OK;
}

rw_status rw_chain_next(rw_chain *chain, const rw_stack *stack, rw_error *error)
{
    rw_record *newer = chain->record;
    if (chain->length == 0) {
        rw_status status = rw_stack_check_stopped(stack, error);
        if (status != RW_OK)
            return status;
        chain->record = stack->top;
    } else if (newer) {
        chain->record = newer->older;
        if (newer->kind == RW_FRAME_ENTRY || newer->kind == RW_FRAME_CONSERVATIVE)
            chain->entry = newer;
        /* Brent's method: a chain that loops comes back to one of these. */
        if ((chain->length & (chain->length - 1)) == 0)
            chain->landmark = newer;
    }
    chain->newer = newer;
    chain->length++;
    rw_status status = chain->record ? check_record(chain, error) : RW_OK;
    if (status != RW_OK)
        chain->record = NULL;
    return status;
}

/* The entry stub saves its caller's registers above its record, so all that the frames hold lies
 * from there up. An outer conservative record takes over where an inner one ends. */
rw_span rw_conservative_span(const rw_chain *chain)
{
    uintptr_t start = chain->entry->kind == RW_FRAME_ENTRY
                          ? (uintptr_t)chain->entry
                          : ((const rw_conservative_record *)chain->entry)->end;
    uintptr_t end = ((const rw_conservative_record *)chain->record)->end;
    return (rw_span){.slots = (void *)start,
                     .count = end > start ? (end - start) / sizeof(rw_word) : 0,
                     .type = RW_AMBIGUOUS};
}

rw_status rw_spans_check(const rw_interpreter_frame *frame, rw_error *error)
{
    if (frame->span_count == RW_SPANS_UNSET)
        return rw_fail(
            error, RW_ERR_USAGE,
            "an interpreter's `describe` returned a frame without setting its `span_count`");
    const char *name = frame->name ? frame->name : "an interpreter frame";
    if (frame->span_count > RW_MAX_SPANS)
        return rw_fail_in(error, RW_ERR_STACK, name, RW_WHOLE_BODY,
                          "%u spans are more than the limit of %d", frame->span_count,
                          RW_MAX_SPANS);
    for (const rw_span *span = frame->spans; span < frame->spans + frame->span_count; span++) {
        rw_live_slots live;
        if (span->liveness && !rw_liveness_at(span->liveness, frame->position, &live))
            return rw_fail_in(error, RW_ERR_NO_MAP, name, RW_WHOLE_BODY,
                              "no reachable instruction starts at position %u; give the position "
                              "of the instruction that is running",
                              frame->position);
        if (!span->liveness && (uint32_t)span->type >= RW_ROOT_TYPE_COUNT)
            return rw_fail_in(error, RW_ERR_STACK, name, RW_WHOLE_BODY,
                              "a span is not RW_REF or another type of reference");
    }
    return RW_OK;
}

static void list_live(const rw_span *span, uint32_t position, rw_root_callback *each, void *context)
{
    rw_live_slots live;
    rw_liveness_at(span->liveness, position, &live);
    for (rw_type type = RW_REF; type < (rw_type)RW_ORDINARY_TYPE_COUNT; type++)
        for (size_t word = 0; live.bitmaps[type] && word < live.word_count; word++)
            for (uint64_t left = live.bitmaps[type][word]; left; left &= left - 1) {
                rw_slot slot = rw_span_slot(span, 64 * word + rw_lowest_bit(left));
                each(context, &(rw_frame_root){.slot = slot, .type = type});
            }
}

void rw_span_roots(const rw_span *span, uint32_t position, rw_root_callback *each, void *context)
{
    if (span->liveness) {
        list_live(span, position, each, context);
        return;
    }
    for (size_t i = 0; i < span->count; i++)
        if (rw_span_has_root(span, i))
            each(context, &(rw_frame_root){.slot = rw_span_slot(span, i), .type = span->type});
}
