/* Opens an ELF file with libelf, gathers what the importer reads, and identifies the build. */
#include "stackmaps/llvm/elf_file.h"

#include "base/bytes.h"
#include "base/fail.h"
#include "base/hash.h"
#include "base/vector.h"
#include "os/files.h"
#include "stackmaps/llvm/elf_relocate.h"
#include "stackmaps/llvm/elf_symbols.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>

#define BUILD_ID ".note.gnu.build-id"
#define MAP_FILE ".rootwalk_map"

/* The `fetch` of the file's rw_machine_code. An object file may have a section for each function,
 * but no section need be found there, because an address is an offset in the file. */
static rw_bytes fetch_code(void *context, uint64_t address)
{
    const rw_elf_file *file = context;
    GElf_Shdr part = {0};
    if (file->is_linked)
        part = rw_elf_code_section_at(file, address).header;
    else
        elf_rawfile(file->elf, &part.sh_size);
    rw_bytes code = rw_elf_contents_of(file, &part);
    rw_take(&code, address - part.sh_addr);
    return code;
}

static rw_status refuse(const rw_elf_file *file, rw_status status, const char *cause,
                        rw_error *error)
{
    return rw_fail_in(error, status, file->input.origin, RW_WHOLE_BODY, "%s", cause);
}

static rw_status read_sections(rw_elf_file *file, rw_error *error)
{
    rw_elf_section stackmaps = rw_elf_section_named(file, ".llvm_stackmaps");
    rw_elf_section renamed = rw_elf_section_named(file, "llvm_stackmaps");
    rw_elf_section eh_frame = rw_elf_section_named(file, ".eh_frame");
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
    input->stackmaps = rw_elf_read_section(file, &stackmaps, true);
    input->is_unloaded = file->is_linked && !(stackmaps.header.sh_flags & SHF_ALLOC);
    input->code = (rw_machine_code){fetch_code, .context = file};
    file->stackmaps_address = stackmaps.header.sh_addr;
    /* Most files that a program has loaded have no stack maps, and many relocations. */
    bool relocates = input->stackmaps.left || !file->is_linked;
    input->eh_frame = (rw_eh_frame){rw_elf_read_section(file, &eh_frame, relocates),
                                    rw_elf_address_of(file, &eh_frame)};
    if (input->stackmaps.overrun || input->eh_frame.bytes.overrun)
        return refuse(file, RW_ERR_CORRUPT, "a section lies outside the file", error);
    rw_elf_section symbols = rw_elf_section_typed(file, SHT_SYMTAB);
    if (!symbols.handle)
        symbols = rw_elf_section_typed(file, SHT_DYNSYM);
    if (input->stackmaps.left && !rw_elf_read_functions(file, &symbols))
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
    file->has_map_file = file->is_linked && rw_elf_section_named(file, MAP_FILE).handle;
    file->has_build_id = rw_elf_section_named(file, BUILD_ID).header.sh_flags & SHF_ALLOC;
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
    for (rw_elf_section at = {0}; rw_elf_next_section(file, &at);) {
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
    GElf_Shdr part =
        file->has_build_id ? rw_elf_section_named(file, BUILD_ID).header : code_span(file);
    *address = part.sh_addr;
    *bytes = rw_elf_contents_of(file, &part);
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
    GElf_Shdr part = rw_elf_section_named(file, MAP_FILE).header;
    if (rw_elf_contents_of(file, &part).left == 0)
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
    rw_elf_section comment = rw_elf_section_named(file, ".comment");
    rw_bytes text = rw_elf_contents_of(file, &comment.header);
    for (size_t size = strlen(word); text.left >= size; rw_take(&text, 1))
        if (memcmp(text.at, word, size) == 0)
            return true;
    return false;
}

/* GNU ld cannot fold. lld, mold and gold can, but not in a section whose name is a C identifier. */
bool rw_elf_may_be_folded(const rw_elf_file *file, uint64_t address)
{
    rw_elf_section home = rw_elf_code_section_at(file, address);
    const char *name = elf_strptr(file->elf, file->section_names, home.header.sh_name);
    return name && strchr(name, '.') &&
           (has_comment(file, "LLD") || has_comment(file, "mold") ||
            rw_elf_section_named(file, ".note.gnu.gold-version").handle);
}
