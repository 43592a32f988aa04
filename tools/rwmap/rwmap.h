/* rwmap's commands. man/rwmap.1 describes them, and docs/map-format.md their output. */
#pragma once

#include "tools/rwmap/input.h"

/* What the command line asks for. */
typedef struct request {
    rw_llvm_options options;
    bool as_json;
    bool as_maps;       /* dump: an ELF file's maps, not its records */
    const char *binary; /* check: what a map file must be for, or NULL */
    const char *output; /* convert */
} request;

typedef rw_status command(const input *file, const request *asked, rw_error *error);

command run_dump, run_check, run_stats, run_convert;

/* For a linked binary. Writes to stderr. */
rw_status warn_of_folding(const input *file, rw_error *error);
