#include "tools/rwmap/input.h"

#include "arch/arch.h"
#include "stackmaps/format.h"
#include "stackmaps/llvm/map_file.h"
#include "stackmaps/map.h"

#include <errno.h>
#include <fcntl.h>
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

static bool begins_with(rw_bytes bytes, const char *magic)
{
    rw_bytes head = rw_take(&bytes, strlen(magic));
    return head.left && memcmp(head.at, magic, head.left) == 0;
}

static rw_status read_kind(input *file, rw_error *error)
{
    if (begins_with(file->bytes, ELFMAG)) {
        rw_status status = rw_elf_open(&file->allocator, file->path, &file->elf, error);
        file->kind = file->elf.is_linked ? INPUT_LINKED : INPUT_OBJECT;
        file->machine = file->elf.input.machine;
        return status;
    }
    if (begins_with(file->bytes, RW_MAP_FILE_MAGIC))
        file->kind = INPUT_MAP_FILE;
    else if (!begins_with(file->bytes, RW_MAP_MAGIC))
        return input_refuse(file, RW_ERR_CORRUPT,
                            "it is not an ELF file, a map file or a stored map", error);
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
    munmap((void *)file->bytes.at, file->bytes.left);
}

rw_status input_maps(const input *file, const rw_llvm_options *options, rw_map_sink sink,
                     rw_error *error)
{
    if (is_elf(file))
        return rw_llvm_import(&file->allocator, &file->elf.input, options, sink, error);
    if (file->kind == INPUT_MAP_FILE) {
        rw_map_file maps;
        rw_status status = rw_map_file_parse(file->path, file->bytes, &maps, error);
        return status == RW_OK ? rw_map_file_load(&file->allocator, &maps, sink, error) : status;
    }
    rw_map *map = NULL;
    rw_status status = rw_map_load(&file->allocator, file->bytes.at, file->bytes.left, &map, error);
    if (status == RW_OK)
        status = sink.take(sink.context, 0, map, error);
    rw_map_destroy(map);
    return status;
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
