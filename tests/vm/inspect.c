/* --verify on programs that are right, and the JSON of --dump-stack. */
#include "tests/vm/support/run.h"

#include <stdlib.h>
#include <string.h>

static const char *const samples[] = {"callback", "fibers",        "speculation", "threads",
                                      "any",      "large-objects", "exceptions",  "many-arguments"};

START_TEST(right_program_gets_no_report)
{
    static const char *const stresses[] = {"--tier=opt --gc-stress=full",
                                           "--seed=1 --gc-stress --deopt-stress"};
    char path[64];
    (void)snprintf(path, sizeof path, "vm/programs/%s.out", samples[_i]);
    char *expected = read_file(path);
    for (int i = 0; i < sized(2, 1); i++) {
        run_vm("--verify --stats %s vm/programs/%s.rw", stresses[(_i + i) % 2], samples[_i]);
        assert_output(expected);
        ck_assert_uint_gt(statistic("objects_moved"), 0);
    }
    free(expected);
}

/* With no stress, large objects are the allocator's, and most collections are minor. */
START_TEST(verifier_finds_the_objects_of_every_space)
{
    run_source("--verify --stats --heap-limit=1M",
               "record R { next: R; } fn main() { var old = new R; var large = new [R](9000);"
               "var empty = new [int](0); for i in 0..100000 { large[i % 9000] = new R(old); }"
               "print(len(empty), large[0].next == old); }");
    assert_output("0true\n");
    ck_assert_uint_gt(statistic("collections_minor"), 0);
}

START_TEST(programs_own_errors_are_not_blamed_on_a_map)
{
    run_source("--verify --gc-stress=full --tier=opt --stack-limit=64K",
               _i ? "record R { n: int; } fn f(r: R) { f(r); r.n = 1; } fn main() { f(new R); }"
                  : "record R { r: R; } fn main() { var a = new R; new R; a.r.r = a; }");
    assert_error(1, _i ? "stack overflow" : "null");
    ck_assert_ptr_null(strstr(outcome.err, "map"));
}

START_TEST(json_dump_is_alone_on_stderr)
{
    run_vm("--gc-stress=full --dump-stack=12,json vm/programs/mixed-stack.rw");
    assert_output("total 40 for 2 items\n");
    ck_assert_ptr_eq(strstr(outcome.err, "{\"frames\":[\n{\"kind\":\"resolve\""), outcome.err);
    ck_assert_ptr_nonnull(strstr(outcome.err, "\"name\":\"add_up\""));
    ck_assert_str_eq(strrchr(outcome.err, ']'), "]}\n");
}

START_TEST(dump_in_a_fiber_goes_on_through_its_resumers)
{
    run_source("--gc-stress=full --dump-stack=3",
               "record Box { v: int; } fn body() { new Box(1); }"
               "fn main() { var keep = new Box(2); resume(new fiber body()); print(keep.v); }");
    assert_output("2\n");
    const char *body = strstr(outcome.err, " body"),
               *link = strstr(outcome.err, "was resumed from");
    ck_assert_msg(body && link > body && strstr(link, " main") && strstr(link, "Box, was 0x"),
                  "%.3000s", outcome.err);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("vm inspection");
    TCase *tests = add_case(suite, "inspection");
    tcase_add_loop_test(tests, right_program_gets_no_report, 0,
                        sized(sizeof samples / sizeof *samples, 2));
    tcase_add_test(tests, verifier_finds_the_objects_of_every_space);
    tcase_add_loop_test(tests, programs_own_errors_are_not_blamed_on_a_map, 0, 2);
    tcase_add_test(tests, json_dump_is_alone_on_stderr);
    tcase_add_test(tests, dump_in_a_fiber_goes_on_through_its_resumers);
    return suite;
}
