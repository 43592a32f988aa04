/* The VM, linked in whole, and sampled before each instruction that it runs. */
#include "vm/vm.h"

#include "tests/roots/profile/support/shadow.h"

#include <stdio.h>

/* Emulation makes each step slow, and sanitizers make many more. */
#ifdef __SANITIZE_ADDRESS__
#define IS_SLOW true
#else
#define IS_SLOW (*EMULATOR != '\0')
#endif

static struct task *main_task;
static size_t stepped_compilations;
static struct {
    uint64_t deopts, osr_entries, objects_moved;
    size_t remembered, resumed, thrown;
} seen;

static const struct task *running_task(void)
{
    return rw_running_stack && rw_fiber_resumer(rw_running_stack) ? rw_running_stack->context
                                                                  : main_task;
}

/* The interpreter's frames lie end to end, so its stack pointer shows them come and go. */
static void watch(shadow_stack *stack, uintptr_t pc)
{
    const struct task *task = running_task();
    seen.remembered += pc == (uintptr_t)rw_remember;
    seen.resumed += pc == (uintptr_t)rw_fiber_resume;
    seen.thrown += pc == (uintptr_t)rw_frame_drop || pc == (uintptr_t)rw_frame_return;
    if (pc == (uintptr_t)deoptimize || pc == (uintptr_t)interpret || task->rebuilt)
        stack->is_rebuilding = pc == (uintptr_t)deoptimize;
    for (size_t i = stack->count; pc == (uintptr_t)deoptimize && i-- > 0;) {
        if (stack->calls[i].caller == DYING) {
            stack->calls[i].caller = DEAD;
            break;
        }
    }
    /* A task lies just above its machine stack. This one does not in the middle of a switch. */
    if ((uintptr_t)task - stack->sp > 1 << 20)
        return;
    const void *top = task->frames_top;
    while (stack->interpreted && stack->frames[stack->interpreted] > top)
        stack->interpreted--;
    if (stack->frames[0] && stack->frames[stack->interpreted] < top)
        stack->interpreted++;
    stack->frames[stack->interpreted] = top;
}

static const char *name_of(const void *frame)
{
    const struct function *function = ((const struct frame *)frame)->function;
    return function ? function->name : "";
}

/* A frame is made some instructions before it runs; or longer, if a deoptimisation makes it. */
static bool may_lag(shadow_stack *stack, size_t missing)
{
    enum { MOST_STEPS = 400 };
    bool is_waiting = stack->is_rebuilding || running_task()->rebuilt;
    stack->lag = missing && !is_waiting ? stack->lag + 1 : 0;
    return stack->lag < MOST_STEPS;
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(run_main) __real_run_main, __wrap_run_main;
__typeof__(jit_compile) __real_jit_compile, __wrap_jit_compile;

void __wrap_run_main(struct task *task)
{
    struct vm *vm = task->vm;
    main_task = task;
    start_stepping(&(step_options){vm->runtime, task->stack, watch, name_of, may_lag});
    __real_run_main(task);
    pause_stepping();
    seen.deopts = vm->deopts;
    seen.osr_entries = vm->osr_entries;
    seen.objects_moved = rw_heap_stats_of(vm->heap).objects_moved;
}

/* Compiling is plain C, and takes most of the steps. */
struct body *__wrap_jit_compile(struct vm *vm, struct function *function, enum tier tier,
                                bool has_traps)
{
    bool is_paused = vm->compilations >= stepped_compilations && pause_stepping();
    struct body *body = __real_jit_compile(vm, function, tier, has_traps);
    if (is_paused)
        resume_stepping();
    return body;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void step_through(struct options options, const char *rounds)
{
    options.tier = TIER_MIXED;
    options.hot = 4;
    options.heap_limit = 64 << 20;
    options.stack_limit = 1 << 20;
    options.arguments = (char *[]){(char *)rounds};
    options.argument_count = 1;
    struct program program;
    program_compile(&program, "tests/roots/profile/mixed.rw", false);
    run_program(&program, &options);
    program_free(&program);

    printf("%zu of %zu samples are partial: %zu of %zu in compiled code, %zu of %zu in the stubs "
           "and C that it calls\n",
           tally.partial, tally.steps, tally.partial_in_compiled, tally.in_compiled,
           tally.partial_in_stubs, tally.in_stubs);
    assert_samples_were_true();
    ck_assert_uint_eq(tally.partial_in_compiled, 0);
    ck_assert_uint_lt(100 * tally.partial, tally.steps);
    ck_assert_uint_lt(100 * tally.partial_in_stubs, tally.in_stubs + tally.in_compiled);
    ck_assert(tally.stacks > 1 && seen.resumed && seen.thrown && seen.deopts && tally.patched);
    ck_assert(tally.kinds[RW_FRAME_INTERPRETER] && tally.kinds[RW_FRAME_RESOLVE] &&
              tally.kinds[RW_FRAME_EXIT] && tally.kinds[RW_FRAME_DEOPT]);
}

START_TEST(every_instruction_under_stress_gives_the_true_frames)
{
    stepped_collections = IS_SLOW ? 1 : 12;
    stepped_compilations = !IS_SLOW;
    step_through((struct options){.stress = RW_STRESS_MIXED}, IS_SLOW ? "1" : "3");
    ck_assert(seen.objects_moved && seen.osr_entries && seen.remembered);
    ck_assert(tally.kinds[RW_FRAME_POLL] && tally.inlined);
}
END_TEST

START_TEST(every_instruction_among_patched_returns_gives_the_true_frames)
{
    step_through((struct options){.deopt_stress = true, .seed = (uint64_t)_i}, "1");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sampling every instruction");
    TCase *tests = add_case(suite, "vm");
    tcase_add_test(tests, every_instruction_under_stress_gives_the_true_frames);
    if (!IS_SLOW)
        add_property(tests, every_instruction_among_patched_returns_gives_the_true_frames, 2);
    return suite;
}
