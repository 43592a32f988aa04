/* What goes wrong at run time is a clean error, and the same one in every tier. */
#include "tests/vm/support/run.h"

/* Each statement is put on line 2 of a function that has these in scope. */
static const char prelude[] =
    "record A { next: A; fn f() {} } record B: A {} var none: A; var no_array: [int]; "
    "var no_text: string; var no_thread: thread; var no_fiber: fiber; "
    "fn order(a: A, x: int, y: int): int { return 0; } "
    "fn start() { print(\"before\"); test(new [int](3), new A, 0); } "
    "fn test(three: [int], a: A, zero: int) {";

static const struct {
    const char *statement, *message;
} failures[] = {
    {"print(none.next);", ":2:11: error: null reference"},
    {"a.next.next = a;", ":2:7: error: null reference"},
    {"none.f();", ":2:5: error: null reference"},
    {"for i in 0..2 { a.f(); a = a.next; }", ":2:18: error: null reference"},
    {"print(no_array[0]);", ":2:15: error: null reference"},
    {"no_array[0] = 1;", ":2:9: error: null reference"},
    {"print(len(no_array));", ":2:7: error: null reference"},
    {"for x in no_array {}", ":2:10: error: null reference"},
    {"print(\"a\" + no_text);", ":2:11: error: null reference"},
    {"lock none {}", ":2:6: error: null reference"},
    {"join(no_thread);", ":2:1: error: null reference"},
    {"resume(no_fiber);", ":2:1: error: null reference"},
    {"sort(no_array, order, a);", ":2:1: error: null reference"},
    {"sleep(-1.0);", ":2:1: error: the time to sleep is outside 0 to 2147483647 seconds"},
    {"print(three[3]);", ":2:12: error: index 3 is outside an array of length 3"},
    {"three[-1] = 0;", ":2:6: error: index -1 is outside an array of length 3"},
    {"print(three[1 << 32]);", ":2:12: error: index 4294967296 is outside an array of length 3"},
    {"new [int](-1);", ":2:1: error: length -1 is outside 0 to 4294967295"},
    {"new [int](1 << 32);", ":2:1: error: length 4294967296 is outside 0 to 4294967295"},
    {"new [A](1 << 61);", ":2:1: error: length 2305843009213693952 is outside 0 to"},
    {"new [int]((1 << 32) - 1);", ":2:1: error: cannot allocate [int]: "},
    {"while true { a = new A(a); }", ":2:18: error: cannot allocate A: "},
    {"var s = \"x\"; while true { s = s + s; }", ":2:33: error: cannot allocate string: "},
    {"print(1 / zero);", ":2:9: error: division by zero"},
    {"print(1 % zero);", ":2:9: error: division by zero"},
    {"print(a as B);", ":2:9: error: cannot cast A to B"},
    {"print(1 as any as A);", ":2:16: error: cannot cast int to A"},
    {"print(a as any as int);", ":2:16: error: cannot cast A to int"},
    {"print(1.5 as any as int);", ":2:18: error: cannot cast float to int"},
    {"print(null as any as bool);", ":2:19: error: cannot cast null to bool"},
    {"print(three as any as [A]);", ":2:20: error: cannot cast [int] to [A]"},
    {"print(1e19 as int);", ":2:12: error: this float does not fit in an int"},
    {"print((0.0 / 0.0) as int);", ":2:19: error: this float does not fit in an int"},
};

START_TEST(failure_is_the_same_in_every_tier_and_on_every_stack)
{
    static const char *const starts[] = {"start()", "new thread start()",
                                         "resume(new fiber start())"};
    char options[64];
    for (int run = sized(0, BASELINE + _i % 2); run < 3 * TIER_COUNT; run += sized(1, 7)) {
        int tier = run % TIER_COUNT;
        FILE *source = write_source();
        (void)fprintf(source, "%s\n%s\n} fn main() { %s; }", prelude, failures[_i].statement,
                      starts[run / TIER_COUNT]);
        (void)snprintf(options, sizeof options, "--heap-limit=1M %s", mixes[tier]);
        run_written(source, options);
        assert_error(1, failures[_i].message);
        ck_assert_str_eq(outcome.out, "before\n");
    }
}

/* Each list takes 600 KiB, so the first must be dead while its variable is still in scope. */
START_TEST(dead_variable_does_not_fill_the_heap)
{
    char options[64];
    (void)snprintf(options, sizeof options, "--heap-limit=1M %s", mixes[_i]);
    run_source(options, "record A { next: A; }"
                        "fn list(): A { var a = new A; for i in 0..38400 { a = new A(a); } "
                        "               return a; }"
                        "fn main() { var a = list(); a = list(); print(a); }");
    assert_output("A\n");
}

START_TEST(endless_recursion_overflows_the_stack)
{
    static const char *const sizes[] = {"--stack-limit=8M", "--stack-limit=64K --gc-stress"};
    char options[64];
    for (size_t i = 0; i < 2; i++) {
        (void)snprintf(options, sizeof options, "%s %s", sizes[i], mixes[_i]);
        run_source(options, "fn main() { down(new [int](1)); }\n"
                            "fn down(a: [int]): int { return down(a) + a[0]; }");
        assert_error(1, ":2:4: error: stack overflow in down");
    }
}

static const char *const levels[] = {"interp", "baseline", "opt"};

/* `pair` picks the tiers of two functions that call each other. */
static void run_ping_pong(int pair, const char *options, const char *depth)
{
    FILE *source = write_source();
    (void)fprintf(source,
                  "record Mark { n: int; } var escaped: Mark;\n"
                  "@%s fn ping(n: int): int {\n"
                  "    if n == 0 { return 0; } var mark = new Mark(n); escaped = mark;\n"
                  "    return pong(n - 1) + mark.n; }\n"
                  "@%s fn pong(n: int): int { var mark = new Mark(n); escaped = mark;\n"
                  "    return ping(n - 1) + mark.n; }\n"
                  "fn main() { print(ping(%s)); }",
                  levels[pair / 3], levels[pair % 3], depth);
    run_written(source, options);
}

START_TEST(endless_recursion_across_tiers_overflows_the_stack)
{
    run_ping_pong(_i, "--stack-limit=8M", "-2");
    assert_error(1, ": error: stack overflow in p");
}

START_TEST(recursion_goes_a_million_deep)
{
    run_ping_pong(_i, "--stats --stack-limit=1G", "1000000");
    assert_output("500000500000\n");
    ck_assert_uint_gt(statistic("frames_interp") + statistic("frames_compiled"), 500000);
}

static void run_callbacks(int mix, const char *options, int depth, const char *start)
{
    char all[64];
    (void)snprintf(all, sizeof all, "%s %s", mixes[mix], options);
    FILE *source = write_source();
    (void)fprintf(
        source,
        "record Level { depth: int; } fn main() { %s; }\n"
        "fn deeper(level: Level, a: int, b: int): int { var depth = level.depth;"
        "    level.depth = 0; if depth != 0 { descend(depth - 1); } return b - a; }"
        "fn descend(depth: int) { var pair = new [int](2); pair[1] = depth + 1;"
        "    new [int](1000); sort(pair, deeper, new Level(depth)); sum = sum + pair[0]; }"
        "var sum: int; fn start() { descend(%d); print(sum); }",
        start, depth);
    run_written(source, all);
}

START_TEST(native_code_calls_back_ten_thousand_deep)
{
    run_callbacks(_i, "--stats --stack-limit=64M", 9999, "start()");
    assert_output("50005000\n");
    ck_assert_uint_gt(statistic("roots_pinned"), 5000);
}

START_TEST(endless_callbacks_overflow_the_stack)
{
    run_callbacks(_i, "--stack-limit=1M", -1, "start()");
    assert_error(1, ": error: stack overflow in de");
    run_callbacks(_i, "", -1, "resume(new fiber start())");
    assert_error(1, ": error: stack overflow in de");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("vm failures");
    TCase *tests = add_case(suite, "failures");
    tcase_add_loop_test(tests, failure_is_the_same_in_every_tier_and_on_every_stack, 0,
                        sizeof failures / sizeof *failures);
    add_mixes(tests, dead_variable_does_not_fill_the_heap, TIER_COUNT);
    tests = add_case(suite, "depth");
    add_mixes(tests, endless_recursion_overflows_the_stack, MIX_COUNT);
    add_sweep(tests, endless_recursion_across_tiers_overflows_the_stack, 9, 2, 3);
    add_sweep(tests, recursion_goes_a_million_deep, 9, 5, 9);
    add_mixes(tests, native_code_calls_back_ten_thousand_deep, TIER_COUNT);
    add_mixes(tests, endless_callbacks_overflow_the_stack, MIX_COUNT);
    return suite;
}
