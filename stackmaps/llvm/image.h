/* Finds the loaded program or shared object at an address, and tells which build of it is
 * loaded. */
#pragma once

#include "os/files.h"

#include <rootwalk/status.h>

/* Identifies a build by the hash of some bytes that loading and stripping leave alone: the build
 * ID's note, or all of the code if there is no build ID. `address` is as in the file. */
typedef struct rw_fingerprint {
    uint64_t address, size, hash;
} rw_fingerprint;

/* Fails with RW_ERR_USAGE if no loaded object contains `address`. */
rw_status rw_image_find(const void *address, rw_image *image, rw_error *error);

bool rw_is_loaded_code(const void *address);

bool rw_image_matches(const rw_image *image, const rw_fingerprint *fingerprint);
