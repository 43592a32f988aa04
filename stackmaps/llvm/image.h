/* Finds the loaded program or shared object at an address, and tells which build of it is
 * loaded. */
#pragma once

#include "os/files.h"

#include <rootwalk/pack.h>

/* Fails with RW_ERR_USAGE if no loaded object contains `address`. */
rw_status rw_image_find(const void *address, rw_image *image, rw_error *error);

bool rw_is_loaded_code(const void *address);

/* Whether the image has these bytes at `address`, which is as in the file. */
bool rw_image_has_bytes(const rw_image *image, uint64_t address, rw_bytes bytes);

/* A fingerprint is of some bytes that loading and stripping leave alone. */
bool rw_image_matches(const rw_image *image, const rw_fingerprint *fingerprint);
