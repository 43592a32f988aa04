/* A dump as text and as JSON. docs/debugging.md describes both. */
#include "roots/debug/dump_format.h"

#include <string.h>

enum { COLUMN = 12 };

static void put_column(rw_text *text, const char *entry)
{
    rw_put(text, entry);
    size_t length = strlen(entry);
    do
        rw_put(text, " ");
    while (++length < COLUMN);
}

static bool has_function(const rw_frame *frame)
{
    return frame->kind == RW_FRAME_COMPILED || frame->kind == RW_FRAME_INTERPRETER;
}

static void end_line(rw_text *text, const char *remark)
{
    if (remark) {
        rw_put(text, ": ");
        rw_put_name(text, remark, SIZE_MAX);
    }
    rw_put(text, "\n");
}

static void text_frame(rw_text *text, const rw_frame *frame, const char *kind, const char *remark)
{
    static const char *const records[] = {
        [RW_FRAME_ENTRY] = "C calls compiled code",
        [RW_FRAME_EXIT] = "compiled code calls C",
        [RW_FRAME_RESOLVE] = "a call whose callee has no frame yet",
        [RW_FRAME_POLL] = "compiled code has stopped, with every register saved",
        [RW_FRAME_SCOPE] = "C holds references",
        [RW_FRAME_CONSERVATIVE] = "frames in which any word may be a reference",
        [RW_FRAME_DEOPT] = "a compiled frame has given way to the interpreter",
    };
    rw_put(text, "+- ");
    put_column(text, kind);
    rw_put_name(text, has_function(frame) ? frame->name : records[frame->kind], SIZE_MAX);
    if (frame->kind == RW_FRAME_COMPILED && frame->level == 0) {
        rw_put(text, "+");
        rw_put_hex(text, frame->pc - frame->code->start, 1);
    }
    if (has_function(frame)) {
        rw_put(text, " at position ");
        rw_put_decimal(text, frame->position);
    }
    end_line(text, remark);
}

static void text_gap(rw_text *text, const char *reason)
{
    rw_put(text, "+- ");
    put_column(text, "gap");
    rw_put(text, reason);
    end_line(text, NULL);
}

static void put_after(rw_text *text, const char *separator, const char *entry)
{
    if (entry) {
        rw_put(text, separator);
        rw_put(text, entry);
    }
}

static void text_word(rw_text *text, const rw_dumped_word *word)
{
    rw_put(text, "|  ");
    put_column(text, word->location);
    rw_put_hex(text, word->value, 2 * sizeof(rw_word));
    put_after(text, "  ", strcmp(word->role, "return") ? word->role : "return address");
    put_after(text, " ", word->reg);
    put_after(text, ", ", word->type && strcmp(word->type, "ref") != 0 ? word->type : NULL);
    put_after(text, ", ", word->content);
    put_after(text, ", ", word->is_patched ? "patched" : NULL);
    put_after(text, " from ", word->base);
    if (word->base) {
        rw_put(text, " by ");
        rw_put_signed(text, word->distance);
    }
    end_line(text, word->remark);
}

static void put_key(rw_text *text, const char *key)
{
    rw_put(text, ",");
    rw_put_json(text, key);
    rw_put(text, ":");
}

/* Leaves out a NULL. */
static void put_string(rw_text *text, const char *key, const char *value)
{
    if (value) {
        put_key(text, key);
        rw_put_json(text, value);
    }
}

static void put_integer(rw_text *text, const char *key, int64_t value)
{
    put_key(text, key);
    if (value < 0)
        rw_put_signed(text, value);
    else
        rw_put_decimal(text, (uint64_t)value);
}

/* As a string, since many readers round numbers above 2^53. */
static void put_bits(rw_text *text, const char *key, uint64_t value)
{
    put_key(text, key);
    rw_put(text, "\"");
    rw_put_hex(text, value, 1);
    rw_put(text, "\"");
}

static void json_frame(rw_text *text, const rw_frame *frame, const char *kind, const char *remark)
{
    rw_put(text, "\n{\"kind\":");
    rw_put_json(text, kind);
    if (has_function(frame)) {
        put_string(text, "name", frame->name);
        put_integer(text, "position", frame->position);
    }
    if (frame->kind == RW_FRAME_COMPILED) {
        put_integer(text, "level", frame->level);
        put_integer(text, "offset", (int64_t)(frame->pc - frame->code->start));
        put_bits(text, "pc", frame->pc);
        put_bits(text, "sp", frame->sp);
        put_bits(text, "base", frame->base);
    }
    put_string(text, "remark", remark);
    rw_put(text, ",\"words\":[");
}

static void json_gap(rw_text *text, const char *reason)
{
    rw_put(text, "\n{\"kind\":\"gap\"");
    put_string(text, "reason", reason);
    rw_put(text, ",\"words\":[");
}

static void json_word(rw_text *text, const rw_dumped_word *word)
{
    rw_put(text, "\n {\"role\":");
    rw_put_json(text, word->role);
    put_string(text, "location", word->location);
    put_bits(text, "address", (uintptr_t)word->address);
    put_bits(text, "value", word->value);
    put_string(text, "type", word->type);
    put_string(text, "content", word->content);
    put_string(text, "register", word->reg);
    put_string(text, "base", word->base);
    if (word->base)
        put_integer(text, "distance", word->distance);
    if (word->is_patched)
        rw_put(text, ",\"patched\":true");
    put_string(text, "remark", word->remark);
    rw_put(text, "}");
}

const rw_dump_style rw_dump_styles[] = {
    [RW_DUMP_TEXT] = {text_frame, text_gap, text_word, "", "", "", "", ""},
    [RW_DUMP_JSON] = {json_frame, json_gap, json_word, "{\"frames\":[", ",", ",", "]}", "]}\n"},
};
