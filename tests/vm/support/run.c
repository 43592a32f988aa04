/* This file runs rwvm, and checks its output, errors and statistics. */
#include "tests/vm/support/run.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *const mixes[MIX_COUNT] = {
    "--tier=interp", "--tier=baseline", "--tier=opt", "--tier=mixed",
    "--seed=1",      "--seed=2",        "--seed=3",   "--seed=4",
};

const char *emulator = EMULATOR;
const char *output_path;
process outcome;
static bool is_guarded;

void add_mixes(TCase *tests, const TTest *test, int count)
{
    tcase_add_loop_test(tests, test, sized(INTERP, BASELINE), sized(count, OPT + 1));
}

void add_sweep(TCase *tests, const TTest *test, int count, int first, int stride)
{
    for (int i = sized(0, first); i < count; i += sized(1, stride))
        tcase_add_loop_test(tests, test, i, i + 1);
}

char *read_file(const char *path)
{
    FILE *file = fopen(path, "r");
    ck_assert_ptr_nonnull(file);
    ck_assert_int_eq(fseek(file, 0, SEEK_END), 0);
    size_t size = (size_t)ftell(file);
    rewind(file);
    char *text = calloc(size + 1, 1);
    ck_assert_uint_eq(fread(text, 1, size, file), size);
    ck_assert_int_eq(fclose(file), 0);
    return text;
}

void run_vm(const char *format, ...)
{
    char *words = NULL;
    va_list arguments;
    va_start(arguments, format);
    ck_assert_int_ge(vasprintf(&words, format, arguments), 0);
    va_end(arguments);

    /* qemu spends time on every page of a mapping. A test's own limits come later, and win. */
    const char *limits = *emulator ? "--stack-limit=8M --heap-limit=64M" : "";
    free_process(&outcome);
    if (output_path)
        run_process(&outcome, BY_SHELL, "exec %s " BUILD_DIR "/rwvm %s %s >%s", emulator, limits,
                    words, output_path);
    else
        run_process(&outcome, SPLIT_AT_SPACES, "%s " BUILD_DIR "/rwvm %s %s", emulator, limits,
                    words);
    free(words);
    ck_assert_msg(!outcome.signal, "%s: %s", outcome.command, outcome.failure);
    if (is_guarded)
        ck_assert_uint_gt(statistic("guarded_signals"), 0);
}

void guard_signal_handler(void)
{
    static const char setting[] = "LD_PRELOAD=" BUILD_DIR "/tests/handler_guard.so";
    is_guarded = !dlsym(RTLD_DEFAULT, "__asan_init");
    if (is_guarded && *emulator)
        setenv("QEMU_SET_ENV", setting, true);
    else if (is_guarded)
        putenv((char *)setting);
}

FILE *write_source(void)
{
    FILE *source = tmpfile();
    ck_assert_ptr_nonnull(source);
    return source;
}

/* The file has no name to clean up: rwvm inherits it, as descriptor 99. */
void run_written(FILE *source, const char *options)
{
    enum { DESCRIPTOR = 99 };
    rewind(source);
    ck_assert_int_eq(dup2(fileno(source), DESCRIPTOR), DESCRIPTOR);
    ck_assert_int_eq(fclose(source), 0);
    run_vm("%s /dev/fd/%d", options, DESCRIPTOR);
}

void run_source(const char *options, const char *text)
{
    FILE *source = write_source();
    ck_assert_int_ge(fputs(text, source), 0);
    run_written(source, options);
}

void assert_output(const char *expected)
{
    ck_assert_msg(outcome.status == 0 && strcmp(outcome.out, expected) == 0,
                  "%s: status %d, output:\n%.900s\ninstead of:\n%.900s\n%.900s", outcome.command,
                  outcome.status, outcome.out, expected, outcome.err);
}

void assert_error(int status, const char *message)
{
    const char *found = strstr(outcome.err, message);
    const char *line_end = found ? strchr(found + strlen(message) - 1, '\n') : NULL;
    ck_assert_msg(outcome.status == status && line_end && !line_end[1],
                  "%s: status %d, not %d with \"%s\": %.900s", outcome.command, outcome.status,
                  status, message, outcome.err);
}

uint64_t statistic(const char *key)
{
    size_t length = strlen(key);
    for (const char *at = outcome.err; (at = strstr(at, key)); at++)
        if ((at == outcome.err || at[-1] == '\n') && at[length] == '=')
            return strtoull(at + length + 1, NULL, 10);
    ck_abort_msg("%s: no %s in: %.900s", outcome.command, key, outcome.err);
    return 0;
}
