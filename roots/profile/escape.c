#include "roots/profile/escape.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The length of the character at `text`; or 0 if it is not UTF-8, is not allowed in XML, or is a
 * control character or a line break to JavaScript. */
static size_t printable_length(const uint8_t *text)
{
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    if (*text < 0x80)
        return *text >= ' ' && *text != 0x7f;
    if (*text < 0xc0 || *text >= 0xf8)
        return 0;
    size_t length = *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
    uint32_t code = *text & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool is_odd = code >> 11 == 0xd800 >> 11 || (code | 1) == 0x2029 || (code | 1) == 0xffff;
    return code < least[length] || code > 0x10ffff || is_odd ? 0 : length;
}

static void put_name(FILE *file, const char *name, bool (*misleads)(const char *, const char *))
{
    if (!*name)
        (void)fputs("\\x00", file);
    for (const char *at = name; *at;) {
        size_t length =
            *at == '\\' || misleads(name, at) ? 0 : printable_length((const uint8_t *)at);
        if (length)
            (void)fwrite(at, 1, length, file);
        else
            (void)fprintf(file, "\\x%02x", (uint8_t)*at);
        at += length ? length : 1;
    }
}

/* To flamegraph.pl, a number at the end is a second count, _[k] there is an annotation, and a name
 * of dashes is a divider. Brackets at the start are for the profile's own labels. */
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

void rw_put_folded_name(FILE *file, const char *name)
{
    put_name(file, name, misleads_flame_graph);
}

static bool misleads_perf(const char *name, const char *at)
{
    (void)name, (void)at;
    return false;
}

/* perf passes over a line whose name is shorter than this. */
void rw_put_perf_name(FILE *file, const char *name)
{
    enum { SHORTEST = 3 };
    put_name(file, name, misleads_perf);
    for (size_t length = strlen(name); length && length < SHORTEST; length++)
        (void)putc(' ', file);
}
