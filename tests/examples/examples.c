/* Each example prints what a calculation by hand says it should. */
#include "tests/support/support.h"

#include <stdio.h>

static void assert_prints(const char *command, const char *expected)
{
    char output[1024] = "";
    FILE *pipe = popen(command, "r");
    ck_assert_ptr_nonnull(pipe);
    ck_assert_uint_gt(fread(output, 1, sizeof output - 1, pipe), 0);
    ck_assert_int_eq(pclose(pipe), 0);
    ck_assert_str_eq(output, expected);
}

/* 2 * (0 + ... + 99) + 100; the nth of 100 calls moves n cells. */
START_TEST(tiny_host_sums_a_list_that_moves_at_every_allocation)
{
    assert_prints(BUILD_DIR "/examples/tiny_host", "sum 10000, after 5050 moves\n");
}
END_TEST

START_TEST(precise_roots_free_an_object_that_boehms_own_scan_keeps)
{
    assert_prints(BUILD_DIR "/examples/boehm_roots conservative",
                  "live object kept, dead object kept\n");
    assert_prints(BUILD_DIR "/examples/boehm_roots", "live object kept, dead object freed\n");
}
END_TEST

START_TEST(deopt_finishes_in_the_interpreter_after_a_guard_and_after_a_mark)
{
    assert_prints(BUILD_DIR "/examples/deopt", "total(3) = 35\n"
                                               "  interpreting cost from position 0\n"
                                               "  interpreting total from position 1\n"
                                               "total(-4) = 45\n"
                                               "  interpreting cost from position 1\n"
                                               "  interpreting total from position 1\n"
                                               "total(3) = 37\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("examples");
    TCase *tests = add_case(suite, "examples");
    tcase_add_test(tests, tiny_host_sums_a_list_that_moves_at_every_allocation);
    tcase_add_test(tests, precise_roots_free_an_object_that_boehms_own_scan_keeps);
    tcase_add_test(tests, deopt_finishes_in_the_interpreter_after_a_guard_and_after_a_mark);
    return suite;
}
