/* Goes through the section headers that libelf has read. */
#include "stackmaps/llvm/elf_section.h"

#include <string.h>

rw_elf_section rw_elf_section_of(Elf_Scn *handle)
{
    rw_elf_section found = {.handle = handle};
    return gelf_getshdr(handle, &found.header) ? found : (rw_elf_section){0};
}

bool rw_elf_next_section(const rw_elf_file *file, rw_elf_section *at)
{
    *at = rw_elf_section_of(elf_nextscn(file->elf, at->handle));
    return at->handle != NULL;
}

rw_elf_section rw_elf_section_named(const rw_elf_file *file, const char *wanted)
{
    rw_elf_section at = {0};
    while (rw_elf_next_section(file, &at)) {
        const char *name = elf_strptr(file->elf, file->section_names, at.header.sh_name);
        if (name && strcmp(name, wanted) == 0)
            break;
    }
    return at;
}

rw_elf_section rw_elf_section_typed(const rw_elf_file *file, uint32_t type)
{
    rw_elf_section at = {0};
    while (rw_elf_next_section(file, &at) && at.header.sh_type != type)
        continue;
    return at;
}

uint64_t rw_elf_address_of(const rw_elf_file *file, const rw_elf_section *of)
{
    return file->is_linked ? of->header.sh_addr : of->header.sh_offset;
}

const void *rw_elf_items_of(Elf_Scn *handle, Elf_Type type, size_t item_size, size_t *count)
{
    const Elf_Data *data = elf_getdata(handle, NULL);
    *count = data && data->d_buf && data->d_type == type ? data->d_size / item_size : 0;
    return *count ? data->d_buf : NULL;
}

rw_bytes rw_elf_contents_of(const rw_elf_file *file, const GElf_Shdr *part)
{
    rw_bytes whole = {0};
    whole.at = (const uint8_t *)elf_rawfile(file->elf, &whole.left);
    rw_take(&whole, part->sh_offset);
    return rw_take(&whole, part->sh_type == SHT_NOBITS ? 0 : part->sh_size);
}

rw_elf_section rw_elf_code_section_at(const rw_elf_file *file, uint64_t address)
{
    rw_elf_section at = {0};
    while (rw_elf_next_section(file, &at))
        if (at.header.sh_flags & SHF_EXECINSTR && address - at.header.sh_addr < at.header.sh_size)
            break;
    return at;
}
