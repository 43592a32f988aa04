/* The workloads on librootwalk-gc, with their references in handle scopes. */
#include "bench/gc/workloads.h"

#include <rootwalk/gc.h>
#include <rootwalk/jemalloc.h>

static rw_stack *stack;
static rw_mutator *mutator;
static rw_class node_classes[NODE_KINDS], numbers_class;

static void observe(void *context, rw_heap_event event, rw_collection collection)
{
    (void)context;
    (void)collection;
    if (event == RW_BEFORE_COLLECTION)
        pause_begins();
    else
        pause_ends();
}

void start_allocator(void)
{
    static const rw_type fields[] = {RW_REF, RW_REF, RW_INT};
    static const rw_layout plain = {.field_count = 2, .fields = fields};
    static const rw_layout padded = {.field_count = 3, .fields = fields};
    const rw_layout numbers = {.element_size = sizeof(double),
                               .element_type = &(rw_type){RW_FLOAT}};
    static rw_allocator allocator;
    static rw_runtime *runtime;
    static rw_heap *heap;
    rw_error error;
    if (rw_jemalloc_create(&allocator, &error) ||
        rw_runtime_create(&(rw_runtime_options){.allocator = &allocator}, &runtime, &error) ||
        rw_stack_create(runtime, &stack, &error) ||
        rw_heap_create(runtime, &(rw_heap_options){.observe = observe}, &heap, &error) ||
        rw_mutator_create(heap, &mutator, &error) ||
        rw_heap_define(heap, &plain, &node_classes[PLAIN], &error) ||
        rw_heap_define(heap, &padded, &node_classes[PADDED], &error) ||
        rw_heap_define(heap, &numbers, &numbers_class, &error))
        errx(EXIT_FAILURE, "%s", error.message);
}

static inline node *allocate_node(node_kind kind)
{
    return rw_allocate(mutator, &node_classes[kind], 0, NULL);
}

static inline double *allocate_numbers(uint32_t count)
{
    return rw_allocate(mutator, &numbers_class, count, NULL);
}

static inline void hold(rw_scope *scope, void *references, size_t count)
{
    rw_scope_open(stack, scope, references, count, RW_REF);
}

static inline void let_go(const rw_scope *scope)
{
    if (rw_scope_close(stack, scope, NULL) != RW_OK)
        errx(EXIT_FAILURE, "scopes were closed out of order");
}

static inline void attach(node *parent, node **slot, node *child)
{
    *slot = child;
    rw_write_barrier(mutator, parent, slot, child);
}

static inline void drop_tree(node *tree)
{
    (void)tree;
}

static inline void drop_numbers(const double *numbers)
{
    (void)numbers;
}
