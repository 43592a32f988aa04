/* Writes a file so that a failure leaves the earlier one whole. */
#pragma once

#include "base/bytes.h"

/* Symbolic links are followed and stay, and the file keeps its mode and owner. A pipe, a device or
 * an open descriptor such as /dev/stdout is simply written to. Returns 0, or an errno. */
int rw_replace_file(const char *path, rw_bytes contents);
