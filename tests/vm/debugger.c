/* Dialogues with rwvm --debug. The first `detach` lets frames be compiled without traps. */
#include "tests/vm/support/run.h"

#include <string.h>
#include <unistd.h>

static const char program[] =
    /*  1 */ "record Point { x: int; }\n"
             /*  2 */ "fn leaf(p: Point, unused: int, scale: float): int {\n"
             /*  3 */ "    if p.x == 2 { breakpoint; }\n"
             /*  4 */ "    var y = (p.x as float * scale) as int;\n"
             /*  5 */ "    return y;\n"
             /*  6 */ "}\n"
             /*  7 */ "fn middle(n: int, gate: Point): int {\n"
             /*  8 */ "    lock gate { var got = leaf(new Point(n), 9, 1.5);\n"
             /*  9 */ "        return got + n; }\n"
             /* 10 */ "}\n"
             /* 11 */ "fn count() { for i in 0..2 {\n"
             /* 12 */ "    yield(i); } }\n"
             /* 13 */ "fn pass(gate: Point) { lock gate { print(\"free\"); } }\n"
             /* 14 */ "fn main() {\n"
             /* 15 */ "    var name = \"sum \"; var sum = 0; var gate = new Point;\n"
             /* 16 */ "    var counter = new fiber count(); resume(counter);\n"
             /* 17 */ "    for n in 0..5 { sum = sum + middle(n, gate); }\n"
             /* 18 */ "    print(name, sum, \" \", resume(counter));\n"
             /* 19 */ "    join(new thread pass(gate));\n"
             /* 20 */ "}\n";

#define START "stopped in main, line 15\n"
#define ATTACHED START "stopped in leaf, line 3\n"
#define UNDISTURBED "sum 24 1\nfree\n"

static void debug(const char *mix, const char *options, const char *commands)
{
    FILE *input = write_source();
    ck_assert_int_ge(fputs(commands, input), 0);
    rewind(input);
    ck_assert_int_eq(dup2(fileno(input), STDIN_FILENO), STDIN_FILENO);
    ck_assert_int_eq(fclose(input), 0);
    char all[128];
    (void)snprintf(all, sizeof all, "--debug --stats %s %s", mix, options);
    run_source(all, program);
}

START_TEST(dialogue_is_the_same_in_every_tier)
{
    static const char *const stresses[] = {"", "--gc-stress=full", "--gc-stress --deopt-stress"};
    debug(mixes[_i % MIX_COUNT], stresses[_i / MIX_COUNT],
          "detach\n"
          "backtrace\nprint p\nprint unused\nprint scale\nprint n 1\nprint name 2\nprint sum 2\n"
          "set scale 10\nset sum 1000 2\nprint sum 2\nset unused 1\nstep\nstep\nprint y\nprint p\n"
          "break 9\nbreak 12\ncontinue\nprint got\ncontinue\npop 300\nprint sum\ncontinue\n"
          "continue\nbacktrace\nprint i\ndetach\n");
    assert_output(ATTACHED "#0 leaf, line 3\n#1 middle, line 8\n#2 main, line 17\n"
                           "p = Point\nunused is dead\nscale = 1.5\nn = 2\nname = sum \nsum = 2\n"
                           "sum = 1000\nunused is dead\n"
                           "stopped in leaf, line 4\nstopped in leaf, line 5\ny = 20\np is dead\n"
                           "stopped in middle, line 9\ngot = 20\nstopped in middle, line 9\n"
                           "stopped in main, line 17\nsum = 1322\nstopped in middle, line 9\n"
                           "stopped in count, line 12\n#0 count, line 12\ni = 1\n"
                           "sum 1332 1\nfree\n");
}

/* In `opt`, leaf is inlined and its record is in the frame. */
START_TEST(frame_that_the_debugger_attaches_in_can_be_popped_or_lose_a_record)
{
    debug(mixes[_i], "--gc-stress=full", "detach\npop 100\nprint got\n");
    assert_output(ATTACHED "stopped in middle, line 9\ngot = 100\nsum 121 1\nfree\n");
    debug(mixes[_i], "--gc-stress=full", "detach\nset p null\nprint p\n");
    ck_assert_str_eq(outcome.out, ATTACHED "p = null\n");
    assert_error(1, ":4:15: error: null reference");
}

/* The frames are main, middle, leaf and the parked fiber's count. With --tier=opt, leaf is inlined,
 * and main is `baseline` because it began under the debugger. */
START_TEST(baseline_frames_move_to_new_code_and_opt_frames_are_deoptimised)
{
    debug("--tier=baseline", "--gc-stress=full", "detach\nstep\ndetach\n");
    assert_output(ATTACHED "stopped in leaf, line 4\n" UNDISTURBED);
    ck_assert_uint_eq(statistic("deopts"), 0);
    ck_assert_uint_eq(statistic("frames_interp"), 0);
    ck_assert_uint_ge(statistic("bodies_unloaded"), 8);
    debug("--tier=opt", "--gc-stress=full", "detach\nstep\ndetach\n");
    assert_output(ATTACHED "stopped in leaf, line 4\n" UNDISTURBED);
    ck_assert_uint_eq(statistic("deopts"), 2);
}

/* If a frame had moved to code with traps, or been marked, the counts would show it. */
START_TEST(failed_compilation_changes_nothing)
{
    debug(mixes[_i], "", "detach\ndetach\n");
    uint64_t compilations = statistic("compilations"), refusals = 0;
    for (uint64_t failing = 1; failing <= compilations; failing++) {
        char options[64];
        (void)snprintf(options, sizeof options, "--gc-stress=full --fail-compile=%d", (int)failing);
        debug(mixes[_i], options, "detach\ndetach\ndetach\n");
        ck_assert_int_eq(outcome.status, 0);
        ck_assert_str_eq(outcome.out + strlen(outcome.out) - strlen(UNDISTURBED), UNDISTURBED);
        if (strstr(outcome.out, START "cannot attach: ")) {
            refusals++;
            ck_assert_uint_eq(statistic("deopts"), 0);
            ck_assert_uint_eq(statistic("compilations"), failing + 1);
        }
    }
    ck_assert_uint_eq(refusals, _i == BASELINE ? 4 : 1);
}

START_TEST(failed_detach_leaves_the_traps)
{
    debug("--tier=baseline", "--fail-compile=2", "detach\nbreak 18\ncontinue\ncontinue\n");
    assert_output(START "cannot detach: main could not be compiled\n"
                        "stopped in leaf, line 3\nstopped in main, line 18\n" UNDISTURBED);
}

START_TEST(bad_commands_are_explained)
{
    debug("--tier=opt", "",
          "pop 1\r\ndetach\r\n\r\n  \t\nrun\nprint\nstep 1 2 3 4 5 6\nprint q\nprint p 3\nprint p "
          "-1\n"
          "print p x\nset scale big\nset p 1\nset n 99999999999999999999 1\nbreak 6\npop no\n"
          "print scale");
    assert_output(START "main has no result\nstopped in leaf, line 3\n"
                        "there is no command 'run'; there are: break step continue backtrace print "
                        "set pop detach\n"
                        "usage: print NAME [FRAME]\nusage: step\nleaf has no variable 'q' here\n"
                        "there is no frame 3\nthere is no frame -1\nexpected an int, found 'x'\n"
                        "expected a float, found 'big'\nexpected null, found '1'\n"
                        "expected an int, found '99999999999999999999'\n"
                        "no statement begins on line 6\nexpected an int, found 'no'\n"
                        "scale = 1.5\n" UNDISTURBED);
}

START_TEST(control_bytes_in_a_command_are_escaped)
{
    debug("--tier=interp", "", "detach\nprint \033c\nbreak \a\n");
    assert_output(ATTACHED "leaf has no variable '\\x1bc' here\n"
                           "expected an int, found '\\x07'\n" UNDISTURBED);
}

START_TEST(end_of_input_detaches_for_good)
{
    debug(mixes[_i], "", "break 5\n");
    assert_output(START UNDISTURBED);
}

START_TEST(breakpoint_does_nothing_without_the_option)
{
    run_source("", program);
    assert_output(UNDISTURBED);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("vm debugger");
    TCase *tests = add_case(suite, "debugger");
    add_sweep(tests, dialogue_is_the_same_in_every_tier, 3 * MIX_COUNT, BASELINE, MIX_COUNT + 1);
    add_mixes(tests, frame_that_the_debugger_attaches_in_can_be_popped_or_lose_a_record,
              TIER_COUNT);
    tcase_add_test(tests, baseline_frames_move_to_new_code_and_opt_frames_are_deoptimised);
    tcase_add_loop_test(tests, failed_compilation_changes_nothing, sized(BASELINE, OPT), OPT + 1);
    tcase_add_test(tests, failed_detach_leaves_the_traps);
    tcase_add_test(tests, bad_commands_are_explained);
    tcase_add_test(tests, control_bytes_in_a_command_are_escaped);
    add_mixes(tests, end_of_input_detaches_for_good, TIER_COUNT);
    tcase_add_test(tests, breakpoint_does_nothing_without_the_option);
    return suite;
}
