/* Finds and relocates an ELF file's sections and symbols, with libelf. */
#include "stackmaps/llvm/elf_file.h"

#include "base/bytes.h"
#include "base/fail.h"
#include "base/hash.h"
#include "base/sort.h"
#include "base/vector.h"
#include "os/files.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>

#define BUILD_ID ".note.gnu.build-id"
#define MAP_FILE ".rootwalk_map"

/* A missing section has a NULL handle and a header of zeros. */
typedef struct section {
    Elf_Scn *handle;
    GElf_Shdr header;
} section;

static section section_of(Elf_Scn *handle)
{
    section found = {.handle = handle};
    return gelf_getshdr(handle, &found.header) ? found : (section){0};
}

/* Iterates over the sections. `*at` is a missing section before the first, and after the last. */
static bool next_section(const rw_elf_file *file, section *at)
{
    *at = section_of(elf_nextscn(file->elf, at->handle));
    return at->handle != NULL;
}

static section section_named(const rw_elf_file *file, const char *wanted)
{
    section at = {0};
    while (next_section(file, &at)) {
        const char *name = elf_strptr(file->elf, file->section_names, at.header.sh_name);
        if (name && strcmp(name, wanted) == 0)
            break;
    }
    return at;
}

static section section_typed(const rw_elf_file *file, uint32_t type)
{
    section at = {0};
    while (next_section(file, &at) && at.header.sh_type != type)
        continue;
    return at;
}

static uint64_t address_of(const rw_elf_file *file, const section *of)
{
    return file->is_linked ? of->header.sh_addr : of->header.sh_offset;
}

/* The items of a section, which libelf has aligned; or none, unless they are of this type. */
static const void *items_of(Elf_Scn *handle, Elf_Type type, size_t item_size, size_t *count)
{
    const Elf_Data *data = elf_getdata(handle, NULL);
    *count = data && data->d_buf && data->d_type == type ? data->d_size / item_size : 0;
    return *count ? data->d_buf : NULL;
}

typedef struct symbol_table {
    const Elf64_Sym *symbols;
    const Elf32_Word *large_indexes;
    size_t count, large_count;
} symbol_table;

static symbol_table table_of(const rw_elf_file *file, Elf_Scn *symbols)
{
    Elf_Scn *large_indexes = file->is_linked ? NULL : section_typed(file, SHT_SYMTAB_SHNDX).handle;
    symbol_table table;
    table.symbols = items_of(symbols, ELF_T_SYM, sizeof *table.symbols, &table.count);
    table.large_indexes =
        items_of(large_indexes, ELF_T_WORD, sizeof *table.large_indexes, &table.large_count);
    return table;
}

/* The symbol's address, or 0 if the file does not define it. `index` may be any number. */
static inline uint64_t symbol_address(const rw_elf_file *file, const symbol_table *table,
                                      size_t index)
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
           (file->is_linked ? 0 : section_of(elf_getscn(file->elf, home)).header.sh_offset);
}

/* The string table with this index, up to its last terminator. */
static rw_bytes strings_of(const rw_elf_file *file, size_t index)
{
    section table = section_of(elf_getscn(file->elf, index));
    rw_bytes strings = {0};
    if (table.header.sh_type != SHT_STRTAB ||
        (table.header.sh_flags & SHF_COMPRESSED && elf_compress(table.handle, 0, 0) < 0))
        return strings;
    strings.at = items_of(table.handle, ELF_T_BYTE, 1, &strings.left);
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

/* Lists the function symbols. Returns false for lack of memory. */
static bool read_symbols(rw_elf_file *file, const section *from)
{
    const symbol_table table = table_of(file, from->handle);
    const rw_bytes strings = strings_of(file, from->header.sh_link);
    if (!rw_vector_reserve(&file->symbols, file->allocator, table.count, sizeof(listed_symbol)))
        return false;
    listed_symbol *listed = file->symbols.items;
    for (size_t i = 0; i < table.count; i++) {
        const Elf64_Sym *entry = &table.symbols[i];
        bool is_wanted = ELF64_ST_TYPE(entry->st_info) == STT_FUNC && entry->st_name < strings.left;
        uint64_t address = is_wanted ? symbol_address(file, &table, i) : 0;
        if (address)
            listed[file->symbols.count++] = (listed_symbol){.address = address, .entry = entry};
    }
    if (!rw_sort_by_key(&file->symbols, file->allocator, sizeof *listed))
        return false;
    name_symbols(&file->symbols, strings);
    return true;
}

/* The section's bytes; or none, unless they all lie in the file. */
static rw_bytes contents_of(const rw_elf_file *file, const GElf_Shdr *part)
{
    rw_bytes whole = {0};
    whole.at = (const uint8_t *)elf_rawfile(file->elf, &whole.left);
    rw_take(&whole, part->sh_offset);
    return rw_take(&whole, part->sh_type == SHT_NOBITS ? 0 : part->sh_size);
}

static section code_section_at(const rw_elf_file *file, uint64_t address)
{
    section at = {0};
    while (next_section(file, &at))
        if (at.header.sh_flags & SHF_EXECINSTR && address - at.header.sh_addr < at.header.sh_size)
            break;
    return at;
}

/* The `fetch` of the file's rw_machine_code. An object file may have a section for each function,
 * but no section need be found there, because an address is an offset in the file. */
static rw_bytes fetch_code(void *context, uint64_t address)
{
    const rw_elf_file *file = context;
    GElf_Shdr part = {0};
    if (file->is_linked)
        part = code_section_at(file, address).header;
    else
        elf_rawfile(file->elf, &part.sh_size);
    rw_bytes code = contents_of(file, &part);
    rw_take(&code, address - part.sh_addr);
    return code;
}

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

static void relocate(const rw_elf_file *file, const section *relocations, const section *target,
                     const Elf_Data *bytes)
{
    const symbol_table table = table_of(file, elf_getscn(file->elf, relocations->header.sh_link));
    const uint64_t start = file->is_linked ? target->header.sh_addr : 0;
    size_t count;
    const Elf64_Rela *entry = items_of(relocations->handle, ELF_T_RELA, sizeof *entry, &count);
    for (; count; count--, entry++) {
        const uint64_t offset = entry->r_offset - start;
        if (offset >= bytes->d_size)
            continue;
        const relocation_kind *kind = kind_of(file->input.machine, ELF64_R_TYPE(entry->r_info));
        if (!kind || bytes->d_size - offset < kind->size)
            continue;
        uint64_t value =
            (uint64_t)entry->r_addend + symbol_address(file, &table, ELF64_R_SYM(entry->r_info));
        if (kind->is_relative_to_place)
            value -= address_of(file, target) + offset;
        patch((uint8_t *)bytes->d_buf + offset, value, kind->size);
    }
}

/* In a linked file, only the dynamic relocations remain to be applied, and only to loaded
 * sections. */
static bool applies_to(const rw_elf_file *file, const section *relocations, const section *target)
{
    if (relocations->header.sh_type != SHT_RELA)
        return false;
    if (file->is_linked)
        return relocations->header.sh_flags & target->header.sh_flags & SHF_ALLOC;
    return relocations->header.sh_info == elf_ndxscn(target->handle);
}

/* The file is mapped privately, so its bytes are relocated in place. */
static rw_bytes read_section(const rw_elf_file *file, const section *target, bool relocates)
{
    if (!target->handle || target->header.sh_type == SHT_NOBITS)
        return (rw_bytes){0};
    const Elf_Data *bytes = elf_rawdata(target->handle, NULL);
    if (!bytes)
        return (rw_bytes){.overrun = true};
    for (section at = {0}; relocates && next_section(file, &at);)
        if (applies_to(file, &at, target))
            relocate(file, &at, target, bytes);
    return (rw_bytes){bytes->d_buf, bytes->d_size, false};
}

static rw_status refuse(const rw_elf_file *file, rw_status status, const char *cause,
                        rw_error *error)
{
    return rw_fail_in(error, status, file->input.origin, RW_WHOLE_BODY, "%s", cause);
}

static rw_status read_sections(rw_elf_file *file, rw_error *error)
{
    section stackmaps = section_named(file, ".llvm_stackmaps");
    section renamed = section_named(file, "llvm_stackmaps");
    section eh_frame = section_named(file, ".eh_frame");
    if (stackmaps.handle && renamed.handle)
        return refuse(file, RW_ERR_USAGE,
                      "it has both .llvm_stackmaps and llvm_stackmaps; rename the section in "
                      "every object file, or in none",
                      error);
    rw_llvm_input *input = &file->input;
    if (renamed.handle)
        stackmaps = renamed;
    if (stackmaps.header.sh_flags & SHF_COMPRESSED)
        return refuse(file, RW_ERR_USAGE,
                      "its stack-map section is compressed; link without compressing that section",
                      error);
    input->stackmaps = read_section(file, &stackmaps, true);
    input->is_unloaded = file->is_linked && !(stackmaps.header.sh_flags & SHF_ALLOC);
    input->code = (rw_machine_code){fetch_code, .context = file};
    file->stackmaps_address = stackmaps.header.sh_addr;
    /* Most files that a program has loaded have no stack maps, and many relocations. */
    bool relocates = input->stackmaps.left || !file->is_linked;
    input->eh_frame =
        (rw_eh_frame){read_section(file, &eh_frame, relocates), address_of(file, &eh_frame)};
    if (input->stackmaps.overrun || input->eh_frame.bytes.overrun)
        return refuse(file, RW_ERR_CORRUPT, "a section lies outside the file", error);
    section symbols = section_typed(file, SHT_SYMTAB);
    if (!symbols.handle)
        symbols = section_typed(file, SHT_DYNSYM);
    if (input->stackmaps.left && !read_symbols(file, &symbols))
        return refuse(file, RW_ERR_MEMORY, "out of memory for its symbols", error);
    input->symbols = file->symbols.items;
    input->symbol_count = file->symbols.count;
    return RW_OK;
}

rw_status rw_elf_open(const rw_allocator *allocator, const char *path, rw_elf_file *file,
                      rw_error *error)
{
    *file = (rw_elf_file){.input.origin = path, .allocator = allocator};
    file->descriptor = rw_os_open(path);
    if (file->descriptor == RW_NOT_REGULAR)
        return refuse(file, RW_ERR_CORRUPT, "it is not a regular file", error);
    if (file->descriptor < 0) {
        file->open_failure = errno;
        return rw_fail_in(error, RW_ERR_SYSTEM, path, RW_WHOLE_BODY, "cannot open it: %s",
                          strerror(errno));
    }
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->descriptor, ELF_C_READ_MMAP_PRIVATE, NULL);
    GElf_Ehdr header;
    size_t sections;
    /* libelf takes a file that has lost its section headers for one that has no sections. */
    if (!gelf_getehdr(file->elf, &header) || elf_getshdrstrndx(file->elf, &file->section_names) ||
        elf_getshdrnum(file->elf, &sections) || sections < header.e_shnum)
        return refuse(file, RW_ERR_CORRUPT, "it is not an ELF file, or is truncated", error);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
        return refuse(file, RW_ERR_VERSION,
                      "it is for another processor; compile for 64-bit little-endian x86-64 or "
                      "AArch64",
                      error);
    file->input.machine = header.e_machine;
    file->is_linked = header.e_type != ET_REL;
    file->has_sections = sections > 0;
    file->has_map_file = file->is_linked && section_named(file, MAP_FILE).handle;
    file->has_build_id = section_named(file, BUILD_ID).header.sh_flags & SHF_ALLOC;
    return read_sections(file, error);
}

void rw_elf_close(rw_elf_file *file)
{
    rw_vector_free(&file->symbols, file->allocator, sizeof(rw_llvm_symbol));
    elf_end(file->elf);
    rw_os_close(file->descriptor);
}

/* The range from the first section of code to the end of the last. It is empty unless those
 * sections are laid out in memory as they are in the file. */
static GElf_Shdr code_span(const rw_elf_file *file)
{
    GElf_Shdr span = {0};
    for (section at = {0}; next_section(file, &at);) {
        if (!(at.header.sh_flags & SHF_EXECINSTR))
            continue;
        if (span.sh_size == 0)
            span = at.header;
        if (at.header.sh_addr - at.header.sh_offset != span.sh_addr - span.sh_offset)
            return (GElf_Shdr){0};
        span.sh_size = at.header.sh_addr + at.header.sh_size - span.sh_addr;
    }
    return span;
}

rw_status rw_elf_identity(const rw_elf_file *file, uint64_t *address, rw_bytes *bytes,
                          rw_error *error)
{
    GElf_Shdr part = file->has_build_id ? section_named(file, BUILD_ID).header : code_span(file);
    *address = part.sh_addr;
    *bytes = contents_of(file, &part);
    if (bytes->left == 0)
        return refuse(file, RW_ERR_USAGE,
                      "it has no build ID, and its code is not in one piece; link with --build-id",
                      error);
    return RW_OK;
}

rw_status rw_elf_fingerprint(const rw_elf_file *file, rw_fingerprint *fingerprint, rw_error *error)
{
    uint64_t address;
    rw_bytes bytes;
    RW_TRY(rw_elf_identity(file, &address, &bytes, error));
    *fingerprint =
        (rw_fingerprint){address, bytes.left, rw_hash(RW_HASH_SEED, bytes.at, bytes.left)};
    return RW_OK;
}

rw_status rw_elf_map_embedded(const rw_elf_file *file, rw_bytes *mapped, rw_error *error)
{
    GElf_Shdr part = section_named(file, MAP_FILE).header;
    if (contents_of(file, &part).left == 0)
        return refuse(file, RW_ERR_CORRUPT,
                      "its section " MAP_FILE " is empty, or lies outside the file", error);
    if (part.sh_offset % sizeof(rw_word))
        return refuse(file, RW_ERR_USAGE,
                      "its section " MAP_FILE
                      " is not aligned; run objcopy --set-section-alignment " MAP_FILE "=8",
                      error);
    if (rw_os_map_part(file->descriptor, part.sh_offset, part.sh_size, mapped))
        return RW_OK;
    return rw_fail_in(error, RW_ERR_SYSTEM, file->input.origin, RW_WHOLE_BODY,
                      "cannot map its section " MAP_FILE ": %s", strerror(errno));
}

bool rw_elf_has_segments_of(const rw_elf_file *file, const rw_image *image)
{
    size_t count;
    const Elf64_Phdr *segments = elf64_getphdr(file->elf);
    return segments && elf_getphdrnum(file->elf, &count) == 0 && count == image->segment_count &&
           memcmp(segments, image->segments, count * sizeof *segments) == 0;
}

static bool has_comment(const rw_elf_file *file, const char *word)
{
    section comment = section_named(file, ".comment");
    rw_bytes text = contents_of(file, &comment.header);
    for (size_t size = strlen(word); text.left >= size; rw_take(&text, 1))
        if (memcmp(text.at, word, size) == 0)
            return true;
    return false;
}

/* GNU ld cannot fold. lld, mold and gold can, but not in a section whose name is a C identifier. */
bool rw_elf_may_be_folded(const rw_elf_file *file, uint64_t address)
{
    section home = code_section_at(file, address);
    const char *name = elf_strptr(file->elf, file->section_names, home.header.sh_name);
    return name && strchr(name, '.') &&
           (has_comment(file, "LLD") || has_comment(file, "mold") ||
            section_named(file, ".note.gnu.gold-version").handle);
}
