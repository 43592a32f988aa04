/* What a JIT pays to register its bodies one by one, and the memory that they keep as they come and
 * go. The bodies have no code. */
#include "bench/bench.h"

#include "tests/machine/code.h"

#include <stdlib.h>

enum {
    MAPS = 1024,
    BODIES = 16384,
    ROUNDS = 15,
    CODE_EACH = 45,
    SLOTS = 8,
    WORD = sizeof(rw_word)
};
static const uintptr_t code_start = (uintptr_t)1 << 40;

/* As in `maps`: a frame of one of 16 sizes, and 0 to 8 roots at each safepoint. */
typedef struct plan {
    uint32_t frame_size;
    uint8_t roots[16];
} plan;

static uint32_t size_for(uint32_t safepoints)
{
    return (safepoints * CODE_EACH + 31) / 16 * 16;
}

static rw_map *build(const plan *planned, uint32_t safepoints, const rw_allocator *allocator)
{
    rw_builder *builder = rw_builder_create(allocator);
    for (uint32_t i = 0; i < safepoints; i++) {
        rw_builder_safepoint(builder, (i + 1) * CODE_EACH, 0);
        for (uint32_t left = planned->roots[i]; left; left &= left - 1)
            rw_builder_root(builder, rw_in_slot(machine.sp, __builtin_ctz(left) * WORD), RW_REF);
    }
    rw_body body = {"function", size_for(safepoints),
                    .step = rw_frame_pointer_step(planned->frame_size, NULL, 0)};
    rw_map *map;
    rw_error error;
    require(rw_builder_finish(builder, &body, &map, &error), &error);
    rw_builder_destroy(builder);
    return map;
}

static plan make_plan(void)
{
    plan made = {.frame_size = (2 + SLOTS + 2 * pick(16)) * WORD};
    for (size_t i = 0; i < sizeof made.roots; i++)
        for (uint32_t count = pick(SLOTS + 1); (uint32_t)__builtin_popcount(made.roots[i]) < count;)
            made.roots[i] |= (uint8_t)(1U << pick(SLOTS));
    return made;
}

static rw_runtime *create_runtime(const rw_allocator *allocator)
{
    rw_runtime *runtime;
    rw_error error;
    require(rw_runtime_create(&(rw_runtime_options){.allocator = allocator}, &runtime, &error),
            &error);
    return runtime;
}

static rw_code *add(rw_runtime *runtime, uintptr_t address, const rw_map *map)
{
    rw_code *code;
    rw_error error;
    require(rw_code_register(runtime, (const void *)address, map, &code, &error), &error);
    return code;
}

typedef struct workload {
    const char *name;
    uint32_t safepoints;
    bool is_shuffled; /* bodies come in random order of address */
    bool builds;      /* the time includes making and destroying each map */
} workload;

static void time_bodies(const workload *of, const plan *plans, const rw_allocator *allocator)
{
    static rw_map *maps[MAPS];
    static uintptr_t addresses[BODIES];
    for (size_t i = 0; i < MAPS; i++)
        maps[i] = build(&plans[i], of->safepoints, allocator);
    for (uint32_t i = 0; i < BODIES; i++) {
        uint32_t place = of->is_shuffled ? pick(i + 1) : i;
        addresses[i] = addresses[place];
        addresses[place] = code_start + (uintptr_t)i * size_for(of->safepoints);
    }
    series times = {0};
    rw_code_memory used = {0};
    for (uint32_t round = 0; round < round_count(ROUNDS); round++) {
        rw_runtime *runtime = create_runtime(allocator);
        double start = nanoseconds();
        for (size_t i = 0; i < BODIES; i++) {
            rw_map *map = of->builds ? build(&plans[i % MAPS], of->safepoints, allocator) : NULL;
            add(runtime, addresses[i], map ? map : maps[i % MAPS]);
            rw_map_destroy(map);
        }
        series_add(&times, nanoseconds() - start);
        for (size_t i = 0; i < BODIES; i++)
            if (rw_code_start(rw_code_find(runtime, (const void *)addresses[i])) !=
                (const void *)addresses[i])
                errx(EXIT_FAILURE, "body %zu was not registered", i);
        used = rw_code_memory_of(runtime);
        rw_runtime_destroy(runtime);
    }
    report_figure("register", of->name, "rootwalk", figure_per(figure_of(&times, LEAST), BODIES),
                  "ns/body");
    if (!of->builds)
        report("register", of->name, "rootwalk", (double)used.total / BODIES, "bytes/body");
    series_clear(&times);
    for (size_t i = 0; i < MAPS; i++)
        rw_map_destroy(maps[i]);
}

/* A million bodies come, each 64 KiB after the last, and the latest thousand are alive. If
 * `keeps_some`, every thousandth stays for good as well. */
static void measure_churn(const char *name, bool keeps_some, const plan *plans,
                          const rw_allocator *allocator)
{
    enum { CHURNED = 1000000, ALIVE = 1000, SPACING = 64 << 10 };
    rw_map *map = build(plans, 2, allocator);
    rw_runtime *runtime = create_runtime(allocator);
    rw_code *latest[ALIVE] = {0};
    for (uintptr_t i = 0; i < CHURNED; i++) {
        if (!keeps_some || i % ALIVE)
            rw_code_unregister(runtime, latest[i % ALIVE]);
        latest[i % ALIVE] = add(runtime, code_start + i * SPACING, map);
    }
    report("register", name, "rootwalk", (double)rw_code_memory_of(runtime).total / 1024, "KiB");
    rw_runtime_destroy(runtime);
    rw_map_destroy(map);
}

void bench_jit_bodies(const rw_allocator *allocator)
{
    static const workload workloads[] = {
        {"jit-16", .safepoints = 16},
        {"jit-2", .safepoints = 2},
        {"jit-16-shuffled", 16, .is_shuffled = true},
        {"jit-2-shuffled", 2, .is_shuffled = true},
        {"jit-16-built", 16, .builds = true},
        {"jit-2-built", 2, .builds = true},
    };
    static plan plans[MAPS];
    for (size_t i = 0; i < MAPS; i++)
        plans[i] = make_plan();
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        if (is_wanted(workloads[i].name, "rootwalk"))
            time_bodies(&workloads[i], plans, allocator);
    if (is_wanted("churn", "rootwalk"))
        measure_churn("churn", false, plans, allocator);
    if (is_wanted("churn-survivors", "rootwalk"))
        measure_churn("churn-survivors", true, plans, allocator);
}
