/* This file disassembles what a test emitted, and compares it with what the test expects. */
#include "tests/vm/jit/support/listing.h"

#include "tests/support/process.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct assembler code;

static struct pool pool;
static FILE *expectations;
static char *expected;
static size_t expected_size;

static void begin(void)
{
    code = (struct assembler){.pool = &pool};
    expectations = open_memstream(&expected, &expected_size);
    ck_assert_ptr_nonnull(expectations);
}

static void end(void)
{
    ck_assert_int_eq(fclose(expectations), 0);
    free(expected);
    pool_free(&pool);
}

TCase *add_listing_case(Suite *suite)
{
    TCase *tests = add_case(suite, "listings");
    tcase_add_checked_fixture(tests, begin, end);
    return tests;
}

void expect(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(expectations, format, arguments);
    va_end(arguments);
    (void)fputs("; ", expectations);
}

/* Warnings about bytes that are no instruction go in the listing too, and so fail the test. */
static void disassemble(process *tool, const char *options)
{
    FILE *bytes = tmpfile();
    ck_assert_ptr_nonnull(bytes);
    for (uint32_t i = 0; i < code.size; i++)
        (void)fprintf(bytes, "%d\n", code.bytes[i]);
    rewind(bytes);
    run_process(tool, BY_SHELL,
                "llvm-mc-19 --disassemble %s /dev/fd/%d 2>&1 | sed -E '"
                "/\\.text/d; s,(//|# ).*,,; s/\\s+/ /g; s/^ | $//g; /^$/d; s/$/; /"
                "' | tr -d '\\n'",
                options, fileno(bytes));
    ck_assert_str_ne(tool->out, "");
    ck_assert_int_eq(tool->status, 0);
    ck_assert_int_eq(fclose(bytes), 0);
}

void assert_listing(const char *options)
{
    ck_assert_int_eq(fflush(expectations), 0);
    process tool;
    disassemble(&tool, options);
    const char *listing = tool.out;
    size_t same = 0, line = 0;
    for (; listing[same] && listing[same] == expected[same]; same++)
        if (listing[same] == ';')
            line = same + 1;
    ck_assert_msg(listing[same] == expected[same], "read\n%.200s\ninstead of\n%.200s",
                  listing + line, expected + line);
    free_process(&tool);
}
