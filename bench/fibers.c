/* The time to scan parked fibers, which should not depend on how many there are. */
#include "bench/tower.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIBER_SIZE = 2560, FLOORS = 4, ROOTS_A_FLOOR = 4, MOST_FIBERS = 100000, SAMPLES = 20 };

static void park(void)
{
    rw_error error;
    require(rw_fiber_yield(rw_running_stack, &(rw_word){0}, &error), &error);
}

static void add_fiber(const tower *in, void *memory)
{
    const tower_floor *first = &in->script[TOWER_DEPTH - FLOORS];
    rw_fiber_options options = {memory, FIBER_SIZE, first->function, .is_compiled = true};
    rw_error error;
    rw_stack *fiber;
    require(rw_fiber_create(in->runtime, &options, &fiber, &error), &error);
    require(rw_fiber_resume(in->stack, fiber, &(rw_word){(rw_word)first}, &error), &error);
}

static void count_roots(void *count, const rw_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        *(size_t *)count += *batch->slots[i].word != 0;
}

static double time_scan(rw_runtime *runtime, size_t fibers)
{
    size_t roots = 0;
    rw_error error;
    double start = nanoseconds();
    require(rw_scan(runtime, &(rw_visitor){.visit = count_roots, .context = &roots}, &error),
            &error);
    rw_settle(runtime);
    double taken = nanoseconds() - start;
    if (roots != fibers * FLOORS * ROOTS_A_FLOOR)
        errx(EXIT_FAILURE, "found %zu roots on %zu fibers", roots, fibers);
    return taken;
}

/* A thousand fibers fit in the processor's caches, and more do not. */
static void evict(volatile char *memory, size_t size)
{
    enum { CACHE_LINE = 64 };
    for (size_t i = 0; i < size; i += CACHE_LINE)
        memory[i]++;
}

void bench_fibers(const rw_allocator *allocator)
{
    enum { EVICTING_SIZE = 64 << 20 };
    static const tower_shape shape = {"fiber",       FLOORS,        6,
                                      ROOTS_A_FLOOR, ROOTS_A_FLOOR, .young_percent = 0};
    const uintptr_t object = (uintptr_t)&shape;
    tower built;
    tower_build(&built, &shape, &(tower_objects){&object, 1, 1}, allocator, park);
    char *slab = calloc(MOST_FIBERS, FIBER_SIZE), *evicting = calloc(1, EVICTING_SIZE);
    if (!slab || !evicting)
        err(EXIT_FAILURE, "no memory for the fibers");
    for (size_t made = 0, count = 1000; count <= MOST_FIBERS; count *= 10) {
        for (; made < count; made++)
            add_fiber(&built, slab + made * FIBER_SIZE);
        double least[2] = {INFINITY, INFINITY};
        for (int i = 0; i < 2 * SAMPLES; i++) {
            if (i % 2 == 0)
                evict(evicting, EVICTING_SIZE);
            double taken = time_scan(built.runtime, count) / (double)count;
            if (taken < least[i % 2])
                least[i % 2] = taken;
        }
        char name[32];
        (void)snprintf(name, sizeof name, "parked-%zu", count);
        report("fibers", name, "rootwalk-cold", least[0], "ns/fiber");
        report("fibers", name, "rootwalk-warm", least[1], "ns/fiber");
    }
    tower_destroy(&built);
    free(evicting);
    free(slab);
}
