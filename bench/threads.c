/* The time to stop threads, and what polls and calls to native code cost them. */
#include "bench/bench.h"
#include "tests/machine/code.h"

#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS
#include <err.h>
#include <gc/gc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_THREADS = 256, STOPS = 200, PAUSE_MICROSECONDS = 200, CACHE_LINE = 64 };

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

static double time_stop(bool by_boehm)
{
    rw_error error;
    let_all_run();
    double start = nanoseconds();
    if (by_boehm)
        GC_stop_world_external();
    else
        require(rw_world_stop(runtime, RW_NO_TIMEOUT, &error), &error);
    double taken = nanoseconds() - start;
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
        series_add(&times[i % 2], time_stop(i % 2));
    report_stops("rootwalk", &times[0]);
    report_stops("boehm", &times[1]);
    is_over = true;
    if (measured->behave != keep_polling)
        pthread_barrier_wait(&release);
    for (uint32_t i = 0; i < measured->size; i++)
        pthread_join(mutators[i].id, NULL);
    pthread_barrier_destroy(&release);
}

typedef enum operation { NOTHING, POLL, PLAIN_CALL, EXIT_CALL, NATIVE_CALL, OPERATIONS } operation;

enum { LAPS = 20000, UNROLLED = 8, SAMPLES = 200 };

static void return_at_once(void)
{
}

/* Nothing walks it, so it needs no map. */
static const void *emit_loop(code_buffer *code, operation repeated, const rw_thread *thread)
{
    const rw_register laps = machine.context, request = machine.base_pointer;
    const void *start = code->here;
    emit_open_frame(code, 16);
    emit_constant(code, laps, LAPS);
    emit_constant(code, request, (uintptr_t)&thread->request);
    const uint8_t *loop = code->here;
    for (int i = 0; i < UNROLLED; i++) {
        if (repeated == POLL) {
            emit_poll(code, request);
        } else if (repeated == PLAIN_CALL) {
            emit_constant(code, machine.target, (uintptr_t)return_at_once);
            emit_call_register(code, machine.target);
        } else if (repeated != NOTHING) {
            emit_stub_call(code, repeated == EXIT_CALL ? rw_exit_stub : rw_native_stub,
                           (const void *)return_at_once, 0);
        }
    }
    emit_add(code, laps, laps, -1);
    emit_repeat(code, laps, loop);
    emit_close_frame(code, 16);
    emit_return(code);
    return start;
}

static void measure_operations(void)
{
    rw_error error;
    rw_thread thread;
    require(rw_thread_attach(runtime, &thread, NULL, &error), &error);
    code_buffer code;
    code_open(&code, 1 << 16);
    const void *loops[OPERATIONS];
    series times[OPERATIONS] = {0};
    for (operation each = NOTHING; each < OPERATIONS; each++)
        loops[each] = emit_loop(&code, each, &thread);
    code_seal(&code);
    for (uint32_t i = 0; i < round_count(SAMPLES) * OPERATIONS; i++) {
        double start = nanoseconds();
        rw_enter(thread.stack, loops[i % OPERATIONS], NULL, NULL);
        series_add(&times[i % OPERATIONS], (nanoseconds() - start) / (LAPS * UNROLLED));
    }
    static const char *const names[OPERATIONS][2] = {
        [POLL] = {"poll", "rootwalk"},
        [PLAIN_CALL] = {"call", "plain"},
        [EXIT_CALL] = {"call", "exit-stub"},
        [NATIVE_CALL] = {"call", "native-stub"},
    };
    for (operation each = POLL; each < OPERATIONS; each++) {
        figure extra =
            figure_less(figure_of(&times[each], LEAST), figure_of(&times[NOTHING], LEAST));
        report_figure("threads", names[each][0], names[each][1], extra, "ns");
        series_clear(&times[each]);
    }
    series_clear(&times[NOTHING]);
    code_close(&code);
    require(rw_thread_detach(&thread, &error), &error);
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
    measure_operations();
    GC_INIT();
    GC_allow_register_threads();
    for (measured = crowds; measured < crowds + sizeof crowds / sizeof *crowds; measured++)
        measure_stops();
    rw_runtime_destroy(runtime);
}
