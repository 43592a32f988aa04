/* Finds the file that a program or shared object was loaded from. The loader's path may be relative
 * to an earlier working directory, or lead to another file by now, so every candidate is compared
 * with what is in memory. */
#pragma once

#include "stackmaps/llvm/elf_file.h"

typedef struct rw_located {
    rw_elf_file file;
    /* Set by a failure if the file is gone, replaced or unreadable, so that its contents are
     * unknown. */
    bool is_lost;
    char mapped_path[PATH_MAX];
} rw_located;

/* The caller closes `found->file` if this succeeds. Fails as rw_elf_open does, and with
 * RW_ERR_VERSION if the file has been replaced. */
rw_status rw_locate(const rw_allocator *allocator, const rw_image *image, rw_located *found,
                    rw_error *error);
