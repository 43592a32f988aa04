/* The peer that runs a generated program in rwvm. It is the whole VM, with two calls that the
 * linker diverts: the heap gets no watermarks, and the built-in `arg` serves driver.rw. */
#include "bench/compiled/serve.h"
#include "vm/natives.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>

/* The first argument of `arg`. driver.rw has the same numbers. */
typedef enum command { REQUEST, SCRIPT_SIZE, SCRIPT_ENTRY, YOUNG, SAMPLE, REPLY } command;

/* The driver's `main` and the top function. */
enum { DRIVER_FRAMES = 2 };

static rw_heap *vm_heap;
static climb current;

static void check_frames(void)
{
    uint64_t interpreted = current.met.frames_interpreted, compiled = current.met.frames_compiled;
    if (interpreted + compiled != current.depth + DRIVER_FRAMES)
        errx(EXIT_FAILURE, "a collection met %" PRIu64 " frames, not %u and the driver's",
             interpreted + compiled, current.depth);
    /* Only `opt` keeps roots in registers. */
    if (current.depth == TOWER_DEPTH &&
        (interpreted <= DRIVER_FRAMES || compiled == 0 || current.met.roots_register == 0))
        errx(EXIT_FAILURE, "the stack does not mix the tiers; generate more functions");
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
__typeof__(rw_heap_create) __real_rw_heap_create, __wrap_rw_heap_create;
native __wrap_native_arg;

rw_status __wrap_rw_heap_create(rw_runtime *runtime, const rw_heap_options *options, rw_heap **heap,
                                rw_error *error)
{
    rw_heap_options changed = *options;
    changed.uses_watermarks = false;
    require(__real_rw_heap_create(runtime, &changed, &vm_heap, error), error);
    *heap = vm_heap;
    return RW_OK;
}

rw_word __wrap_native_arg(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    (void)task;
    (void)at;
    switch ((command)a) {
    case REQUEST:
        return serve_request(&current, vm_heap);
    case SCRIPT_SIZE:
        return current.floors * FLOOR_SIZE + 1;
    case SCRIPT_ENTRY:
        return script[b];
    case YOUNG:
        return current.young;
    case SAMPLE:
        serve_sample(&current, vm_heap);
        return current.samples - current.times.count;
    case REPLY:
        check_frames();
        serve_reply(&current, b);
        return 0;
    }
    errx(EXIT_FAILURE, "the driver has no command %" PRIu64, a);
}
/* NOLINTEND(bugprone-reserved-identifier) */
