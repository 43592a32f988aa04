/* Lists the entries of .eh_frame, for any processor. Safe on any bytes.
 *
 * An FDE covers one function. Its instructions follow those of its CIE, which many FDEs share. */
#pragma once

#include "base/bytes.h"
#include "base/vector.h"

#include <rootwalk/status.h>

typedef struct rw_eh_frame {
    rw_bytes bytes;
    uint64_t address; /* of the first byte, since most pointers in it are relative */
} rw_eh_frame;

/* Points into the section. */
typedef struct rw_fde {
    uint64_t start, size;
    uint64_t code_factor, data_factor, return_column;
    rw_bytes initial, instructions; /* the CIE's, and its own */
    bool uses_key_b;                /* if it signs its return address */
    bool is_signal_frame;
} rw_fde;

/* Appends each rw_fde that covers any code to `fdes`, which the caller frees whatever happens.
 * Fails with RW_ERR_MEMORY; or with RW_ERR_CORRUPT, after appending all the entries it can read. */
rw_status rw_eh_frame_parse(const rw_allocator *allocator, const rw_eh_frame *section,
                            rw_vector *fdes, rw_error *error);

/* The next two are for the program or a library that it has loaded, and read only within `object`.
 * They are async-signal-safe. */

/* Gives the only entry that may cover `address`, by the table in .eh_frame_hdr. Returns false if
 * `header` is NULL or has no table, which linkers leave out if any entry is unknown to them. */
bool rw_eh_frame_look_up(rw_bytes object, const uint8_t *header, uintptr_t address,
                         uintptr_t *entry);

/* Whether there is an FDE at `entry`, which may be any number, and it covers `address`. */
bool rw_eh_frame_read(rw_bytes object, uintptr_t entry, uintptr_t address, rw_fde *fde);
