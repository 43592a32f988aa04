/* Objects that own a fiber. They are listed, so that the dead ones can be found. */
#include "gc/heap.h"

#include <rootwalk/fiber.h>

static rw_status check_owner(const rw_heap *heap, const rw_word *header, rw_error *error)
{
    if (!heap->model.shapes[rw_object_class_id(header + 1)].owns_fiber)
        return rw_fail(error, RW_ERR_USAGE,
                       "class %u cannot own a fiber; define its layout with `owns_fiber`",
                       rw_object_class_id(header + 1));
    if (rw_stack_of(header))
        return rw_fail(error, RW_ERR_USAGE,
                       "the object owns a fiber already; give each fiber an object of its own");
    return rw_check_not_collecting(heap, error);
}

rw_status rw_heap_adopt_fiber(rw_heap *heap, void *object, rw_stack *stack, rw_error *error)
{
    rw_word *header = rw_header_of((uintptr_t)object);
    rw_heap_lock(heap);
    rw_status status = check_owner(heap, header, error);
    if (status == RW_OK && !rw_list_reserve(&heap->owners))
        status = rw_heap_refused(error, "the list of fibers");
    if (status == RW_OK)
        status = rw_fiber_adopt(stack, error);
    if (status == RW_OK) {
        header[1] = (rw_word)stack;
        if (rw_flag_claim(header, RW_OWNER))
            rw_list_push(&heap->owners, header);
    }
    rw_heap_unlock(heap);
    return status;
}

void rw_fibers_claim(const rw_heap *heap)
{
    for (size_t i = 0; i < heap->owners.count; i++) {
        rw_stack *stack = rw_stack_of(heap->owners.items[i]);
        if (stack)
            rw_stack_claim(stack);
    }
}

static size_t first_mortal(const rw_heap *heap, rw_collection collection)
{
    return collection == RW_COLLECT_MINOR ? heap->old_owners : 0;
}

void rw_fibers_keep_active(const rw_heap *heap, rw_collection collection, rw_slot_action *keep,
                           void *context)
{
    for (size_t i = first_mortal(heap, collection); i < heap->owners.count; i++) {
        const rw_word *header = heap->owners.items[i];
        rw_word reference = rw_reference_to(header);
        if (rw_stack_of(header) && rw_stack_is_root(rw_stack_of(header)))
            keep(context, (rw_slot){&reference}, RW_REF);
    }
}

static void put_old_owners_first(rw_heap *heap)
{
    rw_word **items = heap->owners.items;
    for (size_t i = heap->old_owners; i < heap->owners.count; i++) {
        rw_word *header = items[i];
        if (rw_space_spans(&heap->nursery, rw_reference_to(header)))
            continue;
        items[i] = items[heap->old_owners];
        items[heap->old_owners++] = header;
    }
}

/* The stacks of the dead are left in the list's array, just past its new end. */
void rw_fibers_sweep(rw_heap *heap, rw_collection collection, rw_fate *fate, void *context)
{
    rw_list *owners = &heap->owners;
    heap->old_owners = first_mortal(heap, collection);
    for (size_t i = owners->count; i-- > heap->old_owners;) {
        rw_word *header = owners->items[i];
        uintptr_t survivor = fate(context, rw_reference_to(header));
        if (survivor) {
            owners->items[i] = rw_header_of(survivor);
            continue;
        }
        owners->items[i] = owners->items[--owners->count];
        owners->items[owners->count] = (rw_word *)rw_stack_of(header);
        heap->orphan_count++;
    }
    put_old_owners_first(heap);
}

void rw_fibers_release(rw_heap *heap)
{
    while (heap->orphan_count) {
        rw_stack *stack = (rw_stack *)heap->owners.items[heap->owners.count + --heap->orphan_count];
        if (!stack || rw_fiber_state_of(stack) == RW_FIBER_ACTIVE)
            continue;
        if (heap->options.release_fiber)
            heap->options.release_fiber(heap->options.context, stack);
        /* Its slots are stale, and a scan with watermarks would report them. */
        rw_stack_destroy(stack);
    }
}
