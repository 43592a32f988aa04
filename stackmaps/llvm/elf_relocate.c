/* Applies the relocations that can give a function's address. */
#include "stackmaps/llvm/elf_relocate.h"

#include "stackmaps/llvm/elf_symbols.h"

#include <string.h>

typedef struct relocation_kind {
    uint16_t machine, type;
    uint8_t size;
    bool is_relative_to_place;
} relocation_kind;

/* Recognises the relocations that can give a function's address. Others, such as those for
 * personality routines, change nothing that is read here. A RELATIVE relocation has no symbol, so
 * its value is its addend. */
static const relocation_kind *kind_of(uint16_t machine, uint64_t type)
{
    static const relocation_kind kinds[] = {
        {EM_X86_64, R_X86_64_64, 8, false},      {EM_X86_64, R_X86_64_RELATIVE, 8, false},
        {EM_X86_64, R_X86_64_PC32, 4, true},     {EM_X86_64, R_X86_64_PC64, 8, true},
        {EM_AARCH64, R_AARCH64_ABS64, 8, false}, {EM_AARCH64, R_AARCH64_RELATIVE, 8, false},
        {EM_AARCH64, R_AARCH64_PREL32, 4, true}, {EM_AARCH64, R_AARCH64_PREL64, 8, true},
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (kinds[i].machine == machine && kinds[i].type == type)
            return &kinds[i];
    return NULL;
}

/* Linkers often leave the right value in place already, and a store would copy the page. */
static void patch(uint8_t *place, uint64_t value, size_t size)
{
    if (size == sizeof value ? rw_load_unsigned(place, sizeof value) != value
                             : rw_load_unsigned(place, sizeof(uint32_t)) != (uint32_t)value)
        memcpy(place, &value, size);
}

static void relocate(const rw_elf_file *file, const rw_elf_section *relocations,
                     const rw_elf_section *target, const Elf_Data *bytes)
{
    const rw_elf_symbols table =
        rw_elf_symbols_of(file, elf_getscn(file->elf, relocations->header.sh_link));
    const uint64_t start = file->is_linked ? target->header.sh_addr : 0;
    size_t count;
    const Elf64_Rela *entry =
        rw_elf_items_of(relocations->handle, ELF_T_RELA, sizeof *entry, &count);
    for (; count; count--, entry++) {
        const uint64_t offset = entry->r_offset - start;
        if (offset >= bytes->d_size)
            continue;
        const relocation_kind *kind = kind_of(file->input.machine, ELF64_R_TYPE(entry->r_info));
        if (!kind || bytes->d_size - offset < kind->size)
            continue;
        uint64_t value = (uint64_t)entry->r_addend +
                         rw_elf_symbol_address(file, &table, ELF64_R_SYM(entry->r_info));
        if (kind->is_relative_to_place)
            value -= rw_elf_address_of(file, target) + offset;
        patch((uint8_t *)bytes->d_buf + offset, value, kind->size);
    }
}

/* In a linked file, only the dynamic relocations remain to be applied, and only to loaded
 * sections. */
static bool applies_to(const rw_elf_file *file, const rw_elf_section *relocations,
                       const rw_elf_section *target)
{
    if (relocations->header.sh_type != SHT_RELA)
        return false;
    if (file->is_linked)
        return relocations->header.sh_flags & target->header.sh_flags & SHF_ALLOC;
    return relocations->header.sh_info == elf_ndxscn(target->handle);
}

rw_bytes rw_elf_read_section(const rw_elf_file *file, const rw_elf_section *target, bool relocates)
{
    if (!target->handle || target->header.sh_type == SHT_NOBITS)
        return (rw_bytes){0};
    const Elf_Data *bytes = elf_rawdata(target->handle, NULL);
    if (!bytes)
        return (rw_bytes){.overrun = true};
    for (rw_elf_section at = {0}; relocates && rw_elf_next_section(file, &at);)
        if (applies_to(file, &at, target))
            relocate(file, &at, target, bytes);
    return (rw_bytes){bytes->d_buf, bytes->d_size, false};
}
