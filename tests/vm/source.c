/* Faults in the source get their position, and the ways of saving a file make no difference. */
#include "tests/vm/support/run.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *source, *message;
} faults[] = {
    {"", "/dev/fd/99:1:1: error: there is no function 'main'"},
    {"fn main(a: int) {}", ":1:4: error: main must have no parameters"},
    {"main() {}", ":1:1: error: expected 'fn', 'record' or 'var', found 'main'"},
    {"fn main() {\n  print(1)\n}", ":3:1: error: expected ';', found '}'"},
    {"fn main() {\n  if true {\n}", ":1:11: error: this '{' is never closed"},
    {"fn main(", ":1:9: error: expected a name, found the end of the file"},
    {"record", ":1:7: error: expected a name, found the end of the file"},
    {"fn main() { print(1 +); }", ":1:22: error: expected an expression, found ')'"},
    {"fn main() { print(1 \"a\"); }", ":1:21: error: expected ',' or ')', found a string"},
    {"fn main() { print(\"a); }\n", ":1:19: error: this string does not end on its line"},
    {"fn main() { print(\"a\\", ":1:21: error: unknown escape"},
    {"fn main() { print(9223372036854775808); }", ":1:19: error: this number is too large"},
    {"fn main() { print(1e999); }", ":1:19: error: this number is too large"},
    {"fn main() { print(0x10); }", ":1:19: error: this number is malformed"},
    {"fn main() { var é = 1; }", ":1:17: error: unexpected byte 0xc3"},
    {"\xff\xfe", ":1:1: error: unexpected byte 0xff; source is UTF-8"},
    {"@fast fn main() {}", ":1:2: error: expected interp, baseline, opt or mixed, found 'fast'"},
    {"fn main() { break; }", ":1:13: error: 'break' is outside any loop"},

    {"fn main() { x = 1; }", ":1:13: error: 'x' is not declared"},
    {"fn main() { if true { var x = 1; } print(x); }", ":1:42: error: 'x' is not declared"},
    {"fn main() { var x = 1; var x = 2; }", ":1:28: error: 'x' is already declared"},
    {"fn main() {} fn main() {}", ":1:17: error: 'main' is already declared"},
    {"var x: Thing; fn main() {}", ":1:8: error: there is no type 'Thing'"},
    {"fn main() { print(int); }", ":1:19: error: 'int' is a type, not a value"},
    {"record A: A {}", ":1:11: error: A is not a record declared before A"},
    {"record A: int {}", ":1:11: error: int is not a record declared before A"},
    {"record A { x: int; } record B: A { x: int; }", ":1:36: error: 'x' is already declared"},
    {"record A { fn f() {} } record B: A { fn f(x: int) {} }", ":1:41: error: B.f does not match"},
    {"record A { f: int; } record B: A { fn f() {} }", ":1:39: error: B.f does not match"},

    {"fn main() { var x: int = 1.5; }", ":1:26: error: expected int, found float"},
    {"fn main() { var x: int = null; }", ":1:26: error: expected int, found null"},
    {"fn main() { var x = null; }", ":1:17: error: 'x' needs a type"},
    {"fn main() { if 1 + 2 {} }", ":1:16: error: expected bool, found int"},
    {"fn main() { print(1 + 2.0); }", ":1:21: error: '+' does not apply to int and float"},
    {"fn main() { print(1.0 % 2.0); }", ":1:23: error: '%' does not apply to float and float"},
    {"fn main() { print(\"a\" == \"a\"); }", ":1:23: error: '==' does not apply to string and"},
    {"fn main() { print(0 == null); }", ":1:21: error: '==' does not apply to int and null"},
    {"fn main() { print(-true); }", ":1:19: error: '-' does not apply to bool"},
    {"fn main() { print(1 is int); }", ":1:21: error: 'is' cannot narrow int to int"},
    {"fn main() { print(1 as string); }", ":1:19: error: expected string, found int"},
    {"fn main() { print(len(1)); }", ":1:23: error: expected an array or a string, found int"},
    {"fn main() { print(1[0]); }", ":1:20: error: expected an array, found int"},
    {"fn main() { for x in 1 {} }", ":1:22: error: expected an array or a range, found int"},
    {"fn main() { for x in 0.5..2 {} }", ":1:22: error: expected int, found float"},
    {"fn main() { print(new int); }", ":1:19: error: 'new' makes records and arrays, not int"},
    {"fn main() { print(main()); }", ":1:19: error: this call has no result"},
    {"fn main() { main(1); }", ":1:17: error: main takes 0 arguments, not 1"},
    {"fn main() { return 1; }", ":1:13: error: main has no result to return"},
    {"record A { x: int; } fn main() { new A(); }", ":1:39: error: A takes 1 argument, not 0"},
    {"record A {} fn main() { print(new A.x); }", ":1:37: error: A has no member 'x'"},
    {"record A {} record B: A {} fn main() { var b: B = new A; }", ":1:51: error: expected B"},
    {"record A {} record B: A {} fn main() { var a: [A] = new [B](1); }",
     ":1:53: error: expected [A], found [B]"},
    {"fn main() { lock new [int](1) {} }", ":1:18: error: expected a record, found [int]"},
    {"fn main() { new thread int(); }", ":1:24: error: there is no function 'int'"},
    {"fn main() { new thread main(1); }", ":1:28: error: main takes 0 arguments, not 1"},
    {"fn main() { join(new fiber main()); }", ":1:18: error: expected thread, found fiber"},
    {"fn f(): int { return 1; } fn main() { new fiber f(); }",
     ":1:49: error: the function of a fiber must have no result"},
    {"fn main() { sort(new [any](1), main, null); }", ":1:18: error: expected [int], found [any]"},
    {"fn main() { sort(new [int](1), main, null); }",
     ":1:32: error: main must take a record and two ints, and return an int"},
    {"fn f(x: bool): int { if x { return 1; } } fn main() {}",
     ":1:41: error: f can end without returning int"},
    {"fn f(): int { while true { break; } } fn main() {}",
     ":1:37: error: f can end without returning int"},

    /* Positions count characters, after any byte-order mark, whatever ends the lines. */
    {"fn main() { print(\"é→\", x); }", ":1:25: error: 'x' is not declared"},
    {"\xef\xbb\xbf"
     "fn main() { x; }",
     ":1:13: error: 'x' is not declared"},
    {"# é\r\nfn main() {\r\n  x;\r\n}\r\n", ":3:3: error: 'x' is not declared"},
    {"# é\rfn main() {\r  x;\r}\r", ":3:3: error: 'x' is not declared"},
};

START_TEST(fault_is_reported_with_its_position)
{
    run_source("", faults[_i].source);
    assert_error(1, faults[_i].message);
}

START_TEST(nul_byte_does_not_end_the_source)
{
    static const char text[] = "fn main() {}\n\0fn other() {}";
    FILE *source = write_source();
    ck_assert_uint_eq(fwrite(text, sizeof text - 1, 1, source), 1);
    run_written(source, "");
    assert_error(1, ":2:1: error: unexpected byte 0x00");
}

static const struct {
    const char *start, *line_end, *end;
} spellings[] = {
    {"", "\r\n", ""},
    {"", "\r", ""},
    {"\xef\xbb\xbf", "\n", ""},
    {"\xef\xbb\xbf", "\r\n", ""},
    {"# Größe, 大きさ, 🌳\n", " \t\n", "# with no line end"},
};

START_TEST(spelling_of_the_file_does_not_matter)
{
    char *text = read_file("vm/programs/strings.rw");
    FILE *source = write_source();
    (void)fputs(spellings[_i].start, source);
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
        (void)fprintf(source, "%s%s", line, spellings[_i].line_end);
    (void)fputs(spellings[_i].end, source);
    free(text);
    run_written(source, "");
    char *expected = read_file("vm/programs/strings.out");
    assert_output(expected);
    free(expected);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("vm source");
    TCase *tests = add_case(suite, "source");
    tcase_add_loop_test(tests, fault_is_reported_with_its_position, 0,
                        sizeof faults / sizeof *faults);
    tcase_add_test(tests, nul_byte_does_not_end_the_source);
    tcase_add_loop_test(tests, spelling_of_the_file_does_not_matter, 0,
                        sizeof spellings / sizeof *spellings);
    return suite;
}
