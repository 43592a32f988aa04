/* A map file holds the stored maps of one build of a binary. docs/map-format.md specifies it. */
#pragma once

#include "stackmaps/llvm/image.h"
#include "stackmaps/llvm/input.h"

#define RW_MAP_FILE_MAGIC "RWMF"

enum { RW_MAP_FILE_VERSION = 1 };

typedef struct rw_map_file_header {
    char magic[4];
    uint16_t version, machine;
    rw_fingerprint fingerprint;
} rw_map_file_header;

/* A parsed map file. `bodies` points into the file's bytes. */
typedef struct rw_map_file {
    const char *origin; /* the file's name in messages */
    rw_map_file_header header;
    rw_bytes bodies;
} rw_map_file;

/* Checks the header and the checksum, but not the maps. Safe on any bytes. Fails with
 * RW_ERR_CORRUPT or RW_ERR_VERSION. */
rw_status rw_map_file_parse(const char *origin, rw_bytes bytes, rw_map_file *file, rw_error *error);

/* Loads each map and gives it to the sink. Fails as the sink or rw_map_load does. */
rw_status rw_map_file_load(const rw_allocator *allocator, const rw_map_file *file, rw_map_sink sink,
                           rw_error *error);
