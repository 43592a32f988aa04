/* Spans: the rows of slots that a host describes, in interpreter frames and scopes. */
#pragma once

#include "roots/stack/root_sink.h"
#include "stackmaps/liveness/liveness.h"

#include <rootwalk/interpreter.h>

/* What `span_count` is until `describe` sets it. */
#define RW_SPANS_UNSET UINT32_MAX

/* Checks that every span of the frame can be scanned. A frame for which rw_inline_entry succeeds
 * needs no check. */
rw_status rw_spans_check(const rw_interpreter_frame *frame, rw_error *error);

/* Lists the roots of a span that has been checked. */
void rw_span_roots(const rw_span *span, uint32_t position, rw_root_sink *sink);

/* The commonest interpreter frame is one dense row of words, whose liveness entry holds its bitmap
 * inline. Returns that entry, or NULL for any other frame. */
static inline const rw_liveness_entry *rw_inline_entry(const rw_interpreter_frame *frame)
{
    const rw_liveness *liveness = frame->span_count == 1 ? frame->spans->liveness : NULL;
    if (!liveness || frame->spans->stride & ~(int32_t)sizeof(rw_word) ||
        frame->position >= liveness->length)
        return NULL;
    const rw_liveness_entry *entry = &liveness->entries[frame->position];
    return entry->is_inline ? entry : NULL;
}

/* Lists the roots of a frame that has been checked. */
static inline void rw_spans_roots(const rw_interpreter_frame *frame, rw_root_sink *sink)
{
    const rw_liveness_entry *entry = rw_inline_entry(frame);
    if (entry) {
        /* A frame with no roots takes the type of the pending bitmaps, since a change of type would
         * make the sink expand them early. */
        rw_type type = (rw_type)rw_choose(entry->bitmap, entry->is_tagged ? RW_TAGGED : RW_REF,
                                          sink->pending_type);
        rw_sink_add_row(sink, type, (uintptr_t)frame->spans->slots, entry->bitmap);
        return;
    }
    for (uint32_t i = 0; i < frame->span_count; i++)
        rw_span_roots(&frame->spans[i], frame->position, sink);
}

/* The distance from one slot to the next, in bytes. */
static inline intptr_t rw_span_stride(const rw_span *span)
{
    return span->stride ? span->stride
                        : (intptr_t)rw_type_size(span->liveness ? RW_REF : span->type);
}

static inline rw_slot rw_span_slot(const rw_span *span, size_t index)
{
    return (rw_slot){(rw_word *)((uintptr_t)span->slots + index * (uintptr_t)rw_span_stride(span))};
}

/* Whether a slot holds a root, going by the span's bitmap and tags. The span must have no
 * liveness. */
static inline bool rw_span_has_root(const rw_span *span, size_t index)
{
    if (span->bitmap && !rw_has_bit(span->bitmap, index))
        return false;
    return !span->tag_mask ||
           ((const uint8_t *)rw_span_slot(span, index).word)[span->tag_offset] & span->tag_mask;
}
