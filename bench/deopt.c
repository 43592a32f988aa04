/* The time to mark a frame, at several depths, and what deoptimisation data costs a scan. */
#include "bench/tower.h"

#include <err.h>
#include <stdlib.h>

enum { OBJECTS = 4096, ROUNDS = 20, SAMPLES = 10 };

static uintptr_t addresses[OBJECTS];
static const tower_objects objects = {addresses, OBJECTS, OBJECTS - 1};

static tower towers[2];
static series samples[2];
static const tower *climbed;
static series *times;

static void set_marks(bool is_marked)
{
    size_t frames = 0;
    rw_error error;
    rw_cursor cursor;
    rw_cursor_start(&cursor, climbed->stack);
    while (rw_cursor_next(&cursor, &error)) {
        if (cursor.frame.kind != RW_FRAME_COMPILED || cursor.frame.level > 0)
            continue;
        if (is_marked)
            require(rw_frame_mark(&cursor, 1, &error), &error);
        else if (rw_frame_reasons(&cursor) == 1)
            rw_frame_unmark(&cursor, 1);
        else
            errx(EXIT_FAILURE, "frame %zu was not marked", frames);
        frames++;
    }
    require(cursor.status, &error);
    if (frames != climbed->depth + 1)
        errx(EXIT_FAILURE, "found %zu frames, not %zu", frames, climbed->depth + 1);
}

static void time_marking(void)
{
    for (uint32_t sample = 0; sample < round_count(SAMPLES); sample++) {
        double start = nanoseconds();
        set_marks(true);
        series_add(times, nanoseconds() - start);
        set_marks(false);
    }
}

static void count_roots(void *count, const rw_batch *batch)
{
    *(size_t *)count += batch->count;
}

static void time_scanning(void)
{
    for (int sample = 0; sample < SAMPLES; sample++) {
        size_t roots = 0;
        rw_error error;
        rw_visitor visitor = {.visit = count_roots, .context = &roots};
        double start = nanoseconds();
        require(rw_scan_stack(climbed->stack, &visitor, &error), &error);
        rw_settle_stack(climbed->stack);
        series_add(times, nanoseconds() - start);
        if (roots != climbed->holds.roots)
            errx(EXIT_FAILURE, "found %zu roots, not %zu", roots, climbed->holds.roots);
    }
}

static void climb(const tower *timed, series *taken)
{
    climbed = timed;
    times = taken;
    tower_climb(timed, true);
}

/* Ends the tower and the series. */
static void report_per_frame(const char *case_name, tower *timed, series *taken)
{
    report_figure("deopt", case_name, "rootwalk",
                  figure_per(figure_of(taken, LEAST), (double)(timed->depth + 1)), "ns/frame");
    series_clear(taken);
    tower_destroy(timed);
}

/* With the data or without, it has the same functions, roots and calls. */
static void build(tower *built, uint32_t depth, bool has_deopt_data, const rw_allocator *allocator,
                  void (*at_top)(void))
{
    tower_shape shape = {"varied", 4096, 8, 0, 8, .depth = depth, .has_deopt_data = has_deopt_data};
    tower_build(built, &shape, &objects, allocator, at_top);
}

static void measure_marking(const rw_allocator *allocator)
{
    static const char *const names[] = {"mark-1000", "mark-10000", "mark-100000"};
    for (uint32_t i = 0, depth = 1000; i < sizeof names / sizeof *names; i++, depth *= 10) {
        if (!is_wanted(names[i], NULL))
            continue;
        build(&towers[0], depth, true, allocator, time_marking);
        climb(&towers[0], &samples[0]);
        report_per_frame(names[i], &towers[0], &samples[0]);
    }
}

static void measure_scanning(const rw_allocator *allocator)
{
    static const char *const names[] = {"scan-without-data", "scan-with-data"};
    if (!is_wanted(names[0], NULL) && !is_wanted(names[1], NULL))
        return;
    for (int i = 0; i < 2; i++)
        build(&towers[i], TOWER_DEPTH, i, allocator, time_scanning);
    for (uint32_t round = 0; round < 2 * round_count(ROUNDS); round++)
        climb(&towers[round % 2], &samples[round % 2]);
    for (int i = 0; i < 2; i++)
        report_per_frame(names[i], &towers[i], &samples[i]);
}

static void measure(const rw_allocator *allocator)
{
    measure_marking(allocator);
    measure_scanning(allocator);
}

void bench_deopt(const rw_allocator *allocator)
{
    for (size_t i = 0; i < OBJECTS; i++)
        addresses[i] = (uintptr_t)&addresses[i];
    on_large_stack(measure, allocator);
}
