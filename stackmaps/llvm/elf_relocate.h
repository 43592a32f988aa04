/* Relocates a section of an ELF file, as if the file were loaded at its own addresses. */
#pragma once

#include "stackmaps/llvm/elf_section.h"

/* The section's bytes, with `overrun` set if they lie outside the file. The file is mapped
 * privately, so they are relocated in place. */
rw_bytes rw_elf_read_section(const rw_elf_file *file, const rw_elf_section *target, bool relocates);
