/* The time to stop threads, beside Boehm GC. */
#include "bench/bench.h"

#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS
#include <err.h>
#include <gc/gc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_THREADS = 256, STOPS = 200, CACHE_LINE = 64 };
enum { PAUSE_MICROSECONDS = 200, CHECK_MICROSECONDS = 10000 };

/* Each is attached to both systems. */
typedef struct mutator {
    _Alignas(CACHE_LINE) rw_thread thread;
    atomic_bool has_run;
    pthread_t id;
} mutator;

typedef struct crowd {
    const char *name;
    uint32_t size;
    void (*behave)(mutator *self);
} crowd;

static rw_runtime *runtime;
static const crowd *measured;
static mutator mutators[MAX_THREADS];
static atomic_bool is_over;
static pthread_barrier_t release;

static void keep_polling(mutator *self)
{
    while (!atomic_load_explicit(&is_over, memory_order_relaxed)) {
        atomic_store_explicit(&self->has_run, true, memory_order_relaxed);
        rw_thread_poll(&self->thread);
    }
}

static void *await_release(void *self)
{
    rw_native_enter(&((mutator *)self)->thread);
    ((mutator *)self)->has_run = true;
    pthread_barrier_wait(&release);
    rw_native_leave(&((mutator *)self)->thread);
    return NULL;
}

/* Boehm signals a blocked thread, unless it has been told. */
static void block(mutator *self)
{
    await_release(self);
}

static void tell_boehm_and_block(mutator *self)
{
    GC_do_blocking(await_release, self);
}

static void *run_mutator(void *context)
{
    mutator *self = context;
    rw_error error;
    struct GC_stack_base base;
    if (GC_get_stack_base(&base) != GC_SUCCESS || GC_register_my_thread(&base) != GC_SUCCESS)
        errx(EXIT_FAILURE, "Boehm GC refused a thread");
    require(rw_thread_attach(runtime, &self->thread, NULL, &error), &error);
    measured->behave(self);
    require(rw_thread_detach(&self->thread, &error), &error);
    GC_unregister_my_thread();
    return NULL;
}

/* So that no stop finds a thread that is still held from the one before. */
static void let_all_run(void)
{
    for (uint32_t i = 0; i < measured->size && measured->behave == keep_polling; i++)
        mutators[i].has_run = false;
    usleep(PAUSE_MICROSECONDS);
    for (uint32_t i = 0; i < measured->size; i++)
        while (!mutators[i].has_run)
            usleep(PAUSE_MICROSECONDS);
}

static void check_that_none_runs(void)
{
    for (uint32_t i = 0; i < measured->size; i++)
        mutators[i].has_run = false;
    usleep(CHECK_MICROSECONDS);
    for (uint32_t i = 0; i < measured->size; i++)
        if (mutators[i].has_run)
            errx(EXIT_FAILURE, "%s: a thread ran during a stop", measured->name);
}

static double time_stop(bool by_boehm, bool checks)
{
    rw_error error;
    let_all_run();
    double start = nanoseconds();
    if (by_boehm)
        GC_stop_world_external();
    else
        require(rw_world_stop(runtime, RW_NO_TIMEOUT, &error), &error);
    double taken = nanoseconds() - start;
    if (checks)
        check_that_none_runs();
    if (by_boehm)
        GC_start_world_external();
    else
        rw_world_resume(runtime);
    return taken / 1000;
}

static void report_stops(const char *system, series *times)
{
    report_figure("threads", measured->name, system, figure_of(times, MEDIAN), "us median");
    report_figure("threads", measured->name, system, figure_of(times, P99), "us p99");
    series_clear(times);
}

static void measure_stops(void)
{
    is_over = false;
    pthread_barrier_init(&release, NULL, measured->size + 1);
    for (mutator *at = mutators; at < mutators + measured->size; at++) {
        at->has_run = false;
        if (pthread_create(&at->id, NULL, run_mutator, at) != 0)
            errx(EXIT_FAILURE, "cannot start %u threads", measured->size);
    }
    series times[2] = {0};
    for (uint32_t i = 0; i < 2 * round_count(STOPS); i++)
        series_add(&times[i % 2], time_stop(i % 2, false));
    /* Apart from the timed stops, since a long one changes how the threads are scheduled. */
    for (int i = 0; i < 2 && measured->behave == keep_polling; i++)
        time_stop(i, true);
    report_stops("rootwalk", &times[0]);
    report_stops("boehm", &times[1]);
    is_over = true;
    if (measured->behave != keep_polling)
        pthread_barrier_wait(&release);
    for (uint32_t i = 0; i < measured->size; i++)
        pthread_join(mutators[i].id, NULL);
    pthread_barrier_destroy(&release);
}

void bench_threads(const rw_allocator *allocator)
{
    static const crowd crowds[] = {
        {"running-2", 2, keep_polling},
        {"running-16", 16, keep_polling},
        {"blocked-256", MAX_THREADS, block},
        {"blocked-256-declared", MAX_THREADS, tell_boehm_and_block},
    };
    rw_error error;
    require(rw_runtime_create(&(rw_runtime_options){.allocator = allocator}, &runtime, &error),
            &error);
    if (is_wanted("poll", NULL) || is_wanted("call", NULL))
        bench_crossings(runtime);
    GC_INIT();
    GC_allow_register_threads();
    for (measured = crowds; measured < crowds + sizeof crowds / sizeof *crowds; measured++)
        if (is_wanted(measured->name, NULL))
            measure_stops();
    rw_runtime_destroy(runtime);
}
