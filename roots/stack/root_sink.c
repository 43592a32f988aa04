/* Expands a root sink's pending slot bitmaps into slot addresses. */
#include "roots/stack/root_sink.h"

void rw_sink_expand(rw_root_sink *sink)
{
    rw_type type = sink->pending_type;
    rw_row_kind kind = type == RW_NARROW                           ? RW_ROW_OF_NARROW_SLOTS
                       : sink->pending_bits >> RW_BITMAP_SLOTS / 2 ? RW_ROW_OF_WORDS
                                                                   : RW_SHORT_ROW_OF_WORDS;
    for (size_t done = 0; done < sink->pending_count; rw_sink_drain_if_full(sink, type))
        done += rw_kernels_for(sink->uses_simd)
                    ->expand(sink->pending + done, sink->pending_count - done, kind,
                             &sink->lists[type]);
    sink->pending_count = sink->pending_bits = 0;
}
