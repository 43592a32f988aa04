/* Writes a dump as text or as JSON. docs/debugging.md describes both. */
#include "roots/debug/dump_format.h"

#include <string.h>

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
    rw_putf(text, "+- %-11s ", kind);
    rw_put_name(text, has_function(frame) ? frame->name : records[frame->kind], SIZE_MAX);
    if (frame->kind == RW_FRAME_COMPILED && frame->level == 0)
        rw_putf(text, "+0x%" PRIxPTR, rw_code_offset(frame->code, frame->pc));
    if (has_function(frame))
        rw_putf(text, " at position %u", frame->position);
    end_line(text, remark);
}

static void put_after(rw_text *text, const char *separator, const char *entry)
{
    if (entry)
        rw_putf(text, "%s%s", separator, entry);
}

static void text_word(rw_text *text, const rw_dumped_word *word)
{
    rw_putf(text, "|  %-11s 0x%016" PRIx64 "  %s", word->location, word->value,
            strcmp(word->role, "return") ? word->role : "return address");
    put_after(text, " ", word->reg);
    put_after(text, ", ", word->type && strcmp(word->type, "ref") != 0 ? word->type : NULL);
    put_after(text, ", ", word->content);
    put_after(text, ", ", word->is_patched ? "patched" : NULL);
    if (word->base)
        rw_putf(text, " from %s by %+" PRId64, word->base, word->distance);
    end_line(text, word->remark);
}

/* Writes a member of a JSON object, unless the value is NULL. */
static void put_string(rw_text *text, const char *key, const char *value)
{
    if (value) {
        rw_putf(text, ",\"%s\":", key);
        rw_put_json(text, value);
    }
}

/* Writes the value as a string, since many readers of JSON round numbers above 2^53. */
static void put_bits(rw_text *text, const char *key, uint64_t value)
{
    rw_putf(text, ",\"%s\":\"0x%" PRIx64 "\"", key, value);
}

static void json_frame(rw_text *text, const rw_frame *frame, const char *kind, const char *remark)
{
    rw_putf(text, "\n{\"kind\":\"%s\"", kind);
    if (has_function(frame)) {
        put_string(text, "name", frame->name);
        rw_putf(text, ",\"position\":%u", frame->position);
    }
    if (frame->kind == RW_FRAME_COMPILED) {
        rw_putf(text, ",\"level\":%u", frame->level);
        rw_putf(text, ",\"offset\":%" PRId64, (int64_t)rw_code_offset(frame->code, frame->pc));
        put_bits(text, "pc", frame->pc);
        put_bits(text, "sp", frame->sp);
        put_bits(text, "base", frame->base);
    }
    put_string(text, "remark", remark);
    rw_put(text, ",\"words\":[");
}

static void json_word(rw_text *text, const rw_dumped_word *word)
{
    rw_putf(text, "\n {\"role\":\"%s\",\"location\":\"%s\"", word->role, word->location);
    put_bits(text, "address", (uintptr_t)word->address);
    put_bits(text, "value", word->value);
    put_string(text, "type", word->type);
    put_string(text, "content", word->content);
    put_string(text, "register", word->reg);
    put_string(text, "base", word->base);
    if (word->base)
        rw_putf(text, ",\"distance\":%" PRId64, word->distance);
    if (word->is_patched)
        rw_put(text, ",\"patched\":true");
    put_string(text, "remark", word->remark);
    rw_put(text, "}");
}

const rw_dump_style rw_dump_styles[] = {
    [RW_DUMP_TEXT] = {text_frame, text_word, "+- gap         ", "\n", "", "", "", "", ""},
    [RW_DUMP_JSON] = {json_frame, json_word, "\n{\"kind\":\"gap\",\"reason\":\"", "\",\"words\":[",
                      "{\"frames\":[", ",", ",", "]}", "]}\n"},
};
