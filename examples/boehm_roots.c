/* Gives Boehm GC precise stack roots in place of its own scan of the stack. The one frame here is a
 * scope; compiled and interpreter frames would reach Boehm through the same two functions.
 * With any argument, it leaves Boehm's scan alone, for comparison. */
#include <err.h>
#include <gc/gc.h>
#include <gc/gc_mark.h>
#include <rootwalk/rootwalk.h>
#include <stdio.h>

static rw_runtime *runtime;
static rw_error error;

static void check(rw_status status)
{
    if (status != RW_OK)
        errx(1, "%s", error.message);
}

/* Boehm moves nothing and accepts interior pointers, so any type of root is just an address. */
static void push_batch(void *context, const rw_batch *batch)
{
    (void)context;
    for (size_t i = 0; i < batch->count; i++) {
        uintptr_t address = rw_slot_load(rw_runtime_format(runtime), batch->type, batch->slots[i]);
        GC_push_all_eager(&address, &address + 1);
    }
}

/* The hook that this replaces is what scans threads' stacks, so it is not called from here. */
static void GC_CALLBACK push_roots(void)
{
    rw_visitor visitor = {.visit = push_batch, .types = RW_ALL_ROOTS};
    rw_status status = rw_scan(runtime, &visitor, &error);
    rw_settle(runtime);
    check(status);
}

/* Boehm clears `*watch` when it frees the object. */
__attribute__((noinline)) static void allocate(void **slot, GC_hidden_pointer *watch)
{
    *slot = GC_MALLOC(64);
    *watch = GC_HIDE_POINTER(*slot);
    if (!*slot || GC_general_register_disappearing_link((void **)watch, *slot) != GC_SUCCESS)
        errx(1, "out of memory");
}

/* Boehm still scans its own frames, in which earlier calls may have left addresses. */
__attribute__((noinline, no_sanitize("address"))) static void wipe_dead_frames(void)
{
    volatile char below[1 << 14];
    for (size_t i = 0; i < sizeof below; i++)
        below[i] = 0;
}

int main(int argc, char **argv)
{
    (void)argv;
    rw_stack *stack;
    check(rw_runtime_create(NULL, &runtime, &error));
    check(rw_stack_create(runtime, &stack, &error));
    GC_INIT();
    if (argc == 1)
        GC_set_push_other_roots(push_roots);

    static GC_hidden_pointer watches[2];
    void *slots[2] = {0};
    rw_scope scope;
    rw_scope_open(stack, &scope, (void *)slots, 2, RW_REF);
    allocate(&slots[0], &watches[0]);
    allocate(&slots[1], &watches[1]);
    scope.count = 1; /* the second slot is dead now, though it still holds an address */
    wipe_dead_frames();
    GC_gcollect();
    printf("live object %s, dead object %s\n", watches[0] ? "kept" : "freed",
           watches[1] ? "kept" : "freed");
    check(rw_scope_close(stack, &scope, &error));
    rw_runtime_destroy(runtime);
    return 0;
}
