#include "tests/gc/support/world.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

void fail_requirement(const char *file, int line, const char *condition)
{
    ck_abort_msg("%s:%d: not true: %s (last error: %s)", file, line, condition, error.message);
    abort();
}

static void open_with(world *w, rw_heap_options options, rw_runtime_options runtime)
{
    static const rw_type cell_fields[] = {RW_REF, RW_REF, RW_INT};
    *w = (world){0};
    /* qemu keeps flags for every page that is reserved. */
    if (!options.limit)
        options.limit = (size_t)sized(0, 64 * MIB);
    else if (options.limit == DEFAULT_LIMIT)
        options.limit = 0;
    test_allocator_init(&w->allocator);
    assert_ok(rw_runtime_create(&runtime, &w->runtime, &error));
    assert_ok(rw_stack_create(w->runtime, &w->stack, &error));
    assert_ok(rw_globals_add(w->runtime, w->roots, ROOT_COUNT, RW_REF, NULL, &error));
    assert_ok(rw_heap_create(w->runtime, &options, &w->heap, &error));
    assert_ok(rw_mutator_create(w->heap, &w->mutator, &error));
    assert_ok(rw_heap_define(w->heap, &(rw_layout){.field_count = 3, .fields = cell_fields},
                             &w->cell_class, &error));
    assert_ok(rw_heap_define(w->heap,
                             &(rw_layout){.element_size = 8, .element_type = &(rw_type){RW_REF}},
                             &w->vector_class, &error));
    assert_ok(rw_heap_define(w->heap,
                             &(rw_layout){.element_size = 1, .element_type = &(rw_type){RW_INT}},
                             &w->bytes_class, &error));
}

void open_world_with_format(world *w, rw_heap_options options, rw_format format)
{
    open_with(w, options, (rw_runtime_options){.allocator = &w->allocator.hooks, .format = format});
}

void open_shared_world(world *w, rw_heap_options options)
{
    open_with(w, options, (rw_runtime_options){0});
}

void open_world(world *w, rw_heap_options options)
{
    open_world_with_format(w, options, (rw_format){0});
}

void close_world(world *w)
{
    rw_heap_destroy(w->heap);
    rw_runtime_destroy(w->runtime);
    ck_assert_uint_eq(w->allocator.live_bytes, 0);
}

void *new_object(world *w, const rw_class *of, uint32_t length)
{
    void *object = rw_allocate(w->mutator, of, length, &error);
    require(object);
    return object;
}

cell *new_cell(world *w, rw_word value)
{
    cell *made = new_object(w, &w->cell_class, 0);
    made->value = value;
    return made;
}

void collect(world *w, rw_collection collection)
{
    require(rw_heap_collect(w->heap, collection, &error) == RW_OK);
}

rw_status try_allocate(world *w, const rw_class *of, uint32_t length)
{
    return rw_allocate(w->mutator, of, length, &error) ? RW_OK : error.status;
}

void store(world *w, void *object, cell **slot, cell *target)
{
    *slot = target;
    rw_write_barrier(w->mutator, object, slot, target);
}

void build_list(world *w, int root, size_t length)
{
    w->roots[root].cell = NULL;
    for (size_t i = 0; i < length; i++) {
        cell *head = new_cell(w, i);
        head->next = w->roots[root].cell;
        w->roots[root].cell = head;
    }
}

void check_list(const cell *list, size_t length)
{
    for (; length; list = list->next)
        require(list && list->value == --length);
    require(!list);
}

void fill_vector(world *w, int root)
{
    for (uint32_t i = 0; i < rw_object_length(w->roots[root].vector); i++) {
        cell *element = new_cell(w, i);
        store(w, w->roots[root].vector, &w->roots[root].vector[i], element);
    }
}

void check_vector(cell *const *vector)
{
    for (uint32_t i = 0; i < rw_object_length(vector); i++)
        require(vector[i] && vector[i]->value == i);
}

cell **make_vector(world *w, age of)
{
    w->roots[1].cell = new_cell(w, 0);
    w->roots[2].cell = new_cell(w, 7);
    w->roots[0].vector = new_object(w, &w->vector_class, of == LARGE ? LARGE_LENGTH : 3);
    w->roots[0].vector[0] = w->roots[2].cell;
    w->roots[2].cell = NULL;
    if (of == OLD)
        collect(w, RW_COLLECT_FULL);
    w->roots[1].cell = NULL;
    return w->roots[0].vector;
}

rw_handle new_handle(world *w, rw_handle_kind kind, const void *object)
{
    rw_handle handle;
    retry(rw_handle_create(w->runtime, kind, (uintptr_t)object, &handle, &error));
    return handle;
}

void free_handle(world *w, rw_handle handle)
{
    require(rw_handle_destroy(w->runtime, handle, &error) == RW_OK);
}

/* A sanitizer's handler would turn the signal into an exit status. */
void touch(const void *stale)
{
    ck_assert(signal(SIGSEGV, SIG_DFL) != SIG_ERR);
    ck_assert(!setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
    (void)*(const volatile uint8_t *)stale;
}

int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    require(maps);
    int lines = 0;
    for (int c; (c = getc(maps)) != EOF;)
        lines += c == '\n';
    (void)fclose(maps);
    return lines;
}
