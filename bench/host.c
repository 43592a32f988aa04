#include "bench/host.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>

static rw_word *allocate(const host *in, const rw_class *of, uint32_t length)
{
    rw_error error;
    rw_word *object = rw_allocate(in->mutator, of, length, &error);
    if (!object)
        errx(EXIT_FAILURE, "%s", error.message);
    return object;
}

static void renew(host *in, uint32_t first, uint32_t end)
{
    for (uint32_t i = first; i < end; i++) {
        rw_word *object = allocate(in, &in->object_class, 0);
        *object = i;
        in->array[i] = (rw_word)object;
        rw_write_barrier(in->mutator, in->array, &in->array[i], object);
    }
}

void host_open(host *opened, rw_runtime *runtime, bool has_watermarks)
{
    static const rw_type integer = RW_INT, reference = RW_REF;
    static const rw_layout object = {.field_count = 1, .fields = &integer};
    static const rw_layout array = {.element_size = sizeof(rw_word), .element_type = &reference};
    rw_error error;
    rw_class array_class;
    rw_heap_options options = {.uses_watermarks = has_watermarks};
    require(rw_heap_create(runtime, &options, &opened->heap, &error), &error);
    require(rw_mutator_create(opened->heap, &opened->mutator, &error), &error);
    require(rw_heap_define(opened->heap, &object, &opened->object_class, &error), &error);
    require(rw_heap_define(opened->heap, &array, &array_class, &error), &error);
    opened->array = allocate(opened, &array_class, TOWER_OBJECTS);
    require(rw_globals_add(runtime, &opened->array, 1, RW_REF, &opened->global, &error), &error);
    renew(opened, 0, TOWER_OBJECTS);
    collect_fully(opened->heap);
}

tower_objects host_renew(host *in, uint32_t young)
{
    renew(in, TOWER_OLD_OBJECTS, TOWER_OLD_OBJECTS + young);
    return (tower_objects){in->array, TOWER_OLD_OBJECTS + young, TOWER_OLD_OBJECTS};
}

void host_make_garbage(const host *in)
{
    allocate(in, &in->object_class, 0);
}

void host_close(const host *closed)
{
    rw_heap_destroy(closed->heap);
}

void collect_fully(rw_heap *heap)
{
    rw_error error;
    require(rw_heap_collect(heap, RW_COLLECT_FULL, &error), &error);
}

double time_minor(rw_heap *heap, uint32_t young)
{
    rw_error error;
    rw_heap_stats before = rw_heap_stats_of(heap);
    double start = nanoseconds();
    rw_status status = rw_heap_collect(heap, RW_COLLECT_MINOR, &error);
    double taken = nanoseconds() - start;
    require(status, &error);
    rw_heap_stats after = rw_heap_stats_of(heap);
    if (after.minor_collections != before.minor_collections + 1)
        errx(EXIT_FAILURE, "a minor collection turned into a full one");
    if (after.objects_moved != before.objects_moved + young)
        errx(EXIT_FAILURE, "a minor collection moved %" PRIu64 " objects, not %u",
             after.objects_moved - before.objects_moved, young);
    return taken;
}
