/* Inlining, guesses, loop entries and redefinition, and the deoptimisations that undo them. */
#include "tests/vm/support/run.h"

#include <string.h>

#define STRESSED "--tier=opt --gc-stress=full --stats"

static const struct {
    const char *type, *made, *shown, *output;
} results[] = {
    {"R", "new R(7)", "x.n", "7\n"},
    {"any", "new R(8)", "(x as R).n", "8\n"},
    {"int", "1 << 40", "x", "1099511627776\n"},
    {"float", "2.5", "x", "2.5\n"},
};

/* Redefining `one` marks both callers. They return into each other, after a collection. */
START_TEST(adjacent_marked_frames_pass_on_their_pending_result)
{
    FILE *source = write_source();
    const char *type = results[_i].type;
    (void)fprintf(source,
                  "record R { n: int; } fn one(): int { return 1; } fn two(): int { return 2; }"
                  "@opt fn make(): %s { redefine(one, two); return %s; }"
                  "@opt fn inner(r: R): %s { var x = make(); r.n = r.n + one(); return x; }"
                  "@opt fn outer(r: R): %s { var x = inner(r); r.n = r.n * one(); return x; }"
                  "fn main() { var r = new R(3); var x = outer(r); if r.n == 10 { print(%s); } }",
                  type, results[_i].made, type, type, results[_i].shown);
    run_written(source, STRESSED);
    assert_output(results[_i].output);
    ck_assert_uint_eq(statistic("deopts"), 2);
}

#define BOX_PROGRAM                                                                                \
    "record Box { n: int; name: string; } fn put(box: Box, x: any) { box.n = x as int; }"          \
    "fn main() { var a = new Box(1, \"a\"); var b = new Box; var same = a; put(a, big());"         \
    "print(same.n, same.name, b.n, b.name); }"

START_TEST(records_that_do_not_escape_are_not_allocated)
{
    run_source(STRESSED, BOX_PROGRAM "@opt fn big(): any { new [int](1); return 5; }");
    assert_output("5a0null\n");
    ck_assert_uint_eq(statistic("deopts"), 0);
    uint64_t collections = statistic("collections");
    run_source("--tier=baseline --gc-stress=full --stats",
               BOX_PROGRAM "@opt fn big(): any { new [int](1); return 5; }");
    /* Two records, and the resolving of `put`. */
    ck_assert_uint_eq(statistic("collections"), collections + 3);
}

/* The last of three dumps has the first record, made and moved, while the second is being made.
 */
START_TEST(collections_come_after_capture_and_between_the_records_that_are_made)
{
    size_t dumps = 0, with_record = 0;
    run_source(STRESSED, BOX_PROGRAM "@interp fn big(): any { return 1 << 62; }");
    for (uint64_t collection = statistic("collections"); collection > 0; collection--) {
        char options[80];
        (void)snprintf(options, sizeof options, STRESSED " --dump-stack=%d", (int)collection);
        run_source(options, BOX_PROGRAM "@interp fn big(): any { return 1 << 62; }");
        ck_assert_ptr_nonnull(strstr(outcome.out, "4611686018427387904a0null\n"));
        if (strstr(outcome.err, "|  captured")) {
            dumps++;
            with_record += strstr(outcome.err, ": Box, was") != NULL;
        }
    }
    ck_assert_uint_eq(dumps, 3);
    ck_assert_uint_eq(with_record, 1);
}

START_TEST(inlined_calls_are_dumped_as_frames)
{
    run_source(STRESSED " --dump-stack=1",
               "fn c() { new [int](1); } fn b() { c(); } fn main() { b(); }");
    const char *inner = strstr(outcome.err, "+- inlined     c at ");
    ck_assert_ptr_nonnull(inner);
    const char *outer = strchr(inner, '\n') + 1;
    ck_assert_ptr_eq(strstr(inner, "+- inlined     b at "), outer);
    ck_assert_ptr_eq(strstr(inner, "+- compiled    main+"), strchr(outer, '\n') + 1);
    ck_assert_uint_ge(statistic("frames_inlined"), 2);
}

static const char *const wrong_guesses[] = {
    "fn f(i: int): int { var x: any = i + (1 << 62); return 1; }",
    "var g: any; @interp fn set() { g = 1 << 62; } fn f(i: int): int { set(); return g as int >> "
    "62; }",
    "record A { fn m(): int { return 1; } } record B: A {}"
    "fn f(i: int): int { var a = new A; if i % 2 == 1 { a = new B; } return a.m(); }",
};

START_TEST(wrong_guess_is_made_once)
{
    FILE *source = write_source();
    (void)fprintf(source,
                  "%s @interp fn main() { var n = 0; for i in 0..999 { n = n + f(i); } print(n); }",
                  wrong_guesses[_i]);
    run_written(source, "--tier=opt --stats");
    assert_output("999\n");
    /* The second program has to box the integer before it can unbox it. */
    ck_assert_uint_eq(statistic("deopts"), _i == 1 ? 2 : 1);
    ck_assert_uint_eq(statistic("osr_entries"), 1);
}

START_TEST(hot_loop_enters_compiled_code_with_its_cursors_and_stack_arguments)
{
    run_source("--gc-stress=full --stats",
               "fn f(a: int, b: int, c: int, d: int, e: int, g: int, row: [int], h: float): float {"
               "var sum = 0; for x in row { for y in row { sum = sum + x * y + a; } }"
               "return sum as float + h; }"
               "fn main() { var row = new [int](20); for i in 0..20 { row[i] = i; }"
               "print(f(1, 0, 0, 0, 0, 0, row, 0.5)); }");
    assert_output("36500.5\n");
    ck_assert_uint_eq(statistic("osr_entries"), 1);
    ck_assert_uint_gt(statistic("roots_derived"), 0);
}

START_TEST(loop_that_keeps_leaving_compiled_code_needs_no_more_stack)
{
    run_source("--stack-limit=64K --stats",
               "fn main() { var n = 0; for i in 0..200000 {"
               "try { if i % 150 == 0 { throw i; } } catch e { n = n + 1; } } print(n); }");
    assert_output("1334\n");
    ck_assert_uint_gt(statistic("osr_entries"), 1000);
}

/* Each wrong guess costs a compilation of the whole function. */
START_TEST(function_that_keeps_misleading_is_compiled_without_guesses)
{
    FILE *source = write_source();
    (void)fputs("record A { fn m(): int { return 1; } } record B: A { fn m(): int { return 2; } }"
                "var g: any; var n: int; @opt fn f(x: int, a: A) {",
                source);
    for (int i = 0; i < 30; i++)
        (void)fputs(_i ? "n = n + a.m();" : "g = x; n = n + 1;", source);
    (void)fputs(
        "} fn main() { for i in 0..25 { f(1 << 62, new B); f(1 << 62, new A); } print(n); }",
        source);
    run_written(source, "--stats");
    assert_output(_i ? "2250\n" : "1500\n");
    ck_assert_uint_eq(statistic("deopts"), 16);
}

START_TEST(redefinition_reaches_other_threads)
{
    run_source(mixes[_i], "var spins: int; fn done(): bool { return false; }"
                          "fn yes(): bool { return true; }"
                          "fn spin() { while !done() { spins = spins + 1; } print(\"out\"); }"
                          "fn main() { var t = new thread spin(); sleep(0.02);"
                          "redefine(done, yes); join(t); }");
    assert_output("out\n");
}

START_TEST(redefinition_must_keep_the_signature)
{
    run_source("", "fn f(a: int) {} fn g(a: float) {} fn main() { redefine(f, g); }");
    assert_error(1, ":1:59: error: g must have the parameters and result of f");
}

START_TEST(function_whose_map_would_be_huge_is_interpreted)
{
    FILE *source = write_source();
    (void)fputs("@opt fn f() {} fn main() {", source);
    for (int i = 0; i < 2100; i++)
        (void)fprintf(source, "var v%d = %d; f();", i, i);
    (void)fputs("print(v2099); }", source);
    run_written(source, "--tier=opt --stats");
    assert_output("2099\n");
    ck_assert_uint_eq(statistic("compilations"), 1);
}

/* The array is pinned by `sort`, so it stays young while the new record is promoted. */
START_TEST(record_allocated_across_a_deoptimisation_is_remembered)
{
    char options[80];
    (void)snprintf(options, sizeof options, "--tier=opt --deopt-stress --gc-stress --seed=%d", _i);
    run_source(options,
               "record R { xs: [int]; next: R; } var head: R;"
               "fn cmp(c: R, a: int, b: int): int { head = new R(c.xs, head); return a - b; }"
               "fn main() { var c = new R; var stale = 0; for round in 0..200 {"
               "var xs = new [int](2); c.xs = xs; sort(xs, cmp, c);"
               "for i in 0..5 { var junk = new [int](1); }"
               "if head.xs != xs { stale = stale + 1; } } print(stale); }");
    assert_output("0\n");
}
END_TEST

START_TEST(guard_with_many_values_fails_within_a_fibers_stack)
{
    enum { RECORDS = 1350 };
    FILE *source = write_source();
    (void)fputs("record R { a: int; b: int; c: int; d: int; e: int; f: int; g: int; h: int; }"
                "fn big(x: int): int {",
                source);
    for (int i = 0; i < RECORDS; i++)
        (void)fprintf(source, "var v%d = new R;", i);
    (void)fputs("var y: any = x; var t = 1;", source);
    for (int i = 0; i < RECORDS; i++)
        (void)fprintf(source, "t = t + v%d.a;", i);
    (void)fputs(
        "return t; } fn idle() { var k = 7; yield(1); print(k); }"
        "fn go() { print(big(arg(0, 1) << 62)); }"
        "fn main() { var a = new fiber idle(); resume(a); resume(new fiber go()); resume(a); }",
        source);
    run_written(source, "--tier=opt --stats");
    assert_output("1\n7\n");
    ck_assert_uint_eq(statistic("deopts"), 1);
}
END_TEST

START_TEST(redefinition_unloads_old_code_without_a_collection)
{
    run_source("--stats",
               "fn f(): int { return 1; } fn g(): int { return 2; }"
               "@opt fn use(): int { return f(); }"
               "fn main() { var s = 0; for i in 0..50 {"
               "redefine(f, g); s = s + use(); redefine(f, f); s = s + use(); } print(s); }");
    assert_output("150\n");
    ck_assert_uint_eq(statistic("collections"), 0);
    ck_assert_uint_ge(statistic("bodies_unloaded"), 90);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("vm deopt");
    TCase *tests = add_case(suite, "deopt");
    tcase_add_loop_test(tests, adjacent_marked_frames_pass_on_their_pending_result, 0,
                        sizeof results / sizeof *results);
    tcase_add_test(tests, records_that_do_not_escape_are_not_allocated);
    tcase_add_test(tests, collections_come_after_capture_and_between_the_records_that_are_made);
    tcase_add_test(tests, inlined_calls_are_dumped_as_frames);
    tcase_add_loop_test(tests, wrong_guess_is_made_once, 0,
                        sizeof wrong_guesses / sizeof *wrong_guesses);
    tcase_add_loop_test(tests, function_that_keeps_misleading_is_compiled_without_guesses, 0, 2);
    tcase_add_test(tests, hot_loop_enters_compiled_code_with_its_cursors_and_stack_arguments);
    tcase_add_test(tests, loop_that_keeps_leaving_compiled_code_needs_no_more_stack);
    add_mixes(tests, redefinition_reaches_other_threads, TIER_COUNT);
    tcase_add_test(tests, redefinition_must_keep_the_signature);
    tcase_add_test(tests, function_whose_map_would_be_huge_is_interpreted);
    tcase_add_loop_test(tests, record_allocated_across_a_deoptimisation_is_remembered, 1, 4);
    tcase_add_test(tests, guard_with_many_values_fails_within_a_fibers_stack);
    tcase_add_test(tests, redefinition_unloads_old_code_without_a_collection);
    return suite;
}
