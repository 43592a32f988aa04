/* This runtime is a shared object, with all of the libraries in it. */
#include <rootwalk/gc.h>
#include <rootwalk/rootwalk.h>

/* Returns `value`, having kept it in an object that moved; or 0. */
rw_word keep_through_a_collection(rw_word value);

static rw_thread thread;
static rw_heap *heap;
static rw_mutator *mutator;
static rw_class box;

static rw_word keep_on_fiber(rw_word value)
{
    rw_word *held = rw_allocate(mutator, &box, 0, NULL);
    uintptr_t first_address = (uintptr_t)held;
    *held = value;
    rw_scope scope;
    rw_scope_open(rw_running_stack, &scope, (void *)&held, 1, RW_REF);
    rw_fiber_yield(rw_running_stack, &(rw_word){0}, NULL);
    rw_scope_close(rw_running_stack, &scope, NULL);
    return (uintptr_t)held != first_address ? *held : 0;
}

rw_word keep_through_a_collection(rw_word value)
{
    static char memory[1 << 18];
    const rw_layout layout = {.field_count = 1, .fields = (const rw_type[]){RW_INT}};
    const rw_fiber_options options = {memory, sizeof memory, .start = (const void *)keep_on_fiber};
    rw_runtime *runtime = NULL;
    rw_stack *fiber;
    bool failed =
        rw_runtime_create(NULL, &runtime, NULL) || rw_thread_attach(runtime, &thread, NULL, NULL) ||
        rw_heap_create(runtime, &(rw_heap_options){.limit = 1 << 24}, &heap, NULL) ||
        rw_heap_define(heap, &layout, &box, NULL) || rw_mutator_create(heap, &mutator, NULL) ||
        rw_fiber_create(runtime, &options, &fiber, NULL) ||
        rw_fiber_resume(thread.stack, fiber, &value, NULL) ||
        rw_heap_collect(heap, RW_COLLECT_MINOR, NULL) ||
        rw_fiber_resume(thread.stack, fiber, &value, NULL);
    rw_heap_destroy(heap);
    rw_thread_detach(&thread, NULL);
    rw_runtime_destroy(runtime);
    return failed ? 0 : value;
}
