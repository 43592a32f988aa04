/* Reads symbol tables in bulk, where libelf would take a call for each symbol. */
#include "stackmaps/llvm/elf_symbols.h"

#include "base/sort.h"

rw_elf_symbols rw_elf_symbols_of(const rw_elf_file *file, Elf_Scn *symbols)
{
    Elf_Scn *large_indexes =
        file->is_linked ? NULL : rw_elf_section_typed(file, SHT_SYMTAB_SHNDX).handle;
    rw_elf_symbols table;
    table.symbols = rw_elf_items_of(symbols, ELF_T_SYM, sizeof *table.symbols, &table.count);
    table.large_indexes =
        rw_elf_items_of(large_indexes, ELF_T_WORD, sizeof *table.large_indexes, &table.large_count);
    return table;
}

uint64_t rw_elf_symbol_address(const rw_elf_file *file, const rw_elf_symbols *table, size_t index)
{
    if (index >= table->count)
        return 0;
    const Elf64_Sym *symbol = &table->symbols[index];
    size_t home = symbol->st_shndx;
    if (home == SHN_XINDEX)
        home = index < table->large_count ? table->large_indexes[index] : SHN_UNDEF;
    if (home == SHN_UNDEF)
        return 0;
    return symbol->st_value +
           (file->is_linked ? 0 : rw_elf_section_of(elf_getscn(file->elf, home)).header.sh_offset);
}

/* The string table with this index, up to its last terminator. */
static rw_bytes strings_of(const rw_elf_file *file, size_t index)
{
    rw_elf_section table = rw_elf_section_of(elf_getscn(file->elf, index));
    rw_bytes strings = {0};
    if (table.header.sh_type != SHT_STRTAB ||
        (table.header.sh_flags & SHF_COMPRESSED && elf_compress(table.handle, 0, 0) < 0))
        return strings;
    strings.at = rw_elf_items_of(table.handle, ELF_T_BYTE, 1, &strings.left);
    while (strings.left && strings.at[strings.left - 1] != '\0')
        strings.left--;
    return strings;
}

/* While they are sorted, the symbols lead to their entries in the table instead of their names. */
typedef union listed_symbol {
    struct {
        uint64_t address;
        const Elf64_Sym *entry;
    };
    rw_llvm_symbol named;
} listed_symbol;

/* Names the sorted symbols. A function of no bytes has the address of the next function, so its
 * symbol is left out if that address has one with a size. */
static void name_symbols(rw_vector *listed, rw_bytes strings)
{
    listed_symbol *symbols = listed->items;
    uint32_t kept = 0;
    for (uint32_t at = 0, end = 0; at < listed->count;) {
        bool has_size = false;
        for (; end < listed->count && symbols[end].address == symbols[at].address; end++)
            has_size |= symbols[end].entry->st_size != 0;
        for (; at < end; at++)
            if (symbols[at].entry->st_size != 0 || !has_size)
                symbols[kept++].named = (rw_llvm_symbol){
                    symbols[at].address, (const char *)strings.at + symbols[at].entry->st_name};
    }
    listed->count = kept;
}

bool rw_elf_read_functions(rw_elf_file *file, const rw_elf_section *from)
{
    const rw_elf_symbols table = rw_elf_symbols_of(file, from->handle);
    const rw_bytes strings = strings_of(file, from->header.sh_link);
    if (!rw_vector_reserve(&file->symbols, file->allocator, table.count, sizeof(listed_symbol)))
        return false;
    listed_symbol *listed = file->symbols.items;
    for (size_t i = 0; i < table.count; i++) {
        const Elf64_Sym *entry = &table.symbols[i];
        bool is_wanted = ELF64_ST_TYPE(entry->st_info) == STT_FUNC && entry->st_name < strings.left;
        uint64_t address = is_wanted ? rw_elf_symbol_address(file, &table, i) : 0;
        if (address)
            listed[file->symbols.count++] = (listed_symbol){.address = address, .entry = entry};
    }
    if (!rw_sort_by_key(&file->symbols, file->allocator, sizeof *listed))
        return false;
    name_symbols(&file->symbols, strings);
    return true;
}
