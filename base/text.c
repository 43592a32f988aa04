/* Decodes UTF-8, and formats text in a way that is safe in a signal handler. */
#include "base/text.h"

#include <stdarg.h>
#include <string.h>

void rw_text_flush(rw_text *text)
{
    text->has_ended = text->has_ended || !text->write ||
                      !text->write(text->descriptor, text->bytes, text->length);
    if (!text->has_ended)
        text->bytes[text->length = 0] = '\0';
}

static void put_bytes(rw_text *text, const char *bytes, size_t count)
{
    if (count >= text->size - text->length)
        rw_text_flush(text);
    if (text->has_ended)
        return;
    memcpy(text->bytes + text->length, bytes, count);
    text->length += count;
    text->bytes[text->length] = '\0';
}

void rw_put(rw_text *text, const char *piece)
{
    put_bytes(text, piece, strlen(piece));
}

/* Writes the next argument by the conversion that follows a %, and returns the conversion's end. */
static const char *put_argument(rw_text *text, const char *conversion, va_list *arguments)
{
    const char *at = conversion + strspn(conversion, "+-");
    unsigned width = 0;
    for (; *at >= '0' && *at <= '9'; at++)
        width = 10 * width + (unsigned)(*at - '0');
    if (*at == 's') {
        const char *string = va_arg(*arguments, const char *);
        rw_put(text, string);
        for (size_t length = strlen(string); length < width; length++)
            rw_put(text, " ");
        return at + 1;
    }
    uint64_t number =
        strspn(at, "lz") ? va_arg(*arguments, uint64_t) : va_arg(*arguments, unsigned);
    at += strspn(at, "lz");
    const bool is_negative = *at == 'd' && (int64_t)number < 0;
    const unsigned base = *at == 'x' ? 16 : 10;
    char digits[20];
    size_t count = 0;
    for (number = is_negative ? -number : number; number || !count || count < width; number /= base)
        digits[sizeof digits - ++count] = "0123456789abcdef"[number % base];
    rw_put(text, is_negative ? "-" : *conversion == '+' ? "+" : "");
    put_bytes(text, digits + sizeof digits - count, count);
    return at + 1;
}

void rw_putf(rw_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *percent; (percent = strchr(format, '%'));) {
        put_bytes(text, format, (size_t)(percent - format));
        format = put_argument(text, percent + 1, &arguments);
    }
    rw_put(text, format);
    va_end(arguments);
}

size_t rw_utf8_decode(const char *bytes, uint32_t *character)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    *character = (uint8_t)bytes[0];
    size_t size = (size_t)__builtin_clz(~(*character << 24)); /* its leading ones */
    if (size == 0)
        return 1;
    if (size == 1 || size > 4)
        return 0;
    *character &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = *character >= 0xd800 && *character < 0xe000;
    return *character < least[size] || *character > 0x10ffff || is_surrogate ? 0 : size;
}

void rw_put_name(rw_text *text, const char *name, size_t room)
{
    for (size_t used = 0; *name && used < room;) {
        uint32_t character;
        size_t size = rw_utf8_decode(name, &character);
        if (size && !rw_is_control(character)) {
            put_bytes(text, name, size);
            name += size;
            used += size;
        } else {
            rw_putf(text, "\\x%02x", (uint8_t)*name++);
            used += strlen("\\xNN");
        }
    }
    if (*name)
        rw_put(text, "...");
}

void rw_put_json(rw_text *text, const char *name)
{
    rw_put(text, "\"");
    for (size_t size; *name; name += size ? size : 1) {
        uint32_t character;
        size = rw_utf8_decode(name, &character);
        if (!size) {
            rw_putf(text, "\\\\x%02x", (uint8_t)*name);
        } else if (rw_is_control(character)) {
            rw_putf(text, "\\u%04x", character);
        } else {
            rw_put(text, character == '"' || character == '\\' ? "\\" : "");
            put_bytes(text, name, size);
        }
    }
    rw_put(text, "\"");
}
