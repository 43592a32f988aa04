/* Finds the sections of an open ELF file, and their contents. */
#pragma once

#include "base/bytes.h"
#include "stackmaps/llvm/elf_file.h"

#include <gelf.h>

/* A missing section has a NULL handle and a header of zeros. */
typedef struct rw_elf_section {
    Elf_Scn *handle;
    GElf_Shdr header;
} rw_elf_section;

rw_elf_section rw_elf_section_of(Elf_Scn *handle);

/* Iterates over the sections. `*at` is a missing section before the first, and after the last. */
bool rw_elf_next_section(const rw_elf_file *file, rw_elf_section *at);

/* These three give the first section that fits, or a missing one. */
rw_elf_section rw_elf_section_named(const rw_elf_file *file, const char *wanted);
rw_elf_section rw_elf_section_typed(const rw_elf_file *file, uint32_t type);
rw_elf_section rw_elf_code_section_at(const rw_elf_file *file, uint64_t address);

/* In an object file, this is the section's offset in the file. */
uint64_t rw_elf_address_of(const rw_elf_file *file, const rw_elf_section *of);

/* The items of a section, which libelf has aligned; or none, unless they are of this type. */
const void *rw_elf_items_of(Elf_Scn *handle, Elf_Type type, size_t item_size, size_t *count);

/* The section's bytes; or none, unless they all lie in the file. */
rw_bytes rw_elf_contents_of(const rw_elf_file *file, const GElf_Shdr *part);
