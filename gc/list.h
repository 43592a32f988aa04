/* A growable list of addresses whose users can carry on when it cannot grow. */
#pragma once

#include <rootwalk/allocator.h>
#include <rootwalk/slot.h>

typedef struct rw_list {
    rw_word **items;
    size_t count, capacity;
    bool incomplete; /* a push has failed since the list was last cleared */
    const rw_allocator *allocator;
} rw_list;

/* Destroy the list even if this fails. */
bool rw_list_create(rw_list *list, const rw_allocator *allocator);
/* Accepts a list of zeros. */
void rw_list_destroy(rw_list *list);

/* Makes room for one more item. */
bool rw_list_reserve(rw_list *list);
/* Also gives back the memory of a list that has grown long. */
void rw_list_clear(rw_list *list);
/* Empties a list that will be filled again, and keeps its memory if that was well used. */
void rw_list_reuse(rw_list *list);

/* As rw_list_push, for many. */
void rw_list_append(rw_list *list, const rw_slot *slots, size_t count);

static inline bool rw_list_push(rw_list *list, rw_word *item)
{
    /* An allocator that has refused is not asked again for every item. */
    if (__builtin_expect(list->count == list->capacity, 0) &&
        (list->incomplete || !rw_list_reserve(list))) {
        list->incomplete = true;
        return false;
    }
    list->items[list->count++] = item;
    return true;
}

/* For qsort, of items or of anything else that begins with an address. */
int rw_compare_addresses(const void *a, const void *b);

static inline size_t rw_list_bytes(const rw_list *list)
{
    return list->capacity * sizeof(rw_word *);
}
