/* Parses .eh_frame, for any processor. Safe on any bytes.
 *
 * A frame description entry (FDE) covers one function. Its instructions continue those of a common
 * information entry (CIE), which many FDEs share. */
#pragma once

#include "base/bytes.h"
#include "base/vector.h"

#include <rootwalk/status.h>

typedef struct rw_eh_frame {
    rw_bytes bytes;
    uint64_t address; /* of the first byte, since most pointers in it are relative */
} rw_eh_frame;

/* An FDE, with what it needs of its CIE. It points into the section. */
typedef struct rw_fde {
    uint64_t start, size;
    uint64_t code_factor, data_factor, return_column;
    rw_bytes initial, instructions; /* the CIE's instructions, and the FDE's */
    bool uses_key_b;                /* which key signs the return address, if any does */
    bool is_signal_frame;
} rw_fde;

/* Appends each rw_fde that covers any code to `fdes`, which the caller frees whatever happens.
 * Fails with RW_ERR_MEMORY; or with RW_ERR_CORRUPT, after appending all the entries it can read. */
rw_status rw_eh_frame_parse(const rw_allocator *allocator, const rw_eh_frame *section,
                            rw_vector *fdes, rw_error *error);

/* The next two functions read the unwind tables of a loaded program or library, and never read
 * outside `object`. They are async-signal-safe. */

/* Searches the table in .eh_frame_hdr for the only FDE that can cover `address`. Returns false if
 * `header` is NULL or has no table. A linker omits the table if it cannot parse some entry. */
bool rw_eh_frame_look_up(rw_bytes object, const uint8_t *header, uintptr_t address,
                         uintptr_t *entry);

/* Reads the FDE at `entry`, which may be any number. Returns whether there is one that covers
 * `address`. */
bool rw_eh_frame_read(rw_bytes object, uintptr_t entry, uintptr_t address, rw_fde *fde);
