/* Finds the object around an address. A table of all objects would slow allocation, so the search
 * walks forward from the nearest header that is known, and records the headers that it passes. Each
 * TLAB's first header is known from the start. */
#include "gc/object_at.h"
#include "base/fail.h"

#include "gc/heap.h"
#include "gc/mark_bits.h"

void rw_note_header(const rw_space *space, rw_word *header)
{
    rw_mark_block *block = rw_block_of(space, rw_word_index(space, header));
    if (!block->header || header < block->header)
        block->header = header;
}

static rw_word *nearest_header(const rw_space *space, const rw_word *word)
{
    for (size_t i = rw_word_index(space, word) / RW_BLOCK_WORDS + 1; i--;)
        if (space->blocks[i].header && space->blocks[i].header <= word)
            return space->blocks[i].header;
    return (rw_word *)space->start;
}

static rw_word *object_in_region(const rw_model *model, const rw_space *space, const rw_word *word)
{
    for (rw_word *header = nearest_header(space, word);; rw_note_header(space, header)) {
        bool is_filler = *header & RW_FILLER;
        rw_word *next = header + (is_filler ? rw_filler_words(header) : rw_words_of(model, header));
        if (next > word)
            return is_filler ? NULL : header;
        header = next;
    }
}

rw_word *rw_object_at(rw_heap *heap, rw_collection collection, uintptr_t address)
{
    const rw_word *word = (const rw_word *)(address & ~(sizeof(rw_word) - 1));
    /* The tests of a space take a reference, so treat the word as if it were a header. */
    uintptr_t reference = (uintptr_t)word + sizeof(rw_word);
    const rw_space *space = rw_space_of(heap, reference);
    if (collection == RW_COLLECT_MINOR && space != &heap->nursery)
        return NULL;
    if (!space)
        return rw_large_at(&heap->large, &heap->model, address);
    if (rw_space_holds(space, reference))
        return object_in_region(&heap->model, space, word);
    const rw_pin *pin = rw_pins_find(&space->pins, address);
    return pin ? pin->start : NULL;
}

static rw_region locate(void *context, uintptr_t pointer, rw_extent *object)
{
    rw_heap *heap = context;
    /* The byte before the pointer is in the object, whether the pointer is a reference, which
     * follows the header, or is one past the object's end. */
    const rw_word *header = rw_object_at(heap, RW_COLLECT_FULL, pointer - 1);
    if (!header)
        return rw_space_of(heap, pointer) ? RW_NO_OBJECT : RW_OUTSIDE_HEAP;
    const rw_word *end = header + rw_words_of(&heap->model, header);
    *object = (rw_extent){rw_reference_to(header), (uintptr_t)header, (uintptr_t)end};
    return RW_IN_OBJECT;
}

rw_status rw_heap_verify(rw_heap *heap, rw_error *error)
{
    if (!heap->verifier) {
        rw_verifier *verifier;
        RW_TRY(rw_verifier_create(heap->runtime, locate, heap, &verifier, error));
        heap->verifier = verifier;
    }
    /* rw_object_at needs these two steps, which otherwise only a full collection takes. */
    rw_blocks_clear(&heap->old);
    rw_large_prepare(&heap->large);
    return rw_verify(heap->verifier, error);
}

bool rw_heap_explain(const rw_heap *heap, const void *address, rw_error *report)
{
    return heap->verifier && rw_verifier_explain(heap->verifier, address, report);
}
