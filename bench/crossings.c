/* What a poll that is not taken, and each kind of call to C, costs compiled code. */
#include "bench/bench.h"
#include "tests/machine/code.h"

#include <err.h>
#include <stdlib.h>

typedef enum operation { NOTHING, POLL, PLAIN_CALL, EXIT_CALL, NATIVE_CALL, OPERATIONS } operation;

enum { LAPS = 20000, UNROLLED = 8, SAMPLES = 200 };

static const char *const names[OPERATIONS][2] = {
    [POLL] = {"poll", "rootwalk"},
    [PLAIN_CALL] = {"call", "plain"},
    [EXIT_CALL] = {"call", "exit-stub"},
    [NATIVE_CALL] = {"call", "native-stub"},
};

static uint32_t counted;

static void return_at_once(void)
{
}

static void count_call(void)
{
    counted++;
}

static void count_poll(rw_stack *stack, rw_exit_record *record)
{
    (void)stack, (void)record;
    counted++;
}

/* Nothing walks it, so it needs no map. */
static const void *emit_loop(code_buffer *code, operation repeated, const rw_thread *thread,
                             void (*callee)(void))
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
            emit_constant(code, machine.target, (uintptr_t)callee);
            emit_call_register(code, machine.target);
        } else if (repeated != NOTHING) {
            emit_stub_call(code, repeated == EXIT_CALL ? rw_exit_stub : rw_native_stub,
                           (const void *)callee, 0);
        }
    }
    emit_add(code, laps, laps, -1);
    emit_repeat(code, laps, loop);
    emit_close_frame(code, 16);
    emit_return(code);
    return start;
}

static void emit_loops(code_buffer *code, const void *loops[OPERATIONS], const rw_thread *thread,
                       void (*callee)(void))
{
    code_open(code, 1 << 16);
    for (operation each = NOTHING; each < OPERATIONS; each++)
        loops[each] = emit_loop(code, each, thread, callee);
    code_seal(code);
}

/* The same loops, but with a callee that counts, and every poll taken. */
static void check_loops(rw_thread *thread)
{
    code_buffer code;
    const void *loops[OPERATIONS];
    emit_loops(&code, loops, thread, count_call);
    thread->stack->poll = count_poll;
    thread->request = RW_STOP_REQUESTED << 1;
    for (operation each = POLL; each < OPERATIONS; each++) {
        counted = 0;
        rw_enter(thread->stack, loops[each], NULL, NULL);
        if (counted != LAPS * UNROLLED)
            errx(EXIT_FAILURE, "%s/%s ran %u times, not %d", names[each][0], names[each][1],
                 counted, LAPS * UNROLLED);
    }
    thread->request = 0;
    code_close(&code);
}

void bench_crossings(rw_runtime *runtime)
{
    rw_error error;
    rw_thread thread;
    require(rw_thread_attach(runtime, &thread, NULL, &error), &error);
    code_buffer code;
    const void *loops[OPERATIONS];
    emit_loops(&code, loops, &thread, return_at_once);
    series times[OPERATIONS] = {0};
    for (uint32_t i = 0; i < round_count(SAMPLES) * OPERATIONS; i++) {
        double start = nanoseconds();
        rw_enter(thread.stack, loops[i % OPERATIONS], NULL, NULL);
        series_add(&times[i % OPERATIONS], (nanoseconds() - start) / (LAPS * UNROLLED));
    }
    check_loops(&thread);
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
