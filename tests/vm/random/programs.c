/* Random programs agree in every tier, reach every feature, and are reported when they do not. */
#include "tests/support/support.h"
#include "tests/vm/random/support/generate.h"
#include "tests/vm/random/support/matrix.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RWVM EMULATOR " " BUILD_DIR "/rwvm"
#define FOLDER BUILD_DIR "/tests/vm/random/kept"

#ifdef __SANITIZE_ADDRESS__
enum { NATIVE_PROGRAMS = 24 };
#else
enum { NATIVE_PROGRAMS = 300 };
#endif
enum { EMULATED_PROGRAMS = 3, ROWS_EACH = 3, TEXTS = 300 };

static char *text_of(uint64_t seed)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    generate_program(out, seed);
    ck_assert_int_eq(fclose(out), 0);
    return text;
}

/* Returns the report, which is empty if the program agreed. */
static char *check(struct matrix matrix, uint64_t seed, struct totals *totals)
{
    char *report = NULL;
    size_t size = 0;
    matrix.folder = FOLDER;
    matrix.report = open_memstream(&report, &size);
    bool agrees = check_program(&matrix, seed, totals);
    ck_assert_int_eq(fclose(matrix.report), 0);
    ck_assert(agrees == !*report);
    return report;
}

START_TEST(programs_agree_and_reach_every_statistic)
{
    struct matrix matrix = {.reference = RWVM, .subject = RWVM, .rows = ROWS_EACH};
    struct totals totals = {0};
    uint64_t programs = (uint64_t)sized(NATIVE_PROGRAMS, EMULATED_PROGRAMS);
    for (uint64_t seed = 0; seed < programs; seed++) {
        char *report = check(matrix, seed, &totals);
        ck_assert_msg(!*report, "%s", report);
        free(report);
    }
    ck_assert_uint_eq(totals.runs, programs * ROWS_EACH);
    ck_assert_uint_gt(total_of(&totals, "collections_moving"), 20 * totals.runs);
    /* A handful of programs need not reach them all. */
    for (size_t i = 0; programs >= TEXTS && i < STATISTIC_COUNT; i++)
        ck_assert_msg(totals.statistics[i] >= programs / 8, "too few %s", statistic_keys[i]);
}

/* The JIT removes every object that this one makes by chance. */
START_TEST(even_the_shortest_program_has_an_object_to_move)
{
    struct matrix matrix = {.reference = RWVM, .subject = RWVM, .rows = (uint32_t)sized(9, 1)};
    char *report = check(matrix, 2346, &(struct totals){0});
    ck_assert_msg(!*report, "%s", report);
    free(report);
}

/* Conversion to int, joining two variables and resuming are reached through the library. */
static const char *const constructs[] = {
    ": int",         ": float",      ": bool",        ": string",   ": any",
    ": [int]",       ": [float]",    ": [any]",       ": [string]", ": [R0]",
    "record R3: R2", "new R1(",      "new R1)",       "null",       " = self;",
    ").f",           " + ",          " - ",           " * ",        " / ",
    " % ",           " & ",          " | ",           " ^ ",        " << ",
    " >> ",          " < ",          " <= ",          " > ",        " >= ",
    " == ",          " != ",         " && ",          " || ",       "(!",
    "(-v",           " as any",      " as int",       " as float",  " is R",
    "whole(",        "concatenate(", "\\n",           "else {",     "else if",
    "while v",       "while true",   " in 0..",       " in v",      "break;",
    "continue;",     "{ return",     "throw ",        "try {",      "catch ",
    "throw r;",      "sort(",        "lock log",      "lock new",   "lock total",
    "new thread f",  "join(",        "relock(",       "sleep(",     "new fiber",
    "yield(",        "advance(",     "advance_into(", "redefine(",  "_other);",
    "breakpoint;",   "print(",       "len(",          "arg(",       "clock(",
    "@interp",       "@baseline",    "@opt",          "@mixed",     "    g",
    "(4100)",        ", v17: ",      "depth - 1",
};

START_TEST(programs_use_every_construct)
{
    enum { CONSTRUCTS = sizeof constructs / sizeof *constructs };
    unsigned uses[CONSTRUCTS] = {0};
    for (uint64_t seed = 0; seed < TEXTS; seed++) {
        char *text = text_of(seed), *library = strstr(text, LIBRARY_HEADING);
        ck_assert_ptr_nonnull(library);
        *library = '\0';
        for (size_t i = 0; i < CONSTRUCTS; i++)
            uses[i] += strstr(text, constructs[i]) != NULL;
        free(text);
    }
    for (size_t i = 0; i < CONSTRUCTS; i++)
        ck_assert_msg(uses[i] >= 3, "only %u programs have \"%s\"", uses[i], constructs[i]);
}

START_TEST(seed_decides_the_program)
{
    char *first = text_of(1), *other = text_of(2), *again = text_of(1);
    ck_assert(strcmp(first, again) == 0);
    ck_assert(strcmp(strchr(first, '\n'), strchr(other, '\n')) != 0);
    free(first);
    free(other);
    free(again);
}

static const struct fault {
    const char *reference, *subject, *message;
} faults[] = {
    {RWVM, "echo", "printed something else. Replay it with:\n  echo --"},
    {RWVM, "false", "ended with status 1"},
    {RWVM " --gc-stress", RWVM, "did not show that its reference never collected"},
};

START_TEST(difference_is_reported_and_its_program_kept)
{
    const struct fault *fault = &faults[_i];
    struct matrix matrix = {.reference = fault->reference, .subject = fault->subject, .rows = 1};
    struct totals totals = {0};
    char *report = check(matrix, UINT32_MAX, &totals);
    ck_assert_msg(strstr(report, fault->message), "%s", report);
    ck_assert_ptr_nonnull(strstr(report, "4294967295.rw | diff " FOLDER "/4294967295.out -\n"));
    ck_assert_uint_eq(totals.differences, 1);
    ck_assert_int_eq(unlink(FOLDER "/4294967295.rw"), 0);
    ck_assert_int_eq(unlink(FOLDER "/4294967295.out"), 0);
    free(report);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("random programs");
    TCase *tests = add_case(suite, "programs");
    tcase_set_timeout(tests, 600);
    tcase_add_test(tests, programs_agree_and_reach_every_statistic);
    tcase_add_test(tests, programs_use_every_construct);
    tcase_add_test(tests, seed_decides_the_program);
    tcase_add_loop_test(tests, difference_is_reported_and_its_program_kept, 0,
                        sizeof faults / sizeof *faults);
    tcase_add_test(tests, even_the_shortest_program_has_an_object_to_move);
    return suite;
}
