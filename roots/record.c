#include "roots/record.h"

#include "roots/arguments.h"
#include "stackmaps/map.h"

rw_status rw_record_check(const rw_record *record, bool ends_run, rw_error *error)
{
    if (record->kind == RW_FRAME_ENTRY && !ends_run)
        return rw_fail(error, RW_ERR_STACK,
                       "compiled code is running, or called C directly, so its frames cannot be "
                       "found; call whatever can collect through rw_exit_stub");
    if ((uint32_t)record->kind >= RW_FRAME_COMPILED || record->older == record)
        return rw_fail(error, RW_ERR_STACK,
                       "the record at %p is damaged; was its frame left with the record still "
                       "pushed, or by a longjmp without rw_stack_drop?",
                       (const void *)record);
    if (record->kind == RW_FRAME_SCOPE &&
        (uint32_t)((const rw_scope *)record)->type >= RW_ROOT_TYPES)
        return rw_fail(error, RW_ERR_STACK, "the scope at %p is not RW_REF, RW_TAGGED or RW_NARROW",
                       (const void *)record);
    return RW_OK;
}

void rw_argument_roots(rw_exit_record *record, rw_root_callback *each, void *context)
{
    rw_placer placer = {0};
    for (uint32_t i = 0; i < record->signature->count; i++) {
        int reg;
        rw_frame_root root = {.type = record->signature->types[i]};
        root.slot.word = rw_next_argument(&placer, record, root.type, &reg);
        root.in_register = reg >= 0;
        root.reg = (rw_register)reg;
        if ((uint32_t)root.type < RW_ROOT_TYPES)
            each(context, &root);
    }
}

rw_status rw_spans_check(const rw_interpreter_frame *frame, rw_error *error)
{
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
        if (!span->liveness && (uint32_t)span->type >= RW_ROOT_TYPES)
            return rw_fail_in(error, RW_ERR_STACK, name, RW_WHOLE_BODY,
                              "a span is not RW_REF, RW_TAGGED or RW_NARROW");
    }
    return RW_OK;
}

static bool has_bit(const uint64_t *bitmap, size_t index)
{
    return bitmap[index / 64] & rw_bit((uint32_t)index);
}

static void list_live(const rw_span *span, uint32_t position, rw_root_callback *each, void *context)
{
    rw_live_slots live;
    rw_liveness_at(span->liveness, position, &live);
    for (rw_type type = RW_REF; type < (rw_type)RW_ROOT_TYPES; type++)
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
    for (size_t i = 0; i < span->count; i++) {
        rw_slot slot = rw_span_slot(span, i);
        if (span->bitmap && !has_bit(span->bitmap, i))
            continue;
        if (!span->tag_mask || ((const uint8_t *)slot.word)[span->tag_offset] & span->tag_mask)
            each(context, &(rw_frame_root){.slot = slot, .type = span->type});
    }
}
