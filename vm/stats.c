/* --stats. man/rwvm.1 lists the keys. */
#include "vm/inspect.h"

#include <inttypes.h>
#include <stdio.h>

/* A scan never looks at inline levels, so it cannot count them. */
static void count_inlined_frames(struct vm *vm)
{
    rw_cursor cursor;
    rw_cursor_start(&cursor, this_thread.attached.stack);
    while (rw_cursor_next(&cursor, NULL))
        vm->frames_inlined += cursor.frame.level > 0;
}

/* A thread counts once, by the stack that it is running. */
static void count_stopped_threads(struct vm *vm)
{
    for (const rw_stack *stack = NULL; (stack = rw_stack_next(vm->runtime, stack));) {
        const rw_thread *thread = rw_stack_thread(stack);
        vm->threads_stopped += thread && thread != &this_thread.attached && thread->stack == stack;
    }
}

void count_collection(struct vm *vm)
{
    count_inlined_frames(vm);
    count_stopped_threads(vm);
}

void print_statistics(const struct vm *vm)
{
    rw_heap_stats stats = rw_heap_stats_of(vm->heap);
    const struct {
        const char *key;
        uint64_t value;
    } lines[] = {
        {"collections", stats.minor_collections + stats.full_collections},
        {"collections_minor", stats.minor_collections},
        {"collections_full", stats.full_collections},
        {"collections_moving", stats.moving_collections},
        {"objects_moved", stats.objects_moved},
        {"frames_interp", stats.scan.frames_interpreted},
        {"frames_compiled", stats.scan.frames_compiled},
        {"frames_resolve", stats.scan.frames_resolve},
        {"frames_transition", stats.scan.frames_transition},
        {"roots_slot", stats.scan.roots_slot},
        {"roots_register", stats.scan.roots_register},
        {"roots_derived", stats.scan.roots_derived},
        {"roots_pinned", stats.scan.roots_pinned},
        {"threads_stopped", vm->threads_stopped},
        {"fibers_scanned", stats.scan.fibers_scanned},
        {"bodies_unloaded", vm->bodies_unloaded},
        {"frames_inlined", vm->frames_inlined},
        {"deopts", vm->deopts},
        {"osr_entries", vm->osr_entries},
        {"compilations", vm->compilations},
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        (void)fprintf(stderr, "%s=%" PRIu64 "\n", lines[i].key, lines[i].value);
}
