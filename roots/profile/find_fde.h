/* Finds the unwind entry of an address in the program or a library, however that was linked. It
 * opens no file, takes no lock, and is async-signal-safe. */
#pragma once

#include "os/os.h"
#include "stackmaps/dwarf/eh_frame.h"

enum { RW_FDE_HINTS = 256 };

/* A cache of the FDEs that searches have found, hashed by the code's address; 0 is an empty entry.
 * Each is checked before use, so threads may race, and objects may be unloaded. */
typedef struct rw_fde_hints {
    atomic_uintptr_t entries[RW_FDE_HINTS];
} rw_fde_hints;

/* The readable segment that holds `address`; or no bytes. */
rw_bytes rw_loaded_segment(const rw_loaded_object *object, uintptr_t address);

bool rw_loaded_fde(const rw_loaded_object *object, rw_fde_hints *hints, uintptr_t address,
                   rw_fde *fde);
