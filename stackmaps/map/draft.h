/* A *draft* is an rw_map that is still being filled in, by the writer or the decoder. It begins as
 * zeros, but for its allocator. Lack of memory only sets `out_of_memory`, for rw_map_validate to
 * report. */
#pragma once

#include "stackmaps/map/map.h"

/* As rw_vector_extend, for one of the draft's vectors or a helper's. Gives NULL if `count` is 0. */
static inline void *rw_draft_extend(rw_map *draft, rw_vector *vector, size_t count,
                                    size_t item_size)
{
    if (count == 0)
        return NULL;
    void *added = rw_vector_extend(vector, &draft->allocator, count, item_size);
    if (!added)
        draft->out_of_memory = true;
    return added;
}

/* As rw_vector_append. */
static inline void rw_draft_append(rw_map *draft, rw_vector *vector, const void *items,
                                   size_t count, size_t item_size)
{
    if (!rw_vector_append(vector, &draft->allocator, items, count, item_size))
        draft->out_of_memory = true;
}

/* Empties the draft, keeping its memory, and names it. `name` needs no terminator. */
void rw_draft_begin(rw_map *draft, const char *name, size_t name_length);
void rw_draft_free(rw_map *draft);
