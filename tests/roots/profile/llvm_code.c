/* Code from LLVM, whose rules come from its unwind rows, sampled before each instruction. */
#include "examples/llvm/runtime.h"
#include "tests/roots/profile/support/shadow.h"

#include <dlfcn.h>

static const char *const cases[] = {
    "shrink_wrapping",  "signed_return_address", "dynamic_alloca", "mixed_frame_pointers",
    "realigned_frames", "stack_arguments",       "tail_calls",     "unmanaged_frame_between",
};

static void step_through(const char *name, const char *suffix)
{
    char path[256];
    (void)snprintf(path, sizeof path, BUILD_DIR "/llvm-cases/%s.%s", name, suffix);
    void *library = dlopen(path, RTLD_NOW);
    ck_assert_msg(library, "%s", dlerror());
    const void *run = dlsym(library, "run");
    rt_start();
    assert_ok(rw_llvm_register_object(rt.runtime, run, &rt_options, NULL, &error));
    start_stepping(&(step_options){.runtime = rt.runtime, .stack = rt.stack});
    rw_enter(rt.stack, run, NULL, NULL);
    pause_stepping();
    assert_samples_were_true();
}

START_TEST(every_instruction_gives_the_true_frames)
{
    step_through(cases[_i], "uwtable.so");
    ck_assert_uint_eq(tally.partial_in_compiled, 0);
    ck_assert_uint_lt(100 * tally.partial, tally.steps);
}
END_TEST

START_TEST(rows_that_leave_out_epilogues_give_no_wrong_sample)
{
    step_through(cases[0], "so");
}
END_TEST

Suite *test_suite(void)
{
    enum { CASES = sizeof cases / sizeof *cases };
    Suite *suite = suite_create("sampling LLVM's code");
    TCase *tests = add_case(suite, "cases");
    tcase_add_loop_test(tests, every_instruction_gives_the_true_frames, 0, sized(CASES, 2));
    tcase_add_test(tests, rows_that_leave_out_epilogues_give_no_wrong_sample);
    return suite;
}
