/* `rwmap convert` turns a map file of version 1 into one of version 2. */
#include "tests/tools/support/rwmap.h"

#include <string.h>

static const char *committed(const char *name)
{
    return text("tests/compatibility/%s/%s", test_arch, name);
}

/* The dump names its file, so both versions are dumped under one name. */
static const char *dump(const char *path)
{
    shell(text("cp %s %s", path, scratch("dumped")));
    run_rwmap("dump --json %s", scratch("dumped"));
    assert_says("\"bare\"");
    return outcome.out;
}

static const struct {
    const char *beginning, *output;
} ways[] = {{"true", "new"}, {"true", "old"}, {"ln old new", "new"}};

START_TEST(upgraded_file_has_the_same_maps)
{
    const char *old = scratch("old"), *output = scratch(ways[_i].output);
    shell(text("cp %s %s && cd %s && %s", committed("both.rwmf"), old, scratch(""),
               ways[_i].beginning));
    run_rwmap("convert %s %s", old, output);
    assert_says("");
    ck_assert_str_eq(dump(output), dump(committed("both.rwmf")));
    shell(text("cmp %s %s", output, committed("both2.rwmf")));
}
END_TEST

START_TEST(file_that_cannot_be_read_is_left_as_it_was)
{
    const char *other = strcmp(test_arch, "x86_64") == 0 ? "aarch64" : "x86_64",
               *old = scratch("old");
    shell(_i ? text("cp tests/compatibility/%s/both.rwmf %s", other, old)
             : text("head -c 200 %s >%s", committed("both.rwmf"), old));
    const char *sum = text("cksum %s", old), *before = shell(sum);
    run_rwmap("convert %s %s", old, old);
    assert_complains(1, _i ? "another processor" : "truncated");
    ck_assert_str_eq(shell(sum), before);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rwmap upgrading");
    TCase *tests = add_llvm_case(suite, "upgrading");
    tcase_add_loop_test(tests, upgraded_file_has_the_same_maps, 0, sizeof ways / sizeof *ways);
    tcase_add_loop_test(tests, file_that_cannot_be_read_is_left_as_it_was, 0, 2);
    return suite;
}
