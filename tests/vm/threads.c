/* Threads stop for collections wherever they are, and share locks, call sites and code. A thread
 * that failed to stop would hang its test until the time limit. */
#include "tests/vm/support/run.h"

#include <stdlib.h>

START_TEST(sixteen_threads_allocate_block_compile_and_unload)
{
    run_vm("--stats --gc-stress --seed=%d vm/programs/threads.rw", _i);
    char *expected = read_file("vm/programs/threads.out");
    assert_output(expected);
    free(expected);
    ck_assert_uint_gt(statistic("threads_stopped"), 0);
    ck_assert_uint_gt(statistic("objects_moved"), 0);
    ck_assert_uint_gt(statistic("bodies_unloaded"), 0);
}

/* None of these ends, and none allocates. */
static const char *const occupations[] = {
    "while true {}",
    "branch(60);",
    "sleep(1000.0);",
    "lock flag {}",
    "join(new thread nap());",
    "resume(flag.spinner);",
    "sort(flag.numbers, dawdle, flag);",
};

/* The spinner begins on main's thread. Only an error ends a program whose threads still run. */
START_TEST(busy_or_blocked_thread_lets_others_collect)
{
    for (int tier = sized(INTERP, OPT); tier <= OPT; tier++) {
        FILE *source = write_source();
        (void)fprintf(source,
                      "record Flag { spinner: fiber; numbers: [int]; is_up: bool; }"
                      "fn branch(n: int) { if n > 0 { branch(n - 1); branch(n - 1); } }"
                      "fn nap() { sleep(1000.0); }"
                      "fn spin() { yield(null); while true {} }"
                      "fn dawdle(flag: Flag, a: int, b: int): int { while true {} }"
                      "fn occupy(flag: Flag) { flag.is_up = true; %s }"
                      "fn main() { var flag = new Flag(new fiber spin(), new [int](2), false);"
                      "    resume(flag.spinner);"
                      "    lock flag { new thread occupy(flag);"
                      "        while !flag.is_up {} sleep(0.02);"
                      "        for i in 0..3000 { new [int](1000); }\nprint(1 / 0); } }",
                      occupations[_i]);
        run_written(source, mixes[tier]);
        assert_error(1, ":2:9: error: division by zero");
    }
}

START_TEST(program_ends_with_its_last_thread)
{
    run_source(mixes[_i], "fn late(text: string, time: float) { sleep(time); print(text); }"
                          "fn main() { new thread late(\"late\", 0.1); }");
    assert_output("late\n");
}

START_TEST(sleep_lasts_its_time)
{
    run_source(mixes[_i], "fn main() { var start = clock(); sleep(0.05);"
                          "            print(clock() - start >= 0.05); }");
    assert_output("true\n");
}

/* Together, their stacks would take more address space than there is. */
START_TEST(ended_threads_give_back_their_stacks)
{
    run_source("--stack-limit=64G", "var count: int; fn add() { count = count + 1; }"
                                    "fn main() { for i in 0..1100 { join(new thread add()); }"
                                    "            print(count); }");
    assert_output("1100\n");
}

START_TEST(lock_excludes_other_threads)
{
    run_source(mixes[_i],
               "record Count { n: [int]; } record Wide: Count { beyond: int; }"
               "fn add(count: Count) { for i in 0..50000 { lock count {"
               "    var next = new [int](8); lock count { next[0] = 1; }"
               "    next[0] = next[0] + count.n[0]; count.n = next; } } }"
               "fn main() { var count = new Wide(new [int](1), 7); var all = new [thread](4);"
               "    for i in 0..4 { all[i] = new thread add(count); }"
               "    for each in all { join(each); } print(count.n[0], \" \", count.beyond); }");
    assert_output("200000 7\n");
}

START_TEST(lock_is_released_on_every_way_out)
{
    run_source(mixes[_i],
               "record R {} fn take(a: R, b: R) { lock a { lock b {} } }"
               "fn leave(a: R, b: R): R { lock a { while true { lock b { return a; } } } }"
               "fn main() { var a = new R; var b = new R; leave(a, b); var c = a;"
               "    for i in 0..2 { lock a { lock b { if i == 0 { continue; } break; } } }"
               "    lock c { c = b; for i in 0..1 { break; } }"
               "    join(new thread take(a, b)); print(\"free\"); }");
    assert_output("free\n");
}

/* Each thread keeps rebinding the site that the other is calling through. */
START_TEST(shared_call_site_never_runs_the_wrong_method)
{
    run_source(mixes[_i],
               "record A { sum: int; fn f(): int { return 1; } }"
               "record B: A { fn f(): int { return 2; } }"
               "fn add(a: A) { var n = 0; for i in 0..1000000 { n = n + a.f(); } a.sum = n; }"
               "fn main() { var a = new A; var b = new B; var other = new thread add(b);"
               "    add(a); join(other); print(a.sum, \" \", b.sum); }");
    assert_output("1000000 2000000\n");
}

START_TEST(threads_that_fail_together_give_one_message)
{
    run_source(mixes[_i], "var go: bool; fn fail() { while !go {}\nprint(1 / 0); }"
                          "fn main() { for i in 0..8 { new thread fail(); } go = true; }");
    ck_assert_int_eq(outcome.status, 1);
    ck_assert_str_eq(outcome.err, "/dev/fd/99:2:9: error: division by zero\n");
}

/* The fiber makes the 10th call, the first to run baseline code, which is then outgrown. */
static const struct {
    const char *ending;
    uint64_t unloaded;
} endings[] = {
    {"keep = f; iterate();", 0},
    {"keep = f; iterate(); resume(f); iterate();", 1},
    {"iterate();", 1},
};

START_TEST(outgrown_code_stays_while_a_live_fiber_has_a_frame_of_it)
{
    FILE *source = write_source();
    (void)fprintf(
        source,
        "var keep: fiber; fn hot(parks: bool) { if parks { yield(null); } }"
        "fn iterate() { for i in 0..3 {} }"
        "fn main() { for i in 0..9 { hot(false); } var f = new fiber hot(true); resume(f);"
        "    for i in 0..90 { hot(false); } %s }",
        endings[_i].ending);
    run_written(source, "--stats --gc-stress=full");
    assert_output("");
    ck_assert_uint_eq(statistic("bodies_unloaded"), endings[_i].unloaded);
}

/* The large objects bring on full collections. */
START_TEST(code_is_unloaded_without_stress)
{
    run_source("--stats", "fn hot(): string { return \"text\"; }"
                          "fn main() { for i in 0..200 { hot(); new [int](100000); }"
                          "            print(hot()); }");
    assert_output("text\n");
    ck_assert_uint_eq(statistic("bodies_unloaded"), 1);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("vm threads");
    TCase *tests = add_case(suite, "seeds");
    add_sweep(tests, sixteen_threads_allocate_block_compile_and_unload, 200, 0, 25);
    tests = add_case(suite, "threads");
    tcase_add_loop_test(tests, busy_or_blocked_thread_lets_others_collect, 0,
                        sizeof occupations / sizeof *occupations);
    add_mixes(tests, program_ends_with_its_last_thread, TIER_COUNT);
    add_mixes(tests, sleep_lasts_its_time, TIER_COUNT);
    if (!*EMULATOR) /* which keeps a record of every page that is mapped */
        tcase_add_test(tests, ended_threads_give_back_their_stacks);
    add_mixes(tests, lock_excludes_other_threads, TIER_COUNT);
    add_mixes(tests, lock_is_released_on_every_way_out, TIER_COUNT);
    add_mixes(tests, shared_call_site_never_runs_the_wrong_method, TIER_COUNT);
    add_mixes(tests, threads_that_fail_together_give_one_message, TIER_COUNT);
    tests = add_case(suite, "unloading");
    tcase_add_loop_test(tests, outgrown_code_stays_while_a_live_fiber_has_a_frame_of_it, 0,
                        sizeof endings / sizeof *endings);
    tcase_add_test(tests, code_is_unloaded_without_stress);
    return suite;
}
