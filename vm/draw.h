/* Draws the collecting stack at one collection, with each root's address before and after. */
#ifndef VM_DRAW_H
#define VM_DRAW_H

#include "vm/vm.h"

struct drawing {
    struct vm *vm;
    uint64_t collections;
    struct pool pool;
    /* The roots of all frames in the cursor's order, which a collection does not change. */
    struct drawn_root *roots;
    size_t root_count;
};

/* For the heap's observer. */
void draw_collection(struct drawing *drawing, rw_heap_event event, rw_collection collection);

#endif
