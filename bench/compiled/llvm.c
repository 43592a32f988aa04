/* The peer that runs a generated program as llc compiled it. With the argument `--registers`, it
 * insists that deep stacks have roots in registers. */
#include "bench/compiled/serve.h"

#include <err.h>
#include <inttypes.h>
#include <rootwalk/llvm.h>
#include <rootwalk/thunk.h>
#include <stdlib.h>
#include <string.h>

/* The program's functions by index. Each takes the place of its floor in the script. */
extern const void *const program_code[];
/* The host's array, which the functions read only on their way up, before any collection. */
const rw_word *program_objects;

static host objects;
static climb current;

/* A young object holds its index only once it has been promoted. A frame whose reference the
 * collector missed then reads something else, which spoils the checksum. */
static void number_young_objects(bool is_promoted)
{
    for (uint32_t i = TOWER_OLD_OBJECTS; i < TOWER_OLD_OBJECTS + current.young; i++)
        *(rw_word *)objects.array[i] = is_promoted ? i : 0;
}

void take_samples(void);
RW_EXIT_THUNK(program_at_top, take_samples, 0);

__attribute__((used)) void take_samples(void)
{
    for (uint32_t i = 0; i < current.samples; i++) {
        host_make_garbage(&objects);
        serve_sample(&current, objects.heap);
    }
    number_young_objects(true);
}

static void check_frames(bool needs_registers)
{
    const rw_scan_stats *met = &current.met;
    if (met->frames_compiled != current.depth + 1)
        errx(EXIT_FAILURE, "a collection met %" PRIu64 " frames, not %u and the top one",
             met->frames_compiled, current.depth);
    if (met->roots_derived != current.interior_pointers)
        errx(EXIT_FAILURE, "a collection met %" PRIu64 " derived pointers, not %zu",
             met->roots_derived, current.interior_pointers);
    if (current.depth < TOWER_DEPTH)
        return;
    if (met->roots_derived == 0)
        errx(EXIT_FAILURE, "the stack has no derived pointers");
    if (needs_registers && met->roots_register == 0)
        errx(EXIT_FAILURE, "the stack has no roots in registers");
}

int main(int argc, char **argv)
{
    bool needs_registers = argc == 2 && strcmp(argv[1], "--registers") == 0;
    if (argc > 1 && !needs_registers)
        errx(EXIT_FAILURE, "the only option is --registers; requests come on standard input");
    rw_error error;
    rw_runtime *runtime;
    rw_stack *stack;
    require(rw_runtime_create(NULL, &runtime, &error), &error);
    require(rw_stack_create(runtime, &stack, &error), &error);
    require(rw_llvm_register_program(runtime, NULL, NULL, &error), &error);
    host_open(&objects, runtime, false);
    /* The array moves to a scope, so that the program has no global roots. */
    rw_scope scope;
    rw_scope_open(stack, &scope, &objects.array, 1, RW_REF);
    rw_globals_remove(runtime, objects.global);

    while (serve_request(&current, objects.heap)) {
        program_objects = host_renew(&objects, current.young).addresses;
        number_young_objects(false);
        rw_result result = rw_enter(stack, program_code[script[0]],
                                    &(rw_signature){(const rw_type[]){RW_INT}, 1}, &(rw_word){0});
        check_frames(needs_registers);
        serve_reply(&current, result.integers[0]);
    }

    require(rw_scope_close(stack, &scope, &error), &error);
    host_close(&objects);
    rw_runtime_destroy(runtime);
    return EXIT_SUCCESS;
}
