/* Gives Boehm GC precise roots for the host's frames. The one frame here is a scope; compiled and
 * interpreter frames would reach Boehm in the same way.
 *
 * Boehm must still scan its own frames, which hold the object that it is allocating, or the record
 * of the finalizer that it is running. So its scan stays on, and the host's frames are hidden from
 * it: a thread is in one of two states, and each collector stops the threads in one of them.
 *
 *     running      to Boehm                        to rootwalk
 *     the host     blocking: ignored               managed: stopped at a poll, scanned precisely
 *     Boehm        active: signalled and scanned   native: not waited for
 *
 * With any argument, it hides nothing from Boehm, for comparison. */
#define GC_THREADS
#include <err.h>
#include <gc/gc.h>
#include <gc/gc_mark.h>
#include <rootwalk/rootwalk.h>
#include <stdio.h>

static rw_runtime *runtime;
static GC_push_other_roots_proc push_boehms_stacks;
static __thread rw_thread self;
static __thread rw_error error;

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
        uintptr_t address = rw_batch_load(batch, i);
        GC_push_all_eager(&address, &address + 1);
    }
}

static void GC_CALLBACK push_roots(void)
{
    rw_visitor visitor = {.visit = push_batch, .types = RW_ALL_ROOTS};
    rw_status status = rw_scan(runtime, &visitor, &error);
    rw_settle(runtime);
    check(status);
    push_boehms_stacks();
}

/* Any allocation may collect. Managed threads must be at safepoints before Boehm's signals come. */
static void GC_CALLBACK on_collection_event(GC_EventType event)
{
    if (event == GC_EVENT_PRE_STOP_WORLD)
        check(rw_world_stop(runtime, RW_NO_TIMEOUT, &error));
    if (event == GC_EVENT_POST_START_WORLD)
        rw_world_resume(runtime);
}

static void start_collector(void)
{
    check(rw_runtime_create(NULL, &runtime, &error));
    GC_INIT();
    push_boehms_stacks = GC_get_push_other_roots();
    GC_set_push_other_roots(push_roots);
    GC_set_on_collection_event(on_collection_event);
}

/* Every call of Boehm goes through this, since any may wait for a thread that is collecting.
 * `function` runs as native code. To touch a root or an object, it must leave that state and enter
 * it again, and so must a finalizer. */
static void call_boehm(GC_fn_type function, void *argument)
{
    rw_native_enter(&self);
    GC_call_with_gc_active(function, argument);
    rw_native_leave(&self);
}

/* The object is stored in its root while Boehm can still see it in this frame. */
static void *GC_CALLBACK allocate_into(void *root)
{
    void *object = GC_MALLOC(64);
    if (!object)
        errx(1, "out of memory");
    rw_native_leave(&self);
    *(void **)root = object;
    rw_native_enter(&self);
    return NULL;
}

static void *GC_CALLBACK collect(void *unused)
{
    GC_gcollect();
    return unused;
}

typedef struct task {
    void (*run)(void);
} task;

/* Each thread begins with GC_do_blocking(run_attached, &task). */
static void *GC_CALLBACK run_attached(void *given)
{
    check(rw_thread_attach(runtime, &self, "of the host", &error));
    ((const task *)given)->run();
    check(rw_thread_detach(&self, &error));
    return NULL;
}

/* The rest shows the effect. Boehm clears a watch when it frees the object that is hidden in it. */
static void *GC_CALLBACK start_watching(void *watch)
{
    void *object = GC_REVEAL_POINTER(*(GC_hidden_pointer *)watch);
    if (GC_general_register_disappearing_link(watch, object) != GC_SUCCESS)
        errx(1, "out of memory");
    return NULL;
}

__attribute__((noinline)) static void allocate_watched(void **root, GC_hidden_pointer *watch)
{
    call_boehm(allocate_into, root);
    *watch = GC_HIDE_POINTER(*root);
    call_boehm(start_watching, watch);
}

/* Boehm's frames will lie where earlier calls may have left addresses. */
__attribute__((noinline, no_sanitize("address"))) static void wipe_dead_frames(void)
{
    volatile char below[1 << 14];
    for (size_t i = 0; i < sizeof below; i++)
        below[i] = 0;
}

static void drop_one_of_two_objects(void)
{
    static GC_hidden_pointer watches[2];
    void *slots[2] = {0};
    rw_scope scope;
    rw_scope_open(self.stack, &scope, (void *)slots, 2, RW_REF);
    allocate_watched(&slots[0], &watches[0]);
    allocate_watched(&slots[1], &watches[1]);
    scope.count = 1; /* the second slot is dead now, though it still holds an address */
    wipe_dead_frames();
    call_boehm(collect, NULL);
    printf("live object %s, dead object %s\n", watches[0] ? "kept" : "freed",
           watches[1] ? "kept" : "freed");
    check(rw_scope_close(self.stack, &scope, &error));
}

int main(int argc, char **argv)
{
    (void)argv;
    start_collector();
    task first = {drop_one_of_two_objects};
    if (argc == 1)
        GC_do_blocking(run_attached, &first);
    else
        run_attached(&first);
    return 0;
}
