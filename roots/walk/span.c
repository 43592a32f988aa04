/* Checks the spans that a host describes, and lists their roots. */
#include "roots/walk/span.h"

#include "base/fail.h"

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
        if (span->liveness && !rw_liveness_row(span->liveness, frame->position))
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

/* Adds slot `first` + i of the span, for each bit i that is set in the bitmap. */
static inline void add_marked(rw_root_sink *sink, const rw_span *span, rw_type type, size_t first,
                              uint64_t bitmap)
{
    if (rw_span_stride(span) != (intptr_t)rw_type_size(type)) {
        for (; bitmap; bitmap &= bitmap - 1)
            rw_sink_add(sink, type, rw_span_slot(span, first + rw_lowest_bit(bitmap)));
        return;
    }
    rw_sink_add_row(sink, type, (uintptr_t)rw_span_slot(span, first).word, bitmap);
}

static void add_live(rw_root_sink *sink, const rw_span *span, uint32_t position)
{
    const rw_live_slots *live = rw_liveness_row(span->liveness, position);
    for (rw_type type = RW_REF; type < (rw_type)RW_ORDINARY_TYPE_COUNT; type++)
        for (size_t word = 0; live->bitmaps[type] && word < live->word_count; word++)
            add_marked(sink, span, type, 64 * word, live->bitmaps[type][word]);
}

void rw_span_roots(const rw_span *span, uint32_t position, rw_root_sink *sink)
{
    bool is_dense = rw_span_stride(span) == (intptr_t)rw_type_size(span->type);
    if (span->liveness) {
        add_live(sink, span, position);
    } else if (span->tag_mask || !(span->bitmap || is_dense)) {
        for (size_t i = 0; i < span->count; i++)
            rw_sink_add_if(sink, span->type, rw_span_slot(span, i), rw_span_has_root(span, i));
    } else if (span->bitmap) {
        for (size_t first = 0; first < span->count; first += 64) {
            size_t left = span->count - first;
            uint64_t inside = left < 64 ? rw_bit((uint32_t)left) - 1 : UINT64_MAX;
            add_marked(sink, span, span->type, first, span->bitmap[first / 64] & inside);
        }
    } else {
        sink->array(sink, span->slots, span->count, span->type);
    }
}
