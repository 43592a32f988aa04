/* The roots in deoptimisation buffers. */
#include "roots/stack/deopt_buffer.h"

static void add_if_root(rw_root_sink *sink, rw_type type, rw_word *word)
{
    if (type < RW_INT)
        rw_sink_add(sink, type, (rw_slot){word});
}

void rw_deopt_roots(rw_deopt_state *state, rw_root_sink *sink)
{
    for (uint32_t i = 0; i < state->value_count; i++)
        add_if_root(sink, state->values[i].type, &state->values[i].word);
    add_if_root(sink, state->deopt.result_type, state->deopt.result.integers);
}

void rw_barrier_roots(rw_barrier *barrier, rw_root_sink *sink)
{
    if (!barrier || !(barrier->reasons & RW_REASON_WRITTEN))
        return;
    for (uint32_t i = 0; i < barrier->value_count; i++)
        if (barrier->buffer[i].is_written)
            add_if_root(sink, barrier->buffer[i].type, &barrier->buffer[i].word);
}

void rw_barriers_roots(const rw_barriers *barriers, rw_root_sink *sink)
{
    for (size_t i = 0; barriers->any_written && i < barriers->table.capacity; i++)
        rw_barrier_roots((rw_barrier *)barriers->table.entries[i].value, sink);
}
