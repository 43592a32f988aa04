/* Fibers are scanned where they are parked, and live only as long as their objects. */
#include "tests/vm/support/run.h"

static void run_in_tier(int tier, const char *options, const char *text)
{
    char all[64];
    (void)snprintf(all, sizeof all, "%s %s", mixes[tier], options);
    run_source(all, text);
}

START_TEST(hundred_thousand_parked_fibers_keep_their_objects)
{
    run_in_tier(_i, "--stats",
                "record R { n: int; } fn hold(n: int) { var r = new R(n); yield(null); yield(r); }"
                "fn main() { var all = new [fiber](100000); var sum = 0;"
                "    for i in 0..len(all) { all[i] = new fiber hold(i); resume(all[i]); }"
                "    for i in 0..1000 { new [int](1000); }"
                "    for each in all { sum = sum + (resume(each) as R).n; } print(sum); }");
    assert_output("4999950000\n");
    ck_assert_uint_ge(statistic("fibers_scanned"), 100000);
    ck_assert_uint_ge(statistic("objects_moved"), 200000);
}

/* Each fiber holds most of the heap, and its own object. */
START_TEST(unreachable_fiber_keeps_nothing_alive)
{
    run_in_tier(_i, "--heap-limit=1M",
                "record Self { it: fiber; }"
                "fn hold(s: Self) { var big = new [int](80000); yield(null); print(big, s); }"
                "fn main() { for i in 0..10 { var s = new Self; s.it = new fiber hold(s);"
                "                             resume(s.it); } print(\"done\"); }");
    assert_output("done\n");
}

START_TEST(fiber_lets_go_of_its_arguments)
{
    run_in_tier(_i, "--heap-limit=1M",
                "fn drop(big: [int]) { yield(len(big)); }"
                "fn main() { var f = new fiber drop(new [int](80000)); print(resume(f));"
                "            new [int](80000); print(resume(f)); }");
    assert_output("80000\nnull\n");
}

/* A page for each would be 2 GB. */
START_TEST(stacks_of_dead_fibers_are_used_again)
{
    run_source(mixes[_i], "fn once(n: int) { yield(n); }"
                          "fn main() { var sum = 0;"
                          "    for i in 0..500000 { sum = sum + resume(new fiber once(i)) as int; }"
                          "    print(sum); }");
    assert_output("124999750000\n");
    ck_assert_uint_lt(outcome.peak_bytes, 500 << 20);
}

START_TEST(fiber_runs_over_the_frames_of_a_dead_one)
{
    run_source("--gc-stress",
               "@opt fn ping(n: int) { if n == 0 { yield(1); } else { pong(n - 1); } }"
               "@interp fn pong(n: int) { var s = \"x\" + \"y\"; ping(n); }"
               "fn main() { var sum = 0;"
               "    for i in 0..40 { sum = sum + resume(new fiber ping(i % 13)) as int; }"
               "    print(sum); }");
    assert_output("40\n");
}

START_TEST(running_fiber_outlives_its_object)
{
    run_in_tier(_i, "--gc-stress=full",
                "fn count(a: [int]) { for i in 0..3 { new fiber count(a); a[0] = a[0] + 1; }"
                "                     yield(a[0]); }"
                "fn main() { print(resume(new fiber count(new [int](1)))); }");
    assert_output("3\n");
}

/* Each thread's memory, with its thread-locals, is unmapped soon after it ends. */
START_TEST(fiber_allocates_and_polls_on_whichever_thread_resumes_it)
{
    run_source(
        mixes[_i],
        "record R { next: R; n: int; }"
        "fn grow() { var r = new R; while true {"
        "    for i in 0..50000 { r.next = new R(null, r.n + 1); r = r.next; } yield(r.n); } }"
        "fn step(f: fiber) { resume(f); }"
        "fn main() { var f = new fiber grow(); for i in 0..9 {"
        "        var other = new thread step(f);"
        "        for j in 0..500 { new [int](1000); } join(other); }"
        "    print(resume(f)); }");
    assert_output("500000\n");
}

/* It collects all the way down, so the last collections run in the reserve. */
START_TEST(endless_recursion_overflows_a_fiber)
{
    run_in_tier(_i, "--gc-stress",
                "fn main() { resume(new fiber start()); } fn start() { down(0); }\n"
                "fn down(n: int): int { if n % 64 == 0 { new [int](1); } return down(n + 1); }");
    assert_error(1, ":2:4: error: stack overflow in down");
}

static const struct {
    const char *statements, *message;
} misuses[] = {
    {"resume(it);", ":2:1: error: cannot resume: the fiber is running"},
    {"resume(new fiber again());", ":1:29: error: cannot resume: the fiber is running"},
    {"join(new thread again());", ":1:29: error: cannot resume: the fiber is running"},
    {"var f = new fiber idle(); resume(f);\nresume(f);",
     ":3:1: error: cannot resume: the fiber has finished"},
    {"join(new thread give());\n}\nfn give() { yield(1);",
     ":4:13: error: cannot yield outside a fiber"},
    {"sort(new [int](2), give, new R);\n}\nfn give(r: R, a: int, b: int): int { yield(1); return "
     "0;",
     ":4:38: error: cannot yield inside a call from native code"},
};

START_TEST(misuse_is_the_same_error_in_every_tier)
{
    for (int tier = sized(INTERP, OPT); tier < sized(TIER_COUNT, OPT + 1); tier++) {
        FILE *source = write_source();
        (void)fprintf(source,
                      "var it: fiber; fn again() { resume(it); } fn idle() {} record R {}"
                      "fn main() { it = new fiber test(); resume(it); } fn test() {\n%s }",
                      misuses[_i].statements);
        run_written(source, mixes[tier]);
        assert_error(1, misuses[_i].message);
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("vm fibers");
    TCase *tests = add_case(suite, "fibers");
    add_sweep(tests, hundred_thousand_parked_fibers_keep_their_objects, MIXED, OPT, 1);
    add_mixes(tests, unreachable_fiber_keeps_nothing_alive, TIER_COUNT);
    add_mixes(tests, fiber_lets_go_of_its_arguments, TIER_COUNT);
    if (!*EMULATOR) /* whose own memory would count */
        tcase_add_loop_test(tests, stacks_of_dead_fibers_are_used_again, INTERP, MIXED);
    tcase_add_test(tests, fiber_runs_over_the_frames_of_a_dead_one);
    add_mixes(tests, running_fiber_outlives_its_object, TIER_COUNT);
    add_mixes(tests, fiber_allocates_and_polls_on_whichever_thread_resumes_it, MIX_COUNT);
    add_mixes(tests, endless_recursion_overflows_a_fiber, MIX_COUNT);
    tcase_add_loop_test(tests, misuse_is_the_same_error_in_every_tier, 0,
                        sizeof misuses / sizeof *misuses);
    return suite;
}
