/* A program at a limit runs, one past it is refused, and long programs take linear time. */
#include "tests/vm/support/run.h"

#include <string.h>

/* Text, a part that is repeated, text, a second repeated part, and text. In a repeated part, $ is
 * its number from 1, and ` is the number before. Elsewhere $ is the count. */
typedef const char *const shape[5];

static void expand(FILE *source, const char *text, int number)
{
    for (; text && *text; text++) {
        if (*text == '$' || *text == '`')
            (void)fprintf(source, "%d", number - (*text == '`'));
        else
            (void)fputc(*text, source);
    }
}

static void run_shape(const char *options, const shape parts, int count)
{
    FILE *source = write_source();
    for (int part = 0; part < 5; part++)
        for (int number = part % 2 ? 1 : count; number <= count; number++)
            expand(source, parts[part], number);
    run_written(source, options);
}

/* Every shape prints its count. */
static void assert_count(int count)
{
    char expected[16];
    (void)snprintf(expected, sizeof expected, "%d\n", count);
    assert_output(expected);
}

static const struct {
    shape parts;
    int most;
    const char *message;
} limits[] = {
    /* The body of main and the argument of print take two levels. */
    {{"fn main() { print(", "(", "$", ")", "); }"}, 198, "levels of nesting; the limit is 200"},
    {{"fn main() {", "if true {", "print($);", "}", "}"}, 198, "levels of nesting"},
    {{"var x: ", "[", "int", "]", "; fn main() { print($); }"}, 200, "levels of nesting"},
    {{"record R0 { x: int; }", "record R$: R` {}", "fn main() { print(new R$($).x); }"},
     200,
     "levels of inheritance; the limit is 200"},
    {{"fn f(p0: int", ", p$: any", "): any { new [int](1); return p$; } fn main() { print(f(0",
      ", $.0", ")); }"},
     254,
     "parameters; the limit is 255"},
    {{"record R {", "f$: any;", "} fn main() { var r = new R; r.f$ = $.0; print(r.f$); }"},
     1000,
     "fields; the limit is 1000"},
    {{"record R {", "fn m$(): int { return $; }", "} fn main() { print(new R.m$()); }"},
     1000,
     "methods; the limit is 1000"},
    {{"fn main() { var v0 = new [int]($);", "var v$ = v0;", "new [int](1);", "v0 = v$;",
      "print(len(v0)); }"},
     4094,
     "variables and temporaries; the limit is 4096"},
};

START_TEST(limit_is_reached_and_not_passed)
{
    char options[64];
    for (int tier = sized(INTERP, BASELINE); tier <= OPT; tier++) {
        (void)snprintf(options, sizeof options, "--gc-stress=full %s", mixes[tier]);
        run_shape(options, limits[_i].parts, limits[_i].most);
        assert_count(limits[_i].most);
    }
    run_shape("", limits[_i].parts, limits[_i].most + 1);
    assert_error(1, limits[_i].message);
}

/* Each `!` is two instructions. */
START_TEST(overlong_function_is_refused)
{
    char line[256];
    (void)snprintf(line, sizeof line, "b = %0128db;", 0);
    memset(strchr(line, '0'), '!', 128);
    run_shape("", (shape){"fn main() { var b = true;", line, "}"}, 1 << 12);
    assert_error(1, "too many instructions in one function; the limit is 1048576");
}

/* A statement takes over 100 bytes, and a conditional branch on AArch64 reaches 1 MiB. */
START_TEST(branches_cross_over_a_mebibyte_of_code)
{
    enum { STATEMENTS = 12000 };
    static const char start[] = "fn main() { var a = new [int](1); var laps = new [any](102);"
                                "for lap in laps { laps[101] = a; if lap != null {";
    static shape parts = {start, "a[0] = a[0] + 1;", "new [int](1); } } print(a[0]); }"};
    char options[64];
    (void)snprintf(options, sizeof options, "--stats --gc-stress=full %s", mixes[_i]);
    run_shape(options, parts, STATEMENTS);
    assert_count(STATEMENTS);
    ck_assert_uint_gt(statistic("frames_compiled"), 0);
    ck_assert_uint_gt(statistic("objects_moved"), 0);
}

static shape long_programs[] = {
    {"fn f0(): int { return 0; }", "fn f$(): int { return f`() + 1; }",
     "fn main() { print(f$()); }"},
    {"record R0 {}", "record R$ { next: R`; }", "fn main() { print($); }"},
    {"fn main() { print(0", " + 1", "); }"},
    {"fn main() { var t = true; if t", " && t", "{ print($); } }"},
    {"fn main() { var n = $; if n == 0 {}", "else if n == $ { print($); }", "}"},
    {"record R { n: int; } fn main() { var r = new R;", "r = new R(r.n + 1);", "print(r.n); }"},
    {"fn main() { var a = new [int](1); var n = 0;", "for x in a { n = n + 1; }", "print(n); }"},
    {"fn main() { var n = 0;", "n = n + len(\"s\");", "print(n); }"},
};

/* Each repeated part is deoptimised. */
static shape deoptimised_programs[] = {
    {"var g: any; var n: int;", "@opt fn f$() { g = 1 << 62; n = n + 1; }", "fn main() {", "f$();",
     "print(n); }"},
    {"fn main() { var n = 0;", "while n < $ { try { n = n + 1; throw null; } catch e {} }",
     "print(n); }"},
};

/* Ten times the text would take a hundred times as long if anything were quadratic. */
static void assert_linear(const char *options, const shape parts, int few)
{
    run_shape(options, parts, few);
    assert_count(few);
    double short_time = outcome.cpu_seconds;
    run_shape(options, parts, 10 * few);
    assert_count(10 * few);
    ck_assert_double_lt(outcome.cpu_seconds, 30 * short_time + 0.2);
}

START_TEST(time_grows_linearly)
{
    assert_linear("--tier=opt", long_programs[_i], 3000);
}

START_TEST(deoptimisation_takes_no_longer_in_a_longer_program)
{
    int few = _i ? 2000 : 1000;
    assert_linear("--tier=opt --hot=1 --stats", deoptimised_programs[_i], few);
    ck_assert_uint_eq(statistic("deopts"), 10 * (uint64_t)few);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("vm limits");
    TCase *tests = add_case(suite, "limits");
    tcase_add_loop_test(tests, limit_is_reached_and_not_passed, 0, sizeof limits / sizeof *limits);
    tcase_add_test(tests, overlong_function_is_refused);
    tcase_add_loop_test(tests, branches_cross_over_a_mebibyte_of_code, sized(BASELINE, MIXED),
                        TIER_COUNT);
    add_sweep(tests, time_grows_linearly, sizeof long_programs / sizeof(shape), 4, 8);
    tcase_add_loop_test(tests, deoptimisation_takes_no_longer_in_a_longer_program, 0, sized(2, 0));
    return suite;
}
