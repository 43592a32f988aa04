/* Builds text without stdio or the allocator, so that a signal handler can. */
#ifndef ROOTS_TEXT_H
#define ROOTS_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `bytes` always holds a string. When a piece does not fit, the text so far is written to the
 * descriptor; if that is -1 or refuses, the text ends there. */
typedef struct rw_text {
    char *bytes;
    size_t size, length;
    int descriptor;
    bool has_ended;
} rw_text;

static inline rw_text rw_text_in(char *bytes, size_t size, int descriptor)
{
    bytes[0] = '\0';
    return (rw_text){.bytes = bytes, .size = size, .descriptor = descriptor};
}

void rw_text_flush(rw_text *text);

/* `piece` is shorter than the text's buffer. */
void rw_put(rw_text *text, const char *piece);
void rw_put_decimal(rw_text *text, uint64_t number);
/* Always with its sign. */
void rw_put_signed(rw_text *text, int64_t number);
/* With 0x, and zeros to make at least `digits`. */
void rw_put_hex(rw_text *text, uint64_t number, unsigned digits);

/* A name may be any bytes. Control characters and what is not UTF-8 are written as \xNN. After
 * about `room` bytes the rest becomes "...". */
void rw_put_name(rw_text *text, const char *name, size_t room);
/* A JSON string, or null for NULL. What is not UTF-8 stands in it as \xNN. */
void rw_put_json(rw_text *text, const char *name);

#endif
