/* Makes a map file from a linked binary. It is put together in memory first, so that a binary that
 * is refused leaves an older map file as it was. */
#include "stackmaps/llvm/elf_file.h"
#include "stackmaps/llvm/map_file.h"
#include "stackmaps/llvm/replace.h"
#include "stackmaps/map/map.h"

#include <errno.h>

typedef struct converter {
    rw_allocator allocator;
    rw_vector bytes;
} converter;

static rw_status append(converter *convert, const void *bytes, size_t size, rw_error *error)
{
    if (rw_vector_append(&convert->bytes, &convert->allocator, bytes, size, 1))
        return RW_OK;
    return rw_fail(error, RW_ERR_MEMORY, "out of memory for the map file");
}

static rw_status append_map(void *context, uint64_t address, const rw_map *map, rw_error *error)
{
    converter *convert = context;
    size_t size = rw_map_encode(map, NULL, 0);
    /* A vector holds less than 4 GiB, so a size that is cut short here goes no further. */
    rw_status status = append(convert, &address, sizeof address, error);
    if (status == RW_OK)
        status = append(convert, &(uint32_t){(uint32_t)size}, sizeof(uint32_t), error);
    if (status == RW_OK)
        status = append(convert, NULL, size, error);
    if (status == RW_OK)
        rw_map_encode(map, (uint8_t *)convert->bytes.items + convert->bytes.count - size, size);
    return status;
}

static rw_status append_file(converter *convert, const rw_elf_file *binary,
                             const rw_llvm_options *options, rw_error *error)
{
    if (!binary->is_linked)
        return rw_fail_in(error, RW_ERR_USAGE, binary->input.origin, RW_WHOLE_BODY,
                          "an object file has no addresses yet; make the map file from the linked "
                          "program or shared object");
    rw_map_file_header header = {RW_MAP_FILE_MAGIC, RW_MAP_FILE_VERSION,
                                 .machine = binary->input.machine};
    rw_status status = rw_elf_fingerprint(binary, &header.fingerprint, error);
    if (status == RW_OK)
        status = append(convert, &header, sizeof header, error);
    if (status == RW_OK)
        status = rw_llvm_import(&convert->allocator, &binary->input, options,
                                (rw_map_sink){append_map, convert}, error);
    if (status != RW_OK)
        return status;
    uint64_t checksum = rw_hash(RW_HASH_SEED, convert->bytes.items, convert->bytes.count);
    return append(convert, &checksum, sizeof checksum, error);
}

static rw_status write_file(const char *path, const rw_vector *bytes, rw_error *error)
{
    errno = rw_replace_file(path, (rw_bytes){bytes->items, bytes->count, false});
    if (errno == 0)
        return RW_OK;
    return rw_fail_in(error, RW_ERR_SYSTEM, path, RW_WHOLE_BODY, "cannot write it: %m");
}

rw_status rw_llvm_write_map_file(const rw_allocator *allocator, const char *binary_path,
                                 const char *map_path, const rw_llvm_options *options,
                                 rw_error *error)
{
    converter convert = {.allocator = rw_allocator_or_default(allocator)};
    rw_elf_file binary;
    rw_status status = rw_elf_open(&convert.allocator, binary_path, &binary, error);
    if (status == RW_OK)
        status = append_file(&convert, &binary, options, error);
    rw_elf_close(&binary);
    if (status == RW_OK)
        status = write_file(map_path, &convert.bytes, error);
    rw_vector_free(&convert.bytes, &convert.allocator, 1);
    return status;
}
