/* An input file, of any kind that rwmap reads. */
#pragma once

#include "stackmaps/llvm/elf_file.h"
#include "stackmaps/llvm/map_file.h"

typedef enum input_kind { INPUT_OBJECT, INPUT_LINKED, INPUT_MAP_FILE, INPUT_MAP } input_kind;

/* `elf` points into the struct, so the struct cannot be copied. */
typedef struct input {
    const char *path;
    input_kind kind;
    uint16_t machine; /* as in an ELF header */
    rw_allocator allocator;
    rw_bytes bytes;
    rw_elf_file elf;   /* if is_elf */
    rw_bytes embedded; /* if that has a map file in it */
} input;

static inline bool is_elf(const input *file)
{
    return file->kind == INPUT_OBJECT || file->kind == INPUT_LINKED;
}

static inline bool has_map_file(const input *file)
{
    return file->kind == INPUT_MAP_FILE || file->elf.has_map_file;
}

/* The caller closes the file if this succeeds. */
rw_status input_open(const char *path, input *file, rw_error *error);
void input_close(input *file);

/* Parses the map file that the input is, or has in it. */
rw_status input_map_file(const input *file, rw_map_file *maps, rw_error *error);

/* Gives the sink the maps that registering would make or load. */
rw_status input_maps(const input *file, const rw_llvm_options *options, rw_map_sink sink,
                     rw_error *error);

/* Fails with a message that begins with the file's path. */
rw_status input_refuse(const input *file, rw_status status, const char *cause, rw_error *error);

const char *input_kind_name(const input *file);
const char *input_machine_name(const input *file);
