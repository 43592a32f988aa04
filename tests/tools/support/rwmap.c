/* This file runs rwmap, and reads its text and JSON. */
#include "tests/tools/support/rwmap.h"

#include "tests/support/process.h"

#include <string.h>
#include <sys/stat.h>

struct outcome outcome;

size_t file_size(const char *path)
{
    struct stat about;
    ck_assert_msg(stat(path, &about) == 0, "no file %s", path);
    return (size_t)about.st_size;
}

void run_rwmap(const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    ck_assert_int_lt(vsnprintf(line, sizeof line, format, arguments), sizeof line);
    va_end(arguments);
    process child;
    run_process(&child, BY_SHELL, "%s " BUILD_DIR "/rwmap %s", test_emulator, line);
    outcome = (struct outcome){text("%s", line), text("%s", child.out), text("%s", child.err),
                               child.status};
    free_process(&child);
    /* A sanitizer's status is 1, as a refusal's is. */
    ck_assert_msg(!strstr(outcome.err, "Sanitizer") && !strstr(outcome.err, "runtime error"),
                  "%s: %.1500s", line, outcome.err);
}

void assert_says(const char *phrase)
{
    ck_assert_msg(outcome.status == 0 && !outcome.err[0] && strstr(outcome.out, phrase),
                  "%s: status %d, or no \"%s\" in:\n%.900s%.600s", outcome.arguments,
                  outcome.status, phrase, outcome.out, outcome.err);
}

void assert_complains(int status, const char *phrase)
{
    ck_assert_msg(outcome.status == status && strstr(outcome.err, phrase),
                  "%s: status %d, not %d with \"%s\": %.900s", outcome.arguments, outcome.status,
                  status, phrase, outcome.err);
}

json_t *output_json(void)
{
    static json_t *latest;
    json_error_t fault;
    json_decref(latest);
    latest = json_loads(outcome.out, JSON_REJECT_DUPLICATES, &fault);
    ck_assert_msg(latest, "%s: %s\n%.900s", outcome.arguments, fault.text, outcome.err);
    return latest;
}

void unpack(json_t *value, const char *format, ...)
{
    json_error_t fault;
    va_list arguments;
    va_start(arguments, format);
    int status = json_vunpack_ex(value, &fault, 0, format, arguments);
    va_end(arguments);
    ck_assert_msg(status == 0, "%s: %s: %s", outcome.arguments, format, fault.text);
}

json_t *find_named(json_t *dump, const char *list, const char *name)
{
    const json_t *items = json_object_get(dump, list);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *found = json_string_value(json_object_get(json_array_get(items, i), "name"));
        if (found && strcmp(found, name) == 0)
            return json_array_get(items, i);
    }
    ck_abort_msg("%s: no %s in: %.900s", outcome.arguments, name, outcome.out);
    return NULL;
}

const char *convert(const char *binary, const char *options)
{
    const char *path = text("%s.map", binary);
    run_rwmap("convert %s %s %s", options, binary, path);
    assert_says("");
    return path;
}

const char *with_section(const char *object, const char *filter)
{
    const char *old = scratch("old"), *new = scratch("new"), *copy = scratch("changed.o");
    shell(text("llvm-objcopy-19 --dump-section .llvm_stackmaps=%s %s && (%s) <%s >%s", old, object,
               filter, old, new));
    shell(text("llvm-objcopy-19 --update-section .llvm_stackmaps=%s %s %s", new, object, copy));
    return copy;
}
