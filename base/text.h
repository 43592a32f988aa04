/* Decodes UTF-8, and builds text without stdio or the allocator, so that a signal handler can. */
#pragma once

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

/* The size of the UTF-8 character that the string begins with, or 0 if it begins with none. */
size_t rw_utf8_decode(const char *bytes, uint32_t *character);

static inline bool rw_is_control(uint32_t character)
{
    return character < ' ' || (character >= 0x7f && character < 0xa0);
}

/* A buffer that always holds a string. When a piece does not fit, the text so far is given to
 * `write`. If there is no `write`, or it fails, the text ends there and later pieces are dropped.
 */
typedef struct rw_text {
    char *bytes;
    size_t size, length;
    bool (*write)(int descriptor, const void *bytes, size_t size);
    int descriptor;
    bool has_ended;
} rw_text;

/* An empty text with no `write`. */
static inline rw_text rw_text_in(char *bytes, size_t size)
{
    bytes[0] = '\0';
    return (rw_text){.bytes = bytes, .size = size};
}

void rw_text_flush(rw_text *text);

/* `piece` is shorter than the text's buffer. */
void rw_put(rw_text *text, const char *piece);
/* A small printf. It knows %s, %u and %x, their 64-bit forms such as PRIx64 and %zu, and %d only in
 * its 64-bit form. The only flags are those of %-12s, %+d and %016x, with at most 20 digits. */
void rw_putf(rw_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A name may be any bytes. Control characters and what is not UTF-8 are written as \xNN. After
 * about `room` bytes the rest becomes "...". */
void rw_put_name(rw_text *text, const char *name, size_t room);
/* Writes a JSON string. A byte that is not UTF-8 stands in it as \xNN. */
void rw_put_json(rw_text *text, const char *name);
