/* Intrusive, doubly linked lists. A list is a pointer to its first item, or NULL. Each item has a
 * member of type RW_LINK, by which it can be removed without a search. */
#pragma once

#define RW_LINK(type)                                                                              \
    struct {                                                                                       \
        type *next, **previous;                                                                    \
    }

/* Makes `item` the first. `link` is the name of the item's RW_LINK. */
#define RW_LIST_ADD(first, item, link)                                                             \
    ((item)->link.previous = &(first),                                                             \
     ((item)->link.next = (first)) ? (void)((first)->link.previous = &(item)->link.next)           \
                                   : (void)0,                                                      \
     (void)((first) = (item)))

/* Leaves the item's own link as it is, so a loop can go on from there. */
#define RW_LIST_REMOVE(item, link)                                                                 \
    ((*(item)->link.previous = (item)->link.next)                                                  \
         ? (void)((item)->link.next->link.previous = (item)->link.previous)                        \
         : (void)0)
