#include "roots/stack/root_sink.h"

void rw_sink_expand(rw_root_sink *sink)
{
    rw_type type = sink->window_type;
    rw_row_kind kind = type == RW_NARROW                          ? RW_ROW_OF_NARROW_SLOTS
                       : sink->window_bits >> RW_WINDOW_SLOTS / 2 ? RW_ROW_OF_WORDS
                                                                  : RW_SHORT_ROW_OF_WORDS;
    for (size_t done = 0; done < sink->window_count; rw_sink_drain_if_full(sink, type))
        done +=
            rw_kernels_for(sink->is_wide)
                ->expand(sink->windows + done, sink->window_count - done, kind, &sink->lists[type]);
    sink->window_count = sink->window_bits = 0;
}
