/* A map file holds the maps of one build of a binary. docs/map-format.md specifies it. */
#pragma once

#include "stackmaps/llvm/image.h"
#include "stackmaps/llvm/registrar.h"
#include "stackmaps/map/file_header.h"

typedef struct rw_map_file {
    const char *origin; /* the file's name in messages */
    rw_map_file_header header;
    rw_bytes bytes;
} rw_map_file;

/* Reads the header, and checks its version. Safe on any bytes. Fails with RW_ERR_CORRUPT or
 * RW_ERR_VERSION. */
rw_status rw_map_file_parse(const char *origin, rw_bytes bytes, rw_map_file *file, rw_error *error);

/* Validates the file, and gives each map to the sink, unless its `take` is NULL. Fails as the sink,
 * rw_map_load or rw_pack_read does. */
rw_status rw_map_file_load(const rw_allocator *allocator, const rw_map_file *file, rw_map_sink sink,
                           rw_error *error);

/* Registers the image's maps from bytes that os/files.h has mapped, and unmaps those and gives up
 * `lock`, which may be 0, when they are no longer needed. */
rw_status rw_map_file_register(rw_registrar *registrar, const rw_image *image, const char *origin,
                               rw_bytes mapped, rw_file_lock lock, rw_error *error);
