/* The stack's dump shows that each tier puts its roots where it is meant to test the library. */
#include "tests/vm/support/run.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

/* Patterns for the lines of a dump. */
#define VALUE " +0x[0-9a-f]{16}  "
#define REGISTER "\\|  [a-z][a-z0-9]+" VALUE
#define FRAME_SLOT "\\|  \\[base-[0-9]+]" VALUE
#define INTERPRETER_SLOT "\\|  slot [0-9]+" VALUE
#define ROOT(type) "root: " type ", was 0x[0-9a-f]+\n"
#define DERIVED(base, distance) "derived from " base " by \\+" distance ": was 0x[0-9a-f]+\n"
#define COMPILED(name, tier) "\\+- compiled +" name "\\+0x[0-9a-f]+ at position [0-9]+: " tier "\n"
#define REST "[^\n]*\n"

/* Leaves out the words that are no roots, and checks that the others have moved. */
static void assert_dumped(const char *pattern)
{
    ck_assert_msg(outcome.status == 0, "%s", outcome.err);
    char *lines = strdup(outcome.err), *roots = calloc(strlen(lines) + 1, 1), *end = roots;
    for (char *line = strtok(lines, "\n"); line; line = strtok(NULL, "\n")) {
        const char *was = strstr(line, "was 0x");
        if (was)
            ck_assert_uint_ne(strtoull(strstr(line, "0x"), NULL, 16), strtoull(was + 4, NULL, 16));
        if (*line != '|' || strstr(line, "  root") || strstr(line, "  derived"))
            end = stpcpy(stpcpy(end, line), "\n");
    }
    regex_t expression;
    ck_assert_int_eq(regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB), 0);
    ck_assert_msg(regexec(&expression, roots, 0, NULL, 0) == 0, "%.3000s", roots);
    regfree(&expression);
    free(lines);
    free(roots);
}

START_TEST(demo_shows_every_kind_of_frame)
{
    run_vm("--gc-stress=full --dump-stack=12 vm/programs/mixed-stack.rw");
    /* clang-format off */
    assert_dumped("^The stack after collection 12 \\(full\\)" REST
                  "\\+- resolve " REST
                      "(" REGISTER ROOT("Item") "){2}"
                  COMPILED("discount", "opt")
                  "\\+- entry " REST
                  "\\+- interpreter discounted at position 0\n"
                      INTERPRETER_SLOT ROOT("Item")
                  "\\+- exit " REST
                  COMPILED("add_up", "opt")
                      REGISTER DERIVED("[a-z0-9]+", "8")
                      REGISTER DERIVED("[a-z0-9]+", "16")
                      REGISTER ROOT("\\[Item]")
                  COMPILED("checkout", "baseline")
                      FRAME_SLOT ROOT("Item")
                  "\\+- entry " REST
                  "\\+- interpreter main " REST
                      INTERPRETER_SLOT ROOT("Order")
                      INTERPRETER_SLOT ROOT("string") "$");
    /* clang-format on */
    assert_output("total 40 for 2 items\n");
}

/* Seven are more than x86-64 has callee-saved registers. */
START_TEST(poll_finds_references_in_caller_saved_registers)
{
    run_source("--tier=opt --gc-stress=full --dump-stack=2",
               "record R { n: int; } fn main() { var a = new R; var b = a; var c = a; var d = a;"
               "var e = a; var f = a; var g = a;"
               "while a.n < 1 { b.n = 1; c.n = 1; d.n = 1; e.n = 1; f.n = 1; g.n = 1; } }");
    assert_dumped(
        "\\+- poll " REST COMPILED("main", "opt") "(" REGISTER ROOT("R") "){7}\\+- entry");
}

START_TEST(derived_pointers_spill_under_pressure)
{
    run_source("--tier=opt --gc-stress=full --dump-stack=2",
               "fn main() { var a = new [int](1);"
               "for p in a { for q in a { for r in a { for s in a { for t in a { new [int](1); "
               "}}}}} }");
    assert_dumped(FRAME_SLOT DERIVED("\\[base-[0-9]+]", "8"));
    assert_dumped(REGISTER "derived from ");
}

#define ARGUMENT(base) "\\|  \\[" base "\\+[0-9]+]" VALUE ROOT("R")
#define MAIN_AT_BOTTOM COMPILED("main", "baseline") "\\+- entry"

static const char ten_arguments[] =
    "record R {} fn main() { var r = new R; f(r, r, r, r, r, r, r, r, r, r); }"
    "fn f(a: R, b: R, c: R, d: R, e: R, g: R, h: R, i: R, j: R, last: R): R { new R; return last; "
    "}";

START_TEST(stack_arguments_pass_from_the_resolve_record_to_the_callee)
{
    run_source("--tier=baseline --gc-stress=full --dump-stack=2", ten_arguments);
    assert_dumped("\\+- resolve " REST
                  "(" REGISTER ROOT("R") ")+(" ARGUMENT("sp") ")+" MAIN_AT_BOTTOM);
    run_source("--tier=baseline --gc-stress=full --dump-stack=3", ten_arguments);
    assert_dumped(COMPILED("f", "baseline") ARGUMENT("base") MAIN_AT_BOTTOM);
}

/* After the allocation and the two call sites, only a prologue is left to collect. */
START_TEST(stack_check_stops_before_the_frame_is_built)
{
    run_source(
        "--tier=opt --gc-stress=full --dump-stack=4",
        "record R { n: int; } fn main() { print(down(new R(7), 2000)); }"
        "@opt fn down(r: R, n: int): int { if n == 0 { return r.n; } return down(r, n - 1); }");
    assert_dumped("\\+- resolve " REST REGISTER ROOT("R") "(" COMPILED("down", "opt") "){2}");
    assert_output("7\n");
}

START_TEST(c_code_holds_references_in_a_scope)
{
    run_source("--tier=opt --gc-stress=full --dump-stack=3", "fn main() { print(\"a\" + \"b\"); }");
    assert_dumped("\\+- scope " REST "(\\|  slot [01]" VALUE ROOT("string") "){2}\\+- exit ");
    assert_output("ab\n");
}

START_TEST(null_and_tagged_integers_are_dumped_as_such)
{
    run_source("--tier=interp --gc-stress=full --dump-stack=1",
               "fn main() { var a: any = null; var b: any = 1; new [int](1); print(a, b); }");
    assert_dumped("slot 0" VALUE "root, tagged, null\n");
    assert_dumped("slot 1" VALUE "root, tagged, immediate\n");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("vm frames");
    TCase *tests = add_case(suite, "frames");
    tcase_add_test(tests, demo_shows_every_kind_of_frame);
    tcase_add_test(tests, poll_finds_references_in_caller_saved_registers);
    tcase_add_test(tests, derived_pointers_spill_under_pressure);
    tcase_add_test(tests, stack_arguments_pass_from_the_resolve_record_to_the_callee);
    tcase_add_test(tests, stack_check_stops_before_the_frame_is_built);
    tcase_add_test(tests, c_code_holds_references_in_a_scope);
    tcase_add_test(tests, null_and_tagged_integers_are_dumped_as_such);
    return suite;
}
