/* The two forms of a dump. Each writes one function at a time, so a file may be of any size. */
#pragma once

#include "stackmaps/llvm/section.h"
#include "tools/rwmap/rwmap.h"

typedef struct dump dump;

typedef struct dump_form {
    void (*begin)(const dump *out);
    /* `name` is NULL if the function has no symbol. */
    void (*function)(const dump *out, const char *name, rw_llvm_function function);
    void (*map)(const dump *out, uint64_t address, const rw_map *map);
    const char *between, *end;
} dump_form;

extern const dump_form text_form, json_form;

struct dump {
    const input *file;
    const rw_llvm_options *options;
    const dump_form *form;
    bool as_maps, has_begun;
};

typedef struct live_out {
    rw_register reg;
    uint8_t size;
} live_out;

/* Takes the first live-out off a record. False if it has no more. */
bool next_live_out(rw_llvm_record *record, live_out *next);
