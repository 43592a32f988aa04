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
    const uint8_t *cie; /* where the CIE begins, which identifies it */
} rw_fde;

/* Where the FDE for the code at `start` is, in bytes from the start of the section. */
typedef struct rw_fde_place {
    uint64_t start, offset;
} rw_fde_place;

/* Appends an rw_fde_place to `places` for each FDE that covers any code. The caller frees those
 * whatever happens. Fails with RW_ERR_MEMORY; or with RW_ERR_CORRUPT, after appending all the
 * entries that it can read. */
rw_status rw_eh_frame_parse(const rw_allocator *allocator, const rw_eh_frame *section,
                            rw_vector *places, rw_error *error);

/* Reads FDEs, and parses a CIE only if it is not that of the FDE before. It begins as zeros, but
 * for `section`. */
typedef struct rw_fde_reader {
    rw_eh_frame section;
    /* The rest is private. */
    rw_fde fde;
    uint64_t encoding;
    bool is_augmented;
} rw_fde_reader;

/* Reads the FDE at a place that rw_eh_frame_parse has listed. It lasts until the next call. */
const rw_fde *rw_read_fde(rw_fde_reader *reader, rw_fde_place place);

/* The next two functions read the unwind tables of a loaded program or library, and never read
 * outside `object`. They are async-signal-safe. */

/* Searches the table in .eh_frame_hdr for the only FDE that can cover `address`. Returns false if
 * `header` is NULL or has no table. A linker omits the table if it cannot parse some entry. */
bool rw_eh_frame_look_up(rw_bytes object, const uint8_t *header, uintptr_t address,
                         uintptr_t *entry);

/* Reads the FDE at `entry`, which may be any number. Returns whether there is one that covers
 * `address`. */
bool rw_eh_frame_read(rw_bytes object, uintptr_t entry, uintptr_t address, rw_fde *fde);
