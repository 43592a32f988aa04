/* Validates a pack, without decoding its bodies. */
#pragma once

#include "stackmaps/pack/reader.h"

/* Afterwards no look-up can read outside the pack, each safepoint lies in a body, and each frame
 * and value is one that rw_builder_finish would accept. The unwind tables are left to be checked as
 * they are read. Fails with RW_ERR_CORRUPT or RW_ERR_MEMORY. */
rw_status rw_pack_check(rw_pack_reader *reader, rw_error *error);
