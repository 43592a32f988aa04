/* Finds the file that a program or shared object was loaded from. The loader's name for it may be
 * relative to another folder, or lead to another file by now, so no file is taken on trust. */
#pragma once

#include "stackmaps/llvm/elf_file.h"

#include <limits.h>

typedef struct rw_located {
    rw_elf_file file;
    /* After a failure: the file is gone, replaced or unreadable, whatever it had in it. */
    bool is_lost;
    char mapped_path[PATH_MAX];
} rw_located;

/* The caller closes `found->file` if this succeeds. Fails as rw_elf_open does, and with
 * RW_ERR_VERSION if the file has been replaced. */
rw_status rw_locate(const rw_allocator *allocator, const rw_image *image, rw_located *found,
                    rw_error *error);
