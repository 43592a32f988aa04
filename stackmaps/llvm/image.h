/* A program or shared object as it is loaded, and how to tell which build it is. */
#pragma once

#include <link.h>
#include <rootwalk/status.h>
#include <stdbool.h>
#include <stdint.h>

/* Valid while the object stays loaded. */
typedef struct rw_image {
    const char *path; /* as it was at loading; rw_locate finds the file */
    bool is_program;
    uintptr_t bias; /* an address in memory, less the same in the file */
    const Elf64_Phdr *segments;
    size_t segment_count;
} rw_image;

/* The hash of some bytes that loading and stripping leave alone, and that another build does not
 * share: the build ID's note, or all of the code if there is none. The address is the file's. */
typedef struct rw_fingerprint {
    uint64_t address, size, hash;
} rw_fingerprint;

rw_image rw_image_of(const struct dl_phdr_info *info);

/* Fails with RW_ERR_USAGE if no loaded object contains `address`. */
rw_status rw_image_find(const void *address, rw_image *image, rw_error *error);

bool rw_is_loaded_code(const void *address);

bool rw_image_matches(const rw_image *image, const rw_fingerprint *fingerprint);
