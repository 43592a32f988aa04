/* Walks on several threads while another registers and unloads code in the same pages. */
#include "tests/support/fixture.h"

#include <pthread.h>
#include <stdatomic.h>

enum { WALKERS = 3, GAP = 64, ROUNDS = 3000 };

static atomic_bool done;
static atomic_uint wrong, scans;
static const uint8_t *walked;

static void count_roots(void *context, const rw_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        *(rw_word *)context += *batch->slots[i].word;
}

static void scan_until_done(void)
{
    while (!done) {
        rw_word sum = 0;
        rw_visitor visitor = {.visit = count_roots, .context = &sum};
        rw_status status = rw_scan_stack(rw_running_stack, &visitor, NULL);
        rw_settle_stack(rw_running_stack);
        if (status != RW_OK || sum != 42 || !rw_code_find(fixture.runtime, walked))
            wrong++;
        rw_code_find(fixture.runtime, walked - 1);
        scans++;
    }
}

static void *walk(void *stack)
{
    rw_enter(stack, walked, NULL, NULL);
    return NULL;
}

static void emit_walked(void)
{
    code_buffer *code = &fixture.code;
    walked = code->here += GAP;
    test_function made = open_function(code, (frame_description){"walked", .size = 32});
    emit_constant(code, machine.count, 42);
    emit_store(code, machine.count, machine.sp, 8);
    emit_callback(&made, scan_until_done);
    rw_builder_root(made.builder, rw_in_slot(machine.sp, 8), RW_REF);
    emit_epilogue(&made);
    register_body(&made);
    code_seal(code);
}

/* It shares a page and a shape with the walked body, and its safepoints differ each time. */
static void load_and_unload_neighbour(uint32_t round)
{
    rw_builder *builder = rw_builder_create(NULL);
    for (uint32_t offset = 1 + round % 7; offset <= GAP; offset += 1 + round % 5) {
        rw_builder_safepoint(builder, offset, 0);
        rw_builder_root(builder, rw_in_slot(machine.sp, (int32_t)(offset % 3) * 8), RW_REF);
    }
    rw_map *map;
    rw_code *code;
    rw_body body = {.name = "neighbour", .size = GAP, .step = plain_step(32)};
    assert_ok(rw_builder_finish(builder, &body, &map, &error));
    assert_ok(rw_code_register(fixture.runtime, walked - GAP, map, &code, &error));
    rw_code_unregister(fixture.runtime, code);
    rw_map_destroy(map);
    rw_builder_destroy(builder);
}

START_TEST(walks_stay_right_while_code_comes_and_goes_beside_them)
{
    emit_walked();
    load_and_unload_neighbour(0);
    size_t before = rw_code_memory_of(fixture.runtime).total;
    pthread_t threads[WALKERS];
    for (int i = 0; i < WALKERS; i++) {
        rw_stack *stack;
        assert_ok(rw_stack_create(fixture.runtime, &stack, &error));
        ck_assert_int_eq(pthread_create(&threads[i], NULL, walk, stack), 0);
    }
    for (uint32_t round = 0; round < ROUNDS || scans < 10 * ROUNDS; round++)
        load_and_unload_neighbour(round);
    done = true;
    for (int i = 0; i < WALKERS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_uint_eq(wrong, 0);
    load_and_unload_neighbour(0);
    ck_assert_uint_eq(rw_code_memory_of(fixture.runtime).total, before);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("concurrency");
    tcase_add_test(add_fixture_case(suite, "index"),
                   walks_stay_right_while_code_comes_and_goes_beside_them);
    return suite;
}
