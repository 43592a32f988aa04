/* From an address to the object around it. A window has no table of its objects, which would slow
 * allocation, so this walks from the nearest header that is known, and notes those that it passes.
 * Each buffer's first header is known from the start. */
#include "gc/heap.h"
#include "gc/mark_bits.h"

static rw_chunk *chunk_of(const rw_space *space, const rw_word *word)
{
    return &space->chunks[rw_word_index(space, word) / RW_CHUNK_WORDS];
}

void rw_note_header(const rw_space *space, rw_word *header)
{
    rw_chunk *chunk = chunk_of(space, header);
    if (!chunk->header || header < chunk->header)
        chunk->header = header;
}

static rw_word *nearest_header(const rw_space *space, const rw_word *word)
{
    for (size_t i = rw_word_index(space, word) / RW_CHUNK_WORDS + 1; i--;)
        if (space->chunks[i].header && space->chunks[i].header <= word)
            return space->chunks[i].header;
    return (rw_word *)space->start;
}

static rw_word *object_in_window(const rw_model *model, const rw_space *space, const rw_word *word)
{
    rw_word *header = nearest_header(space, word);
    for (;;) {
        bool is_filler = *header & RW_FILLER;
        rw_word *next = header + (is_filler ? rw_filler_words(header)
                                            : rw_words_of(rw_shape_of(model, header), header));
        if (next > word)
            return is_filler ? NULL : header;
        header = next;
        rw_note_header(space, header);
    }
}

rw_word *rw_object_at(rw_heap *heap, rw_collection collection, uintptr_t address)
{
    const rw_word *word = (const rw_word *)(address & ~(sizeof(rw_word) - 1));
    uintptr_t as_if_header = (uintptr_t)word + sizeof(rw_word);
    const rw_space *space = rw_space_of(heap, as_if_header);
    if (collection == RW_COLLECT_MINOR && space != &heap->nursery)
        return NULL;
    if (!space)
        return rw_large_at(heap, address);
    if (rw_space_holds(space, as_if_header))
        return object_in_window(&heap->model, space, word);
    const rw_island *island = rw_island_at(space, address);
    return island ? island->start : NULL;
}
