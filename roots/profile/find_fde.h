/* Finds the unwind entry of an address in the program or a library, however that was linked. It
 * opens no file, takes no lock, and is async-signal-safe. */
#ifndef ROOTS_SAMPLE_OBJECT_H
#define ROOTS_SAMPLE_OBJECT_H

#include "stackmaps/dwarf/eh_frame.h"

#include <elf.h>
#include <stdatomic.h>

typedef struct rw_loaded_object {
    rw_bytes extent;       /* from its first segment to the end of its last */
    const uint8_t *header; /* its .eh_frame_hdr, or NULL */
    const Elf64_Phdr *segments;
    size_t segment_count;
    uintptr_t bias;
} rw_loaded_object;

enum { RW_FDE_HINTS = 256 };

/* Entries that searches have found, hashed by the code's address. Each is checked before it is
 * used, so threads may race, and objects may be unloaded. Zeros are none. */
typedef struct rw_fde_hints {
    atomic_uintptr_t entries[RW_FDE_HINTS];
} rw_fde_hints;

bool rw_loaded_object_at(uintptr_t address, rw_loaded_object *object);

/* The readable segment that holds `address`; or no bytes. */
rw_bytes rw_loaded_segment(const rw_loaded_object *object, uintptr_t address);

bool rw_loaded_fde(const rw_loaded_object *object, rw_fde_hints *hints, uintptr_t address,
                   rw_fde *fde);

#endif
