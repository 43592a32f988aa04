/* The workloads on Boehm GC. Since the program makes no thread, it has one marker. */
#include "bench/gc/unmoving.h"

#include <gc/gc.h>

static void observe(GC_EventType event)
{
    if (event == GC_EVENT_START)
        pause_begins();
    else if (event == GC_EVENT_END)
        pause_ends();
}

void start_allocator(void)
{
    GC_INIT();
    GC_set_on_collection_event(observe);
}

static inline node *allocate_node(node_kind kind)
{
    return GC_MALLOC(node_size(kind));
}

static inline double *allocate_numbers(uint32_t count)
{
    return GC_MALLOC_ATOMIC(count * sizeof(double));
}

static inline void drop_tree(node *tree)
{
    (void)tree;
}

static inline void drop_numbers(const double *numbers)
{
    (void)numbers;
}
