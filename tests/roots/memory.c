/* The whole core API under an allocator that refuses each of its calls in turn. */
#include "tests/support/workers.h"

static test_allocator allocator;
static rw_runtime *runtime;
static rw_thread thread;
static rw_map *map;
static rw_code *code;
static const void *const code_start = (const void *)0x10ff0;

static rw_status create_runtime(void)
{
    return rw_runtime_create(&(rw_runtime_options){.allocator = &allocator.hooks}, &runtime,
                             &error);
}

static rw_status attach(void)
{
    return rw_thread_attach(runtime, &thread, NULL, &error);
}

static rw_status create_stack(void)
{
    return rw_stack_create(runtime, &(rw_stack *){NULL}, &error);
}

static rw_status create_fiber(void)
{
    static char memory[RW_MIN_FIBER_SIZE];
    rw_fiber_options options = {.memory = memory, .size = sizeof memory, .start = code_start};
    return rw_fiber_create(runtime, &options, &(rw_stack *){NULL}, &error);
}

static rw_status build_map(void)
{
    rw_builder *builder = rw_builder_create(&allocator.hooks);
    for (int32_t i = 1; i <= 20; i++) {
        rw_step step = plain_step(32 + 16 * (i % 3));
        rw_builder_safepoint(builder, 4 * (uint32_t)i, 0);
        rw_builder_step(builder, &step);
        rw_builder_root(builder, rw_in_slot(machine.sp, 0), RW_REF);
        rw_builder_derived(builder, rw_in_slot(machine.sp, 8), rw_in_slot(machine.sp, 0));
        rw_builder_value(builder, &(rw_value){.type = RW_INT, .size = 8, .constant = (uint64_t)i});
        rw_builder_rule(builder, 4 * (uint32_t)i, &step);
    }
    rw_body body = {.name = "body", .size = 100, .step = plain_step(32)};
    rw_status status = rw_builder_finish(builder, &body, &map, &error);
    rw_builder_destroy(builder);
    return status;
}

static rw_status store_and_load_map(void)
{
    uint8_t bytes[4096];
    rw_map *built = map;
    size_t size = rw_map_encode(built, bytes, sizeof bytes);
    rw_status status = rw_map_load(&allocator.hooks, bytes, size, &map, &error);
    if (status == RW_OK)
        rw_map_destroy(built);
    return status;
}

static rw_status register_code(void)
{
    return rw_code_register(runtime, code_start, map, &code, &error);
}

static rw_status hold_constant(void)
{
    static rw_word constant = 8;
    return rw_code_set_roots(runtime, code, &constant, 1, RW_REF, &error);
}

static rw_status add_global(void)
{
    static rw_word global = 8;
    return rw_globals_add(runtime, &global, 1, RW_REF, NULL, &error);
}

static rw_status create_handle(void)
{
    return rw_handle_create(runtime, RW_HANDLE_STRONG, 8, &(rw_handle){0}, &error);
}

static rw_status add_tracked_globals(void)
{
    static rw_word globals[2000];
    return rw_globals_add_tracked(runtime, globals, 2000, RW_REF, NULL, NULL, &error);
}

static rw_status create_tracked_handle(void)
{
    return rw_handle_create_tracked(runtime, RW_HANDLE_STRONG, 8, &(rw_handle){0}, &error);
}

static void describe(const void *context, uint32_t position, rw_instruction *instruction)
{
    (void)context;
    rw_instruction_use(instruction, 0);
    rw_instruction_successor(instruction, !position);
}

static rw_status compute_liveness(void)
{
    rw_liveness *liveness = NULL;
    rw_bytecode bytecode = {"loop", 2, 1, 1, (const rw_type[]){RW_REF}, .describe = describe};
    rw_status status = rw_liveness_compute(&allocator.hooks, &bytecode, &liveness, &error);
    rw_liveness_destroy(liveness);
    return status;
}

static const struct {
    rw_status (*run)(void);
    int times;
} steps[] = {
    {create_runtime, 1},        {attach, 1},           {create_stack, 1},
    {create_fiber, 1},          {build_map, 1},        {store_and_load_map, 1},
    {register_code, 1},         {hold_constant, 1},    {add_global, 1},
    {create_handle, 300},       {compute_liveness, 1}, {add_tracked_globals, 1},
    {create_tracked_handle, 1},
};

/* All that a host can see. */
typedef struct snapshot {
    const void *runtime, *attached_to, *map, *code, *found;
    size_t stacks, roots, bytes;
} snapshot;

static void count_roots(void *count, const rw_batch *batch)
{
    *(size_t *)count += batch->count;
}

static snapshot take_snapshot(void)
{
    snapshot seen = {runtime, thread.stack, map, code, .bytes = allocator.live_bytes};
    if (!runtime)
        return seen;
    seen.found = rw_code_find(runtime, code_start);
    /* The index keeps the tables that it has made. */
    seen.bytes -= rw_code_memory_of(runtime).total;
    for (rw_stack *stack = NULL; (stack = rw_stack_next(runtime, stack));)
        seen.stacks++;
    rw_visitor visitor = {.visit = count_roots, .context = &seen.roots};
    assert_quietly(rw_scan(runtime, &visitor, &error) == RW_OK);
    rw_settle(runtime);
    return seen;
}

/* Returns whether it had to try twice. */
static bool run_step(rw_status (*step)(void))
{
    snapshot before = take_snapshot();
    rw_status status = step();
    if (status == RW_OK)
        return false;
    assert_fails(status, RW_ERR_MEMORY, "memory");
    snapshot after = take_snapshot();
    ck_assert_mem_eq(&before, &after, sizeof before);
    assert_ok(step());
    return true;
}

START_TEST(every_call_succeeds_or_changes_nothing_and_nothing_leaks)
{
    enum { STEPS = sizeof steps / sizeof *steps };
    bool has_failed[STEPS] = {0};
    for (size_t call = 1; allocator.calls >= allocator.failing_call; call++) {
        test_allocator_init(&allocator);
        allocator.failing_call = call;
        for (size_t i = 0; i < STEPS; i++)
            for (int time = 0; time < steps[i].times; time++)
                has_failed[i] |= run_step(steps[i].run);
        snapshot last = take_snapshot();
        ck_assert(last.stacks == 3 && last.roots == 2303 && last.found == code);
        assert_ok(rw_thread_detach(&thread, &error));
        rw_map_destroy(map);
        rw_runtime_destroy(runtime);
        runtime = NULL;
        ck_assert_uint_eq(allocator.live_bytes, 0);
    }
    for (size_t i = 0; i < STEPS; i++)
        ck_assert_msg(has_failed[i], "step %zu never failed", i);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("memory");
    tcase_add_test(add_case(suite, "memory"),
                   every_call_succeeds_or_changes_nothing_and_nothing_leaks);
    return suite;
}
