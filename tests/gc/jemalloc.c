/* The jemalloc-arena adapter. */
#include <rootwalk/jemalloc.h>

#include "tests/gc/support/heap_fixture.h"

static unsigned arena_of(void *memory)
{
    unsigned arena = 0;
    size_t size = sizeof arena;
    ck_assert_int_eq(mallctl("arenas.lookup", &arena, &size, &memory, sizeof memory), 0);
    return arena;
}

static size_t arena_statistic(const rw_allocator *allocator, const char *statistic)
{
    uint64_t epoch = 1;
    ck_assert_int_eq(mallctl("epoch", NULL, NULL, &epoch, sizeof epoch), 0);
    char name[64];
    (void)snprintf(name, sizeof name, "stats.arenas.%u.%s", (unsigned)(uintptr_t)allocator->context,
                   statistic);
    size_t value = 0;
    size_t size = sizeof value;
    return mallctl(name, &value, &size, NULL, 0) ? 0 : value;
}

START_TEST(each_adapter_gives_aligned_memory_from_an_arena_of_its_own)
{
    rw_allocator allocators[2] = {0};
    for (int i = 0; i < 2; i++)
        require(rw_jemalloc_create(&allocators[i], &error) == RW_OK && allocators[i].allocate);
    ck_assert_ptr_ne(allocators[0].context, allocators[1].context);
    for (size_t size = 1; size < 100; size++) {
        const rw_allocator *allocator = &allocators[size % 2];
        void *memory = allocator->allocate(allocator->context, size);
        ck_assert_uint_eq((uintptr_t)memory % 16, 0);
        ck_assert_uint_eq(arena_of(memory), (uintptr_t)allocator->context);
    }
    ck_assert_ptr_null(allocators[0].allocate(allocators[0].context, SIZE_MAX / 2));
    for (int i = 0; i < 2; i++) {
        ck_assert_uint_gt(arena_statistic(&allocators[i], "small.allocated"), 0);
        rw_jemalloc_destroy(&allocators[i]);
        ck_assert_uint_eq(arena_statistic(&allocators[i], "small.allocated"), 0);
    }
}
END_TEST

START_TEST(large_objects_live_and_die_in_the_arena)
{
    rw_allocator allocator = {0};
    assert_ok(rw_jemalloc_create(&allocator, &error));
    heap_fixture f = {0};
    assert_ok(
        rw_runtime_create(&(rw_runtime_options){.allocator = &allocator}, &f.runtime, &error));
    assert_ok(rw_heap_create(f.runtime, NULL, &f.heap, &error));
    assert_ok(rw_mutator_create(f.heap, &f.mutator, &error));
    assert_ok(rw_heap_define(f.heap,
                             &(rw_layout){.element_size = 1, .element_type = &(rw_type){RW_INT}},
                             &f.bytes_class, &error));

    size_t before = arena_statistic(&allocator, "large.allocated");
    new_object(&f, &f.bytes_class, MIB);
    ck_assert_uint_gt(arena_statistic(&allocator, "large.allocated"), before + MIB);
    collect(&f, RW_COLLECT_FULL);
    ck_assert_uint_eq(arena_statistic(&allocator, "large.allocated"), before);

    close_heap(&f);
    ck_assert_uint_eq(arena_statistic(&allocator, "large.allocated"), 0);
    ck_assert_uint_eq(arena_statistic(&allocator, "small.allocated"), 0);
    rw_jemalloc_destroy(&allocator);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("gc jemalloc");
    TCase *tests = add_case(suite, "arena");
    tcase_add_test(tests, each_adapter_gives_aligned_memory_from_an_arena_of_its_own);
    tcase_add_test(tests, large_objects_live_and_die_in_the_arena);
    return suite;
}
