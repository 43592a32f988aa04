#include "gc/list.h"

#include <string.h>

enum { FIRST_CAPACITY = 1 << 10, KEPT_CAPACITY = 1 << 16 };

static bool set_capacity(rw_list *list, size_t capacity)
{
    const rw_allocator *allocator = list->allocator;
    rw_word **items = allocator->allocate(allocator->context, capacity * sizeof(rw_word *));
    if (!items)
        return false;
    if (list->count)
        memcpy(items, list->items, list->count * sizeof(rw_word *));
    rw_list_destroy(list);
    list->items = items;
    list->capacity = capacity;
    return true;
}

bool rw_list_create(rw_list *list, const rw_allocator *allocator)
{
    *list = (rw_list){.allocator = allocator};
    return set_capacity(list, FIRST_CAPACITY);
}

void rw_list_destroy(rw_list *list)
{
    if (list->items)
        list->allocator->release(list->allocator->context, list->items, rw_list_bytes(list));
}

bool rw_list_reserve(rw_list *list)
{
    return list->count < list->capacity || set_capacity(list, 2 * list->capacity);
}

void rw_list_clear(rw_list *list)
{
    list->count = 0;
    list->incomplete = false;
    /* If this is refused, the long list serves as well. */
    if (list->capacity > KEPT_CAPACITY)
        (void)set_capacity(list, FIRST_CAPACITY);
}

void rw_list_reuse(rw_list *list)
{
    enum { WELL_USED = 8 }; /* one item in so many */
    if (list->incomplete || list->count < list->capacity / WELL_USED)
        rw_list_clear(list);
    list->count = 0;
}

void rw_list_append(rw_list *list, const rw_slot *slots, size_t count)
{
    if (!list->incomplete && count > list->capacity - list->count)
        list->incomplete = !set_capacity(list, 2 * list->capacity + count);
    if (list->incomplete)
        return;
    memcpy(list->items + list->count, slots, count * sizeof *slots);
    list->count += count;
}

int rw_compare_addresses(const void *a, const void *b)
{
    rw_word first = *(const rw_word *)a, second = *(const rw_word *)b;
    return (first > second) - (first < second);
}
