/* Tells a verifier where the objects are. */
#include "gc/heap.h"
#include "gc/mark_bits.h"

static rw_region locate(void *context, uintptr_t pointer, rw_extent *object)
{
    rw_heap *heap = context;
    /* The byte before a reference is in its header, and that before an end is in its object. */
    const rw_word *header = rw_object_at(heap, RW_COLLECT_FULL, pointer - 1);
    if (!header)
        return rw_space_of(heap, pointer) ? RW_NO_OBJECT : RW_OUTSIDE_HEAP;
    const rw_word *end = header + rw_words_of(rw_shape_of(&heap->model, header), header);
    *object = (rw_extent){rw_reference_to(header), (uintptr_t)header, (uintptr_t)end};
    return RW_IN_OBJECT;
}

rw_status rw_heap_verify(rw_heap *heap, rw_error *error)
{
    if (!heap->verifier) {
        rw_verifier *verifier;
        rw_status status = rw_verifier_create(heap->runtime, locate, heap, &verifier, error);
        if (status != RW_OK)
            return status;
        heap->verifier = verifier;
    }
    /* What rw_object_at needs, and only a full collection would see to. */
    rw_chunks_clear(&heap->old);
    rw_large_sort(heap);
    return rw_verify(heap->verifier, error);
}

bool rw_heap_explain(const rw_heap *heap, const void *address, rw_error *report)
{
    return heap->verifier && rw_verifier_explain(heap->verifier, address, report);
}
