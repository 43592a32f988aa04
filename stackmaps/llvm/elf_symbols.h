/* The addresses of an ELF file's symbols, and the names of its functions. */
#pragma once

#include "stackmaps/llvm/elf_section.h"

/* A symbol table, with the indexes of sections that are too large for its entries. */
typedef struct rw_elf_symbols {
    const Elf64_Sym *symbols;
    const Elf32_Word *large_indexes;
    size_t count, large_count;
} rw_elf_symbols;

rw_elf_symbols rw_elf_symbols_of(const rw_elf_file *file, Elf_Scn *symbols);

/* The symbol's address, or 0 if the file does not define it. `index` may be any number. */
uint64_t rw_elf_symbol_address(const rw_elf_file *file, const rw_elf_symbols *table, size_t index);

/* Fills the file's `symbols` with its functions, by address. Returns false for lack of memory. */
bool rw_elf_read_functions(rw_elf_file *file, const rw_elf_section *from);
