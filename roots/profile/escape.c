/* Escapes the names of functions, for flame graphs and for perf's map file. */
#include "roots/profile/escape.h"

#include "base/text.h"

#include <string.h>

/* The length of the character at `text`; or 0 if it is not UTF-8, is not allowed in XML, or is a
 * control character or a line break to JavaScript. */
static size_t printable_length(const char *text)
{
    uint32_t code;
    size_t length = rw_utf8_decode(text, &code);
    return rw_is_control(code) || (code | 1) == 0x2029 || (code | 1) == 0xffff ? 0 : length;
}

/* Whether the character at `at` would mislead flamegraph.pl. That takes a semicolon for a
 * separator, a final number for a second count, a final _[k] for an annotation, and a name of
 * dashes for a divider. A leading bracket is reserved for the profile's own labels. */
static bool misleads_flame_graph(const char *name, const char *at)
{
    switch (*at) {
    case ';':
        return true;
    case ' ':
        return at[1] && !at[1 + strspn(at + 1, "0123456789.")];
    case '_':
        return at[1] == '[' && at[2] && strcmp(at + 3, "]") == 0;
    case '-':
        return at == name && !at[strspn(at, "-")];
    default:
        return at == name && *at == '[';
    }
}

void rw_put_escaped(FILE *file, const char *name, bool is_for_flame_graph)
{
    if (!*name)
        (void)fputs("\\x00", file);
    for (const char *at = name; *at;) {
        bool misleads = *at == '\\' || (is_for_flame_graph && misleads_flame_graph(name, at));
        size_t length = misleads ? 0 : printable_length(at);
        if (length)
            (void)fwrite(at, 1, length, file);
        else
            (void)fprintf(file, "\\x%02x", (uint8_t)*at);
        at += length ? length : 1;
    }
}
