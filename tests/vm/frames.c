/* The stack's drawing shows that each tier puts its roots where it is meant to test the library. */
#include "tests/vm/support/run.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

/* Patterns for the lines of a drawing. */
#define MOVED " +0x[0-9a-f]+ -> +0x[0-9a-f]+  "
#define REGISTER "\\|   [a-z][a-z0-9]+" MOVED
#define FRAME_SLOT "\\|   \\[base-[0-9]+]" MOVED
#define INTERPRETER_SLOT "\\|   slot [0-9]+" MOVED
#define REST "[^\n]*\n"

static void assert_drawn(const char *pattern)
{
    ck_assert_msg(outcome.status == 0, "%s", outcome.err);
    regex_t expression;
    ck_assert_int_eq(regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB), 0);
    ck_assert_msg(regexec(&expression, outcome.out, 0, NULL, 0) == 0, "%.3000s", outcome.out);
    regfree(&expression);
    for (char *old = strstr(outcome.out, "0x"); old; old = strstr(old, "0x")) {
        uint64_t before = strtoull(old, &old, 16);
        ck_assert_uint_ne(before, strtoull(old + strlen(" ->"), &old, 16));
    }
}

START_TEST(demo_shows_every_kind_of_frame)
{
    run_vm("--gc-stress=full --draw-stack=12 vm/programs/mixed-stack.rw");
    /* clang-format off */
    assert_drawn("^The stack at collection 12 \\(full\\)" REST
                 "\\+- resolve " REST
                     "(" REGISTER "Item\n){2}"
                 "\\+- opt +discount\n"
                 "\\+- entry " REST
                 "\\+- interpreter discounted\n"
                     INTERPRETER_SLOT "Item\n"
                 "\\+- exit " REST
                 "\\+- opt +add_up\n"
                     REGISTER "derived: [a-z0-9]+ \\+ 8\n"
                     REGISTER "derived: [a-z0-9]+ \\+ 16\n"
                     REGISTER "\\[Item]\n"
                 "\\+- baseline +checkout\n"
                     FRAME_SLOT "Item\n"
                 "\\+- entry " REST
                 "\\+- interpreter main\n"
                     INTERPRETER_SLOT "Order\n"
                     INTERPRETER_SLOT "string\n"
                 "total 40 for 2 items\n$");
    /* clang-format on */
}

/* Seven are more than x86-64 has callee-saved registers. */
START_TEST(poll_finds_references_in_caller_saved_registers)
{
    run_source("--tier=opt --gc-stress=full --draw-stack=2",
               "record R { n: int; } fn main() { var a = new R; var b = a; var c = a; var d = a;"
               "var e = a; var f = a; var g = a;"
               "while a.n < 1 { b.n = 1; c.n = 1; d.n = 1; e.n = 1; f.n = 1; g.n = 1; } }");
    assert_drawn("\\+- poll " REST "\\+- opt +main\n(" REGISTER "R\n){7}\\+- entry");
}

START_TEST(derived_pointers_spill_under_pressure)
{
    run_source("--tier=opt --gc-stress=full --draw-stack=2",
               "fn main() { var a = new [int](1);"
               "for p in a { for q in a { for r in a { for s in a { for t in a { new [int](1); "
               "}}}}} }");
    assert_drawn(FRAME_SLOT "derived: \\[base-[0-9]+] \\+ 8\n");
    assert_drawn(REGISTER "derived: ");
}

static const char ten_arguments[] =
    "record R {} fn main() { var r = new R; f(r, r, r, r, r, r, r, r, r, r); }"
    "fn f(a: R, b: R, c: R, d: R, e: R, g: R, h: R, i: R, j: R, last: R): R { new R; return last; "
    "}";

START_TEST(stack_arguments_pass_from_the_resolve_record_to_the_callee)
{
    run_source("--tier=baseline --gc-stress=full --draw-stack=2", ten_arguments);
    assert_drawn("\\+- resolve " REST "(" REGISTER "R\n)+(\\|   \\[sp\\+[0-9]+]" MOVED
                 "R\n)+\\+- baseline +main\n\\+- entry");
    run_source("--tier=baseline --gc-stress=full --draw-stack=3", ten_arguments);
    assert_drawn("\\+- baseline +f\n\\|   \\[base\\+[0-9]+]" MOVED
                 "R\n\\+- baseline +main\n\\+- entry");
}

/* After the allocation and the two call sites, only a prologue is left to collect. */
START_TEST(stack_check_stops_before_the_frame_is_built)
{
    run_source(
        "--tier=opt --gc-stress=full --draw-stack=4",
        "record R { n: int; } fn main() { print(down(new R(7), 2000)); }"
        "@opt fn down(r: R, n: int): int { if n == 0 { return r.n; } return down(r, n - 1); }");
    assert_drawn("\\+- resolve " REST REGISTER "R\n\\+- opt +down\n\\+- opt +down\n.*\n7\n$");
}

START_TEST(c_code_holds_references_in_a_scope)
{
    run_source("--tier=opt --gc-stress=full --draw-stack=3", "fn main() { print(\"a\" + \"b\"); }");
    assert_drawn("\\+- scope " REST "(\\|   handle [01]" MOVED "string\n){2}\\+- exit .*\nab\n$");
}

START_TEST(null_and_tagged_integers_are_drawn_as_such)
{
    run_source("--tier=interp --gc-stress=full --draw-stack=1",
               "fn main() { var a: any = null; var b: any = 1; new [int](1); print(a, b); }");
    assert_drawn("slot 0 +null\n");
    assert_drawn("slot 1 +a tagged integer\n");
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
    tcase_add_test(tests, null_and_tagged_integers_are_drawn_as_such);
    return suite;
}
