/* Escapes names for text and for JSON, and checks that output was written. */
#include "tools/rwmap/output.h"

#include <err.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

/* Jansson would otherwise leave out what it has no memory for. */
static void *allocate_or_exit(size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

void output_start(void)
{
    /* Symbols are UTF-8 whatever the user's locale. Without this one, only ASCII is printable. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    json_set_alloc_funcs(allocate_or_exit, free);
}

void output_finish(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "cannot write the output");
}

void put_name(FILE *to, const char *name)
{
    for (size_t left = strlen(name), size; left; name += size, left -= size) {
        wchar_t character;
        size = mbrtowc(&character, name, left, &(mbstate_t){0});
        if (size <= left && iswprint((wint_t)character)) {
            (void)fwrite(name, 1, size, to);
        } else {
            (void)fprintf(to, "\\x%02x", (unsigned char)*name);
            size = 1;
        }
    }
}

json_t *name_json(const char *name)
{
    if (!name)
        return json_null();
    json_t *string = json_string(name);
    if (string)
        return string;
    char *escaped;
    size_t size;
    FILE *stream = open_memstream(&escaped, &size);
    if (stream)
        put_name(stream, name);
    if (!stream || fclose(stream) != 0)
        errx(EXIT_FAILURE, "out of memory");
    string = json_string(escaped);
    free(escaped);
    return string;
}

void put_json(json_t *value, size_t flags)
{
    json_dumpf(value, stdout, flags | JSON_COMPACT);
    json_decref(value);
}

const char *role_name(rw_role role)
{
    static const char *const names[] = {[RW_ROLE_LOCAL] = "local",
                                        [RW_ROLE_MONITOR] = "monitor",
                                        [RW_ROLE_CLASS] = "class",
                                        [RW_ROLE_FIELD] = "field"};
    return names[role];
}

const char *type_name(rw_type type)
{
    static const char *const names[] = {[RW_REF] = "ref",
                                        [RW_TAGGED] = "tagged",
                                        [RW_NARROW] = "narrow",
                                        [RW_PINNED] = "pinned",
                                        [RW_INTERIOR] = "interior",
                                        [RW_AMBIGUOUS] = "ambiguous",
                                        [RW_STACK_POINTER] = "stack_pointer",
                                        [RW_INT] = "int",
                                        [RW_FLOAT] = "float"};
    return names[type];
}
