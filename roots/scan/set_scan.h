/* The scan of a group of root sets. */
#pragma once

#include <rootwalk/scan.h>

/* The same as rw_scan_part, but with no effect on claims. The arguments must be valid. */
rw_status rw_scan_group(rw_runtime *runtime, rw_root_group group, uint32_t part, uint32_t parts,
                        const rw_visitor *visitor, rw_error *error);
