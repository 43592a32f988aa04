/* Defines classes: checks the host's layouts, and turns them into the form that tracing needs. */
#include "gc/layout.h"
#include "base/fail.h"

#include "gc/heap.h"

#include <limits.h>

static bool is_supported(rw_type type)
{
    return type == RW_REF || type == RW_TAGGED || type == RW_INT || type == RW_FLOAT;
}

#define SUPPORTED_TYPES "use RW_REF, RW_TAGGED, RW_INT or RW_FLOAT (RW_NARROW is not supported)"

static rw_status check_elements(const rw_layout *layout, rw_error *error)
{
    if (!layout->element_size)
        return RW_OK;
    if (layout->element_size > RW_MAX_ELEMENT_SIZE)
        return rw_fail(error, RW_ERR_LIMIT, "a layout has elements of %u bytes; the limit is %d",
                       layout->element_size, RW_MAX_ELEMENT_SIZE);
    if (!layout->element_type)
        return rw_fail(error, RW_ERR_USAGE,
                       "a layout has elements of %u bytes but no type for them; set `element_type`",
                       layout->element_size);
    if (!is_supported(*layout->element_type))
        return rw_fail(error, RW_ERR_USAGE, "a layout's elements have type %d; " SUPPORTED_TYPES,
                       (int)*layout->element_type);
    if (*layout->element_type <= RW_TAGGED && layout->element_size != sizeof(rw_word))
        return rw_fail(error, RW_ERR_USAGE,
                       "a layout's elements can be references but take %u bytes; make them 8 "
                       "bytes, or of type RW_INT",
                       layout->element_size);
    return RW_OK;
}

static rw_status check_layout(const rw_layout *layout, rw_error *error)
{
    RW_TRY(rw_check_reserved("rw_layout", layout->reserved, sizeof layout->reserved, error));
    if (layout->field_count > RW_MAX_FIELDS)
        return rw_fail(error, RW_ERR_LIMIT, "a layout has %u fields; the limit is %d",
                       layout->field_count, RW_MAX_FIELDS);
    if (layout->field_count && !layout->fields)
        return rw_fail(error, RW_ERR_USAGE, "a layout has %u fields but no types; set `fields`",
                       layout->field_count);
    for (uint32_t i = 0; i < layout->field_count; i++)
        if (!is_supported(layout->fields[i]))
            return rw_fail(error, RW_ERR_USAGE,
                           "field %u of a layout has type %d; " SUPPORTED_TYPES, i,
                           (int)layout->fields[i]);
    if (layout->owns_fiber && (!layout->field_count || layout->fields[0] != RW_INT))
        return rw_fail(error, RW_ERR_USAGE,
                       "a layout with `owns_fiber` keeps the stack in field 0; make that RW_INT");
    return check_elements(layout, error);
}

/* Copies the types of the fields that tracing reads, and finds whether the layout is simple. */
static bool describe_fields(const rw_heap *heap, const rw_layout *layout, rw_trace_info *info)
{
    uint32_t count = layout->field_count;
    while (count && layout->fields[count - 1] > RW_TAGGED)
        count--;
    if (count && !(info->types = rw_zeroed(&heap->allocator, count)))
        return false;
    info->type_count = count;
    info->is_simple = !layout->element_size && count <= CHAR_BIT * sizeof info->refs;
    for (uint32_t i = 0; i < count; i++) {
        info->types[i] = (uint8_t)layout->fields[i];
        info->refs |= layout->fields[i] == RW_REF ? rw_bit(i) : 0;
        info->is_simple &= layout->fields[i] != RW_TAGGED;
    }
    return true;
}

static rw_status add_class(rw_heap *heap, const rw_layout *layout, rw_class *defined,
                           rw_error *error)
{
    rw_vector *classes = &heap->model.classes;
    if (classes->count == RW_MAX_CLASSES)
        return rw_fail(error, RW_ERR_LIMIT,
                       "the heap has %d layouts, which is the limit; let equal ones share a class",
                       RW_MAX_CLASSES);
    rw_trace_info info = {
        .of = {classes->count, layout->element_size,
               .size = (layout->field_count + 1) * sizeof(rw_word)},
        .element_type = layout->element_size ? *layout->element_type : RW_INT,
        .owns_fiber = layout->owns_fiber,
    };
    if (!describe_fields(heap, layout, &info) ||
        !rw_vector_append(classes, &heap->allocator, &info, 1, sizeof info)) {
        rw_release(&heap->allocator, info.types, info.type_count);
        return rw_heap_refused(error, "a layout");
    }
    *defined = info.of;
    return RW_OK;
}

rw_status rw_heap_define(rw_heap *heap, const rw_layout *layout, rw_class *defined, rw_error *error)
{
    RW_TRY(check_layout(layout, error));
    rw_heap_lock(heap);
    rw_status status = add_class(heap, layout, defined, error);
    rw_heap_unlock(heap);
    return status;
}

void rw_classes_destroy(rw_model *model, const rw_allocator *allocator)
{
    const rw_trace_info *infos = model->classes.items;
    for (uint32_t i = 0; i < model->classes.count; i++)
        rw_release(allocator, infos[i].types, infos[i].type_count);
    rw_vector_free(&model->classes, allocator, sizeof *infos);
}
