/* The words that a dump finds, and the two styles in which it writes them. */
#pragma once

#include "roots/debug/frame_slots.h"

#include <rootwalk/dump.h>

typedef struct rw_dumped_word {
    const char *role, *location;
    const void *address;
    rw_word value;
    /* These may be NULL: */
    const char *type, *content; /* of a root */
    const char *base;           /* the location of a derived pointer's base */
    const char *reg;            /* the register that is saved here */
    const char *remark;
    int64_t distance; /* from the base */
    bool is_patched;  /* the word is a return address that a barrier has replaced */
} rw_dumped_word;

/* A dump opens each frame or gap, writes its words, and then writes `close`. */
typedef struct rw_dump_style {
    void (*frame)(rw_text *text, const rw_frame *frame, const char *kind, const char *remark);
    void (*word)(rw_text *text, const rw_dumped_word *word);
    const char *before_gap, *after_gap; /* around the reason for a gap in the walk */
    const char *begin, *between_frames, *between_words, *close, *end;
} rw_dump_style;

/* Indexed by rw_dump_format. */
extern const rw_dump_style rw_dump_styles[2];
