/* Reads an object file, program or shared object from disk, for x86-64 or AArch64.
 *
 * The stack-map section and .eh_frame are relocated as if the file were loaded at its own
 * addresses, with each symbol bound to the file's own definition. So a function's records stay with
 * its code even if the loader has bound its name to something else. In an object file, an address
 * is an offset in the file. */
#pragma once

#include "base/vector.h"
#include "stackmaps/llvm/image.h"
#include "stackmaps/llvm/input.h"

#include <libelf.h>

/* `input` points into the struct, so the struct cannot be copied. */
typedef struct rw_elf_file {
    /* A missing section is empty. Symbols are read only if there are stack maps, and are sorted by
     * address. */
    rw_llvm_input input;
    bool is_linked, has_sections, has_build_id;
    bool has_map_file;          /* in a section of its own */
    int open_failure;           /* an errno, or 0 */
    uint64_t stackmaps_address; /* if the section is loaded */
    const rw_allocator *allocator;
    /* The rest is private to the elf_*.c files. */
    int descriptor;
    Elf *elf;
    size_t section_names;
    rw_vector symbols;
} rw_elf_file;

/* `allocator` and `path` must outlive the file, which the caller closes whatever happens.
 * Fails with RW_ERR_SYSTEM, RW_ERR_USAGE, RW_ERR_CORRUPT, RW_ERR_VERSION or RW_ERR_MEMORY. */
rw_status rw_elf_open(const rw_allocator *allocator, const char *path, rw_elf_file *file,
                      rw_error *error);
void rw_elf_close(rw_elf_file *file);

/* The bytes that identify the build, as rw_fingerprint describes them, and their address. The file
 * must be linked. Fails with RW_ERR_USAGE if it has neither a build ID nor code in one piece. */
rw_status rw_elf_identity(const rw_elf_file *file, uint64_t *address, rw_bytes *bytes,
                          rw_error *error);
/* The same, with the bytes hashed. */
rw_status rw_elf_fingerprint(const rw_elf_file *file, rw_fingerprint *fingerprint, rw_error *error);

/* Maps the section that holds the file's map file. The caller gives it to rw_os_unmap_file. Fails
 * with RW_ERR_CORRUPT, RW_ERR_USAGE or RW_ERR_SYSTEM. */
rw_status rw_elf_map_embedded(const rw_elf_file *file, rw_bytes *mapped, rw_error *error);

/* Whether the file's program headers are the image's. */
bool rw_elf_has_segments_of(const rw_elf_file *file, const rw_image *image);

/* Whether the file was made by a linker that can fold identical functions, and `address` is in a
 * section where it could have. */
bool rw_elf_may_be_folded(const rw_elf_file *file, uint64_t address);
