/* Opens a file, tells its kind from its first bytes, and explains the kinds that rwmap cannot
 * read. */
#include "tools/rwmap/input.h"

#include "arch/arch.h"
#include "base/alloc.h"
#include "base/bytes.h"
#include "base/fail.h"
#include "stackmaps/llvm/import.h"
#include "stackmaps/llvm/input.h"
#include "stackmaps/map/format.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

rw_status input_refuse(const input *file, rw_status status, const char *cause, rw_error *error)
{
    return rw_fail_in(error, status, file->path, RW_WHOLE_BODY, "%s", cause);
}

/* Returns why the file cannot be mapped, or NULL. */
static const char *map_descriptor(int descriptor, rw_bytes *bytes)
{
    struct stat about;
    if (descriptor < 0 || fstat(descriptor, &about) != 0)
        return strerror(errno);
    if (!S_ISREG(about.st_mode))
        return S_ISDIR(about.st_mode) ? "it is a directory" : "it is not a regular file";
    if (about.st_size == 0)
        return "it is empty";
    bytes->left = (size_t)about.st_size;
    bytes->at = mmap(NULL, bytes->left, PROT_READ, MAP_PRIVATE, descriptor, 0);
    return bytes->at == MAP_FAILED ? strerror(errno) : NULL;
}

static bool has_at(rw_bytes bytes, size_t offset, const char *magic, size_t size)
{
    rw_take(&bytes, offset);
    rw_bytes head = rw_take(&bytes, size);
    return head.left && memcmp(head.at, magic, size) == 0;
}

static bool begins_with(rw_bytes bytes, const char *magic)
{
    return has_at(bytes, 0, magic, strlen(magic));
}

#define ONLY_ELF "; rwmap reads ELF, so compile for a Linux target"
#define MACH_O "it is a Mach-O file" ONLY_ELF
#define COFF "it is a COFF object file" ONLY_ELF
#define ARCHIVE "it is an archive; give one of its object files, or the linked binary"
#define NO_CODE ", which has no stack maps yet; compile it with llc, or give the linked binary"
#define COMPRESSED(tool) "it is compressed with " tool "; decompress it first"
#define MAGIC(bytes) bytes, sizeof(bytes) - 1

/* Files that are easily given by mistake, and the bytes that they begin with. */
static const struct {
    const char *magic;
    size_t size;
    const char *cause;
} mistakes[] = {
    {MAGIC("\xcf\xfa\xed\xfe"), MACH_O},
    {MAGIC("\xce\xfa\xed\xfe"), MACH_O},
    {MAGIC("\xfe\xed\xfa\xcf"), MACH_O},
    {MAGIC("\xfe\xed\xfa\xce"), MACH_O},
    /* Universal Mach-O files. A Java class has the same magic, but then a version where these have
     * a small count. */
    {MAGIC("\xca\xfe\xba\xbe\0\0\0"), MACH_O},
    {MAGIC("\xca\xfe\xba\xbf"), MACH_O},
    {MAGIC("\x64\x86"), COFF},
    {MAGIC("\x64\xaa"), COFF},
    {MAGIC("\x41\xa6"), COFF},
    {MAGIC("\x4c\x01"), COFF},
    {MAGIC("\xc4\x01"), COFF},
    {MAGIC("\0\0\xff\xff"), COFF},
    {MAGIC("MZ"), "it is a Windows (PE/COFF) binary" ONLY_ELF},
    {MAGIC("\0asm"), "it is a WebAssembly module" ONLY_ELF},
    {MAGIC("!<arch>\n"), ARCHIVE},
    {MAGIC("!<thin>\n"), ARCHIVE},
    {MAGIC("PK\3\4"), "it is a zip archive; unpack it first"},
    {MAGIC("BC\xc0\xde"), "it is LLVM bitcode" NO_CODE},
    {MAGIC("\xde\xc0\x17\x0b"), "it is LLVM bitcode" NO_CODE},
    {MAGIC("; ModuleID"), "it is LLVM IR" NO_CODE},
    {MAGIC("\x1f\x8b"), COMPRESSED("gzip")},
    {MAGIC("BZh"), COMPRESSED("bzip2")},
    {MAGIC("\xfd\x37zXZ\0"), COMPRESSED("xz")},
    {MAGIC("\x5d\0\0"), COMPRESSED("lzma")},
    {MAGIC("\x28\xb5\x2f\xfd"), COMPRESSED("zstd")},
    {MAGIC("\x04\x22\x4d\x18"), COMPRESSED("lz4")},
};

static const char *describe_mistake(rw_bytes bytes)
{
    enum { TAR_MAGIC_AT = 257 };
    if (has_at(bytes, TAR_MAGIC_AT, MAGIC("ustar")))
        return "it is a tar archive; unpack it first";
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++)
        if (has_at(bytes, 0, mistakes[i].magic, mistakes[i].size))
            return mistakes[i].cause;
    return "it is not an ELF file, a map file or a stored map";
}

static rw_status read_kind(input *file, rw_error *error)
{
    if (begins_with(file->bytes, ELFMAG)) {
        rw_status status = rw_elf_open(&file->allocator, file->path, &file->elf, error);
        file->kind = file->elf.is_linked ? INPUT_LINKED : INPUT_OBJECT;
        file->machine = file->elf.input.machine;
        return status == RW_OK && file->elf.has_map_file
                   ? rw_elf_map_embedded(&file->elf, &file->embedded, error)
                   : status;
    }
    if (begins_with(file->bytes, RW_MAP_FILE_MAGIC))
        file->kind = INPUT_MAP_FILE;
    else if (!begins_with(file->bytes, RW_MAP_MAGIC))
        return input_refuse(file, RW_ERR_CORRUPT, describe_mistake(file->bytes), error);
    return RW_OK;
}

rw_status input_open(const char *path, input *file, rw_error *error)
{
    /* Maps load only on their own processor. */
    *file = (input){path, INPUT_MAP, RW_ARCH_MACHINE, .allocator = rw_allocator_or_default(NULL)};
    /* Opening a FIFO would otherwise wait for a writer. */
    int descriptor = open(path, O_RDONLY | O_NONBLOCK);
    const char *fault = map_descriptor(descriptor, &file->bytes);
    if (descriptor >= 0)
        close(descriptor);
    if (fault)
        return input_refuse(file, RW_ERR_USAGE, fault, error);
    rw_status status = read_kind(file, error);
    if (status != RW_OK)
        input_close(file);
    return status;
}

void input_close(input *file)
{
    if (is_elf(file))
        rw_elf_close(&file->elf);
    rw_os_unmap_file(file->embedded);
    munmap((void *)file->bytes.at, file->bytes.left);
}

rw_status input_map_file(const input *file, rw_map_file *maps, rw_error *error)
{
    return rw_map_file_parse(file->path, file->elf.has_map_file ? file->embedded : file->bytes,
                             maps, error);
}

rw_status input_maps(const input *file, const rw_llvm_options *options, rw_map_sink sink,
                     rw_error *error)
{
    if (has_map_file(file)) {
        rw_map_file maps;
        RW_TRY(input_map_file(file, &maps, error));
        return rw_map_file_load(&file->allocator, &maps, sink, error);
    }
    if (is_elf(file))
        return rw_llvm_import(&file->allocator, &file->elf.input, options, sink, error);
    rw_map *map;
    RW_TRY(rw_map_load(&file->allocator, file->bytes.at, file->bytes.left, &map, error));
    return rw_sink_map(sink, 0, map, error);
}

const char *input_kind_name(const input *file)
{
    static const char *const names[] = {[INPUT_OBJECT] = "object file",
                                        [INPUT_LINKED] = "linked binary",
                                        [INPUT_MAP_FILE] = "map file",
                                        [INPUT_MAP] = "stored map"};
    return names[file->kind];
}

const char *input_machine_name(const input *file)
{
    return file->machine == EM_X86_64 ? "x86_64" : "aarch64";
}
