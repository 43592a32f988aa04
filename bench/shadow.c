/* What the running program pays for its roots to be found. The same code, a binary tree of calls
 * that each keep four references, runs as maps need it and as a shadow stack does. */
#include "bench/bench.h"
#include "tests/machine/code.h"

#include <err.h>
#include <stddef.h>
#include <stdlib.h>

enum { LEVELS = 14, CALLS = (1 << LEVELS) - 1, ROOTS = 4, ROUNDS = 2000, WORD = sizeof(rw_word) };

typedef struct shadow_frame {
    const struct shadow_frame *older;
    rw_word root_count;
    rw_word roots[ROOTS];
} shadow_frame;

typedef enum scheme { MAPS, MAPS_NO_FP, SHADOW_STACK, SCHEMES } scheme;

/* The code keeps its address in a register, which is a shadow stack's best case. */
static const shadow_frame *newest;
static size_t leaves_checked;

static void emit_link(code_buffer *code)
{
    emit_load(code, machine.count, machine.context, 0);
    emit_store(code, machine.count, machine.sp, offsetof(shadow_frame, older));
    emit_constant(code, machine.count, ROOTS);
    emit_store(code, machine.count, machine.sp, offsetof(shadow_frame, root_count));
    emit_add(code, machine.count, machine.sp, 0);
    emit_store(code, machine.count, machine.context, 0);
}

static void emit_unlink(code_buffer *code)
{
    emit_load(code, machine.count, machine.sp, offsetof(shadow_frame, older));
    emit_store(code, machine.count, machine.context, 0);
}

/* Calls `callee` twice with its own arguments. The library never walks it, so it needs no map. */
static const void *emit_level(code_buffer *code, scheme kept, const void *callee)
{
    enum { SIZE = sizeof(shadow_frame) + 2 * sizeof(rw_word), CACHE_LINE = 64 };
    const int32_t roots = offsetof(shadow_frame, roots);
    code->here += -(uintptr_t)code->here % CACHE_LINE;
    const void *start = code->here;
    emit_open_frame(code, SIZE);
    if (kept == MAPS) {
        emit_store(code, machine.fp, machine.sp, SIZE - 2 * WORD);
        emit_add(code, machine.fp, machine.sp, SIZE - 2 * WORD);
    }
    for (int32_t i = 0; i < ROOTS; i++)
        emit_store(code, machine.arguments[i], machine.sp, roots + i * WORD);
    if (kept == SHADOW_STACK)
        emit_link(code);
    emit_call(code, callee);
    for (int32_t i = 0; i < ROOTS; i++)
        emit_load(code, machine.arguments[i], machine.sp, roots + i * WORD);
    emit_call(code, callee);
    if (kept == SHADOW_STACK)
        emit_unlink(code);
    if (kept == MAPS)
        emit_load(code, machine.fp, machine.sp, SIZE - 2 * WORD);
    emit_close_frame(code, SIZE);
    emit_return(code);
    return start;
}

static const void *emit_tree(code_buffer *code, scheme kept, const void *leaf)
{
    for (int level = 0; level < LEVELS; level++)
        leaf = emit_level(code, kept, leaf);
    return leaf;
}

static void check_shadow_stack(void)
{
    size_t found = 0;
    for (const shadow_frame *frame = newest; frame; frame = frame->older)
        for (size_t i = 0; i < frame->root_count; i++)
            found += frame->roots[i] == i + 1;
    leaves_checked += found == (size_t)LEVELS * ROOTS;
}

static double time_tree(rw_stack *stack, const void *tree)
{
    static const rw_type types[ROOTS] = {RW_REF, RW_REF, RW_REF, RW_REF};
    static const rw_word references[ROOTS] = {1, 2, 3, 4};
    double start = nanoseconds();
    rw_enter(stack, tree, &(rw_signature){types, ROOTS}, references);
    return (nanoseconds() - start) / CALLS;
}

void bench_shadow(const rw_allocator *allocator)
{
    static const char *const names[SCHEMES] = {"rootwalk", "rootwalk-nofp", "shadow-stack"};
    rw_error error;
    rw_runtime *runtime;
    rw_stack *stack;
    require(rw_runtime_create(&(rw_runtime_options){.allocator = allocator}, &runtime, &error),
            &error);
    require(rw_stack_create(runtime, &stack, &error), &error);
    stack->context = (void *)&newest;
    code_buffer code;
    code_open(&code, 1 << 16);
    const void *leaf = code.here, *trees[SCHEMES];
    emit_return(&code);
    for (scheme each = 0; each < SCHEMES; each++)
        trees[each] = emit_tree(&code, each, leaf);
    const void *checking = emit_tree(&code, SHADOW_STACK, (const void *)check_shadow_stack);
    code_seal(&code);

    time_tree(stack, checking);
    if (leaves_checked != CALLS + 1)
        errx(EXIT_FAILURE, "the shadow stack was whole at %zu leaves, not %d", leaves_checked,
             CALLS + 1);
    series times[SCHEMES] = {0};
    for (uint32_t i = 0; i < round_count(ROUNDS) * SCHEMES; i++)
        series_add(&times[i % SCHEMES], time_tree(stack, trees[i % SCHEMES]));
    for (scheme each = 0; each < SCHEMES; each++) {
        report_figure("shadow", "calls", names[each], figure_of(&times[each], LEAST), "ns/call");
        series_clear(&times[each]);
    }
    code_close(&code);
    rw_runtime_destroy(runtime);
}
