/* Writes map files. */
#pragma once

#include "stackmaps/llvm/input.h"

#include <rootwalk/pack.h>

rw_map_sink rw_packer_sink(rw_packer *packer);

/* Writes the packer's maps to `path`. A failure leaves an earlier file whole, and a success does no
 * harm to a process that is using the earlier file. */
rw_status rw_map_file_write(rw_packer *packer, const rw_fingerprint *fingerprint, const char *path,
                            rw_error *error);
