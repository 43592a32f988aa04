/* A host may compile on a fiber, so making and registering a map must take little stack. */
#include "tests/support/function.h"
#include "tests/support/packs.h"

#include <pthread.h>
#include <string.h>

enum { PAINT = 0xa5, STACK_SIZE = 1 << 20 };

/* The manual's figure is for optimised code. */
#ifdef RW_DEBUG
enum { MOST_USED = 16 << 10 };
#else
enum { MOST_USED = 4 << 10 };
#endif

static _Alignas(4096) uint8_t stack[STACK_SIZE];

/* Returns whether every call succeeded. Check's assertions would take stack of their own. */
static bool build_load_and_register(rw_runtime *runtime)
{
    static uint8_t stored[256];
    rw_builder *builder = rw_builder_create(NULL);
    add_bitmap(builder, 16, 5);
    add_bitmap(builder, 8, 3);
    const rw_body body = {"small", 32, .step = plain_step(BITMAP_FRAME)};
    rw_map *built = NULL, *loaded = NULL;
    rw_code *code = NULL;
    bool is_done = rw_builder_finish(builder, &body, &built, &error) == RW_OK &&
                   rw_map_load(NULL, stored, rw_map_encode(built, stored, sizeof stored), &loaded,
                               &error) == RW_OK &&
                   rw_code_register(runtime, (const void *)0x10000, loaded, &code, &error) == RW_OK;
    rw_code_unregister(runtime, code);
    rw_map_destroy(loaded);
    rw_map_destroy(built);
    rw_builder_destroy(builder);
    return is_done;
}

/* Returns how far below this frame the paint has gone, or 0 for a failure. */
static void *measure(void *runtime)
{
    if (!build_load_and_register(runtime))
        return NULL;
    const uint8_t *deepest = stack;
    while (*deepest == PAINT)
        deepest++;
    return (void *)((uintptr_t)__builtin_frame_address(0) - (uintptr_t)deepest);
}

START_TEST(map_is_built_loaded_and_registered_on_a_small_stack)
{
    rw_runtime *runtime;
    assert_ok(rw_runtime_create(NULL, &runtime, &error));
    /* The loader takes much stack to bind a function at its first call. */
    ck_assert(build_load_and_register(runtime));
    pthread_attr_t attributes;
    pthread_t thread;
    void *used;
    pthread_attr_init(&attributes);
    ck_assert_int_eq(
        pthread_attr_setstack(&attributes, memset(stack, PAINT, sizeof stack), sizeof stack), 0);
    ck_assert_int_eq(pthread_create(&thread, &attributes, measure, runtime), 0);
    pthread_join(thread, &used);
    pthread_attr_destroy(&attributes);
    rw_runtime_destroy(runtime);
    ck_assert_msg(used, "%s", error.message);
    ck_assert_uint_lt((uintptr_t)used, MOST_USED);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("small stacks");
    tcase_add_test(add_case(suite, "maps"), map_is_built_loaded_and_registered_on_a_small_stack);
    return suite;
}
