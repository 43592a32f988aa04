/* A whole program for `rwbench startup`. It registers its code, collects once under a few compiled
 * frames, and fails unless those frames then find their objects. */
#include "bench/startup/host.h"

#include "bench/bench.h"

#include <inttypes.h>
#include <rootwalk/gc.h>
#include <rootwalk/thunk.h>

enum { OBJECTS = 9 }; /* as many as a floor of the script has words */

extern const void *const program_code[];
static rw_word objects[OBJECTS];
const rw_word *program_objects = objects;

static rw_heap *heap;

void collect(void);
RW_EXIT_THUNK(program_at_top, collect, 0);

/* An object holds its index only once it has moved, so a frame whose reference the collector missed
 * spoils the checksum. */
__attribute__((used)) void collect(void)
{
    rw_error error;
    require(rw_heap_collect(heap, RW_COLLECT_MINOR, &error), &error);
    for (rw_word i = 0; i < OBJECTS; i++)
        *(rw_word *)objects[i] = i;
}

static void allocate_objects(rw_runtime *runtime)
{
    static const rw_type integer = RW_INT;
    rw_error error;
    rw_mutator *mutator;
    rw_class object_class;
    rw_globals *roots;
    require(rw_heap_create(runtime, NULL, &heap, &error), &error);
    require(rw_mutator_create(heap, &mutator, &error), &error);
    require(rw_heap_define(heap, &(rw_layout){.field_count = 1, .fields = &integer}, &object_class,
                           &error),
            &error);
    require(rw_globals_add(runtime, objects, OBJECTS, RW_REF, &roots, &error), &error);
    for (size_t i = 0; i < OBJECTS; i++)
        if (!(objects[i] = (rw_word)rw_allocate(mutator, &object_class, 0, &error)))
            errx(EXIT_FAILURE, "%s", error.message);
}

int main(int argc, char **argv)
{
    rw_error error;
    rw_runtime *runtime;
    rw_stack *stack;
    require(rw_runtime_create(NULL, &runtime, &error), &error);
    require(rw_stack_create(runtime, &stack, &error), &error);
    require(register_code(runtime, argc > 1 ? argv[1] : NULL, &error), &error);
    allocate_objects(runtime);
    rw_result result = rw_enter(stack, program_code[script[0]],
                                &(rw_signature){(const rw_type[]){RW_INT}, 1}, &(rw_word){0});
    rw_heap_stats stats = rw_heap_stats_of(heap);
    if (stats.objects_moved != OBJECTS || stats.scan.frames_compiled != script_frames + 1)
        errx(EXIT_FAILURE, "the collection moved %" PRIu64 " objects and met %" PRIu64 " frames",
             stats.objects_moved, stats.scan.frames_compiled);
    if (result.integers[0] != script_checksum)
        errx(EXIT_FAILURE, "the frames read checksum %" PRIu64 ", not %" PRIu64, result.integers[0],
             script_checksum);
    /* Like OCaml's runtime, it leaves its memory for the system to take back. */
    return EXIT_SUCCESS;
}
