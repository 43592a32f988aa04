/* rwvm --profile and --perf-map, as a user would run them. */
#include "tests/vm/support/run.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char path[] = "/tmp/rootwalk-profile-XXXXXX";

static void make_file(void)
{
    ck_assert_int_eq(close(mkstemp(path)), 0);
}

static void remove_file(void)
{
    ck_assert_int_eq(unlink(path), 0);
}

/* The samples in the lines that have this in them. */
static uint64_t count_samples(const char *part)
{
    char *text = read_file(path);
    uint64_t total = 0;
    for (const char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
        char *end = NULL;
        uint64_t count = strtoull(strrchr(line, ' '), &end, 10);
        ck_assert_msg(count && !*end, "%s", line);
        total += strstr(line, part) ? count : 0;
    }
    free(text);
    return total;
}

static const char *with_profile(const char *options)
{
    static char text[256];
    (void)snprintf(text, sizeof text, "--profile=%s %s", path, options);
    return text;
}

START_TEST(time_goes_to_the_function_that_takes_it)
{
    run_source(with_profile(mixes[_i]), "fn spin(depth: int) {\n"
                                        "    if depth > 0 { spin(depth - 1); return; }\n"
                                        "    var end = clock() + 0.2;\n"
                                        "    while clock() < end { for i in 0..1000 {} }\n"
                                        "}\n"
                                        "fn main() { resume(new fiber spin(1)); print(1); }\n");
    assert_output("1\n");
    ck_assert_uint_gt(2 * count_samples("main;spin;spin"), count_samples(""));
}
END_TEST

START_TEST(sleep_is_not_cut_short)
{
    run_source(with_profile(""),
               "fn main() { var start = clock(); sleep(0.05); print(clock() - start >= 0.05); }");
    assert_output("true\n");
    ck_assert_uint_gt(count_samples("main"), 0);
}
END_TEST

START_TEST(ten_thousand_samples_a_second_leave_stressed_threads_right)
{
    static const char *const programs[] = {"threads", "fibers", "locks", "exceptions", "hot-swap"};
    enum { PROGRAMS = sizeof programs / sizeof *programs };
    const char *name = programs[_i / 2 % PROGRAMS];
    guard_signal_handler();
    run_vm("%s --gc-stress%s --seed=%d %s --stats vm/programs/%s.rw",
           with_profile("--profile-rate=10000"), _i % 2 ? "=full" : "", _i,
           _i / 2 / PROGRAMS % 2 ? "--deopt-stress" : "", name);
    char expected_path[64];
    (void)snprintf(expected_path, sizeof expected_path, "vm/programs/%s.out", name);
    char *expected = read_file(expected_path);
    assert_output(expected);
    free(expected);
    ck_assert_uint_gt(statistic("objects_moved"), 0);
    ck_assert_uint_gt(count_samples("main"), 0);
}
END_TEST

START_TEST(file_that_cannot_be_written_is_an_error)
{
    run_vm("--profile=/nonexistent/profile vm/programs/any.rw");
    assert_error(1, "cannot write /nonexistent/profile");
    run_source("--profile=/dev/full", "fn main() { sleep(0.05); }");
    assert_error(1, "cannot write the profile");
}
END_TEST

/* Deep, so that each sample is slow. */
START_TEST(program_advances_at_the_highest_rate)
{
    run_source(with_profile("--profile-rate=20000"),
               "fn f(n: int) { if n > 0 { f(n - 1); return; } var end = clock() + 0.02;"
               "               while clock() < end {} } fn main() { f(300); print(1); }");
    assert_output("1\n");
    ck_assert_uint_gt(count_samples("f;f"), 0);
    run_vm("--profile-rate=%d vm/programs/any.rw", _i ? 20001 : 0);
    assert_error(2, "--profile-rate takes a whole number from 1 to 20000");
}
END_TEST

static void fill_file(const char *text)
{
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

START_TEST(program_that_fails_still_replaces_the_profile)
{
    fill_file("stale 1\n");
    run_source(with_profile(""), "fn main() { sleep(0.05); throw 1; }");
    assert_error(1, "error: ");
    ck_assert_uint_gt(count_samples("main"), 0);
    ck_assert_uint_eq(count_samples("stale"), 0);
}
END_TEST

START_TEST(program_is_not_overwritten_by_its_profile)
{
    fill_file("fn main() {}");
    run_vm("--profile=%s /.%s", path, path);
    assert_error(1, "--profile would overwrite the program");
    char *text = read_file(path);
    ck_assert_str_eq(text, "fn main() {}");
    free(text);
}
END_TEST

START_TEST(perf_map_names_the_compiled_functions)
{
    run_vm("--stack-limit=8M --perf-map vm/programs/mixed-stack.rw");
    ck_assert_int_eq(outcome.status, 0);
    char map_path[64];
    (void)snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", outcome.id);
    char *text = read_file(map_path);
    ck_assert_int_eq(unlink(map_path), 0);
    ck_assert(strstr(text, " checkout\n") && strstr(text, " add_up\n") && !strstr(text, " main\n"));
    free(text);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rwvm --profile");
    TCase *tests = add_case(suite, "timers");
    tcase_add_checked_fixture(tests, make_file, remove_file);
    tcase_add_loop_test(tests, time_goes_to_the_function_that_takes_it, INTERP, MIXED);
    tcase_add_test(tests, sleep_is_not_cut_short);
    add_property(tests, ten_thousand_samples_a_second_leave_stressed_threads_right, sized(20, 2));
    tcase_add_test(tests, file_that_cannot_be_written_is_an_error);
    tcase_add_loop_test(tests, program_advances_at_the_highest_rate, 0, 2);
    tcase_add_test(tests, program_that_fails_still_replaces_the_profile);
    tcase_add_test(tests, program_is_not_overwritten_by_its_profile);
    tcase_add_test(tests, perf_map_names_the_compiled_functions);
    return suite;
}
