/* rw_llvm_write_map_file: makes a map file from a linked binary. The file is put together in memory
 * first, so that a binary that is refused leaves an older map file as it was. */
#include "base/alloc.h"
#include "base/fail.h"
#include "base/hash.h"
#include "base/vector.h"
#include "os/files.h"
#include "stackmaps/llvm/elf_file.h"
#include "stackmaps/llvm/import.h"
#include "stackmaps/llvm/map_file.h"

#include <errno.h>
#include <string.h>

typedef struct buffer {
    rw_allocator allocator;
    rw_vector bytes;
} buffer;

static rw_status append(buffer *out, const void *bytes, size_t size, rw_error *error)
{
    if (rw_vector_append(&out->bytes, &out->allocator, bytes, size, 1))
        return RW_OK;
    return rw_fail(error, RW_ERR_MEMORY, "out of memory for the map file");
}

static rw_status append_map(void *context, uint64_t address, const rw_map *map, rw_error *error)
{
    buffer *out = context;
    size_t size = rw_map_encode(map, NULL, 0);
    RW_TRY(append(out, &address, sizeof address, error));
    /* A vector holds less than 4 GiB, so if this cast cuts the size short, the next append
     * fails. */
    RW_TRY(append(out, &(uint32_t){(uint32_t)size}, sizeof(uint32_t), error));
    RW_TRY(append(out, NULL, size, error));
    rw_map_encode(map, (uint8_t *)out->bytes.items + out->bytes.count - size, size);
    return RW_OK;
}

static rw_status append_file(buffer *out, const rw_elf_file *binary, const rw_llvm_options *options,
                             rw_error *error)
{
    if (!binary->is_linked)
        return rw_fail_in(error, RW_ERR_USAGE, binary->input.origin, RW_WHOLE_BODY,
                          "an object file has no addresses yet; make the map file from the linked "
                          "program or shared object");
    rw_map_file_header header = {RW_MAP_FILE_MAGIC, RW_MAP_FILE_VERSION,
                                 .machine = binary->input.machine};
    RW_TRY(rw_elf_fingerprint(binary, &header.fingerprint, error));
    RW_TRY(append(out, &header, sizeof header, error));
    RW_TRY(rw_llvm_import(&out->allocator, &binary->input, options, (rw_map_sink){append_map, out},
                          error));
    uint64_t checksum = rw_hash(RW_HASH_SEED, out->bytes.items, out->bytes.count);
    return append(out, &checksum, sizeof checksum, error);
}

rw_status rw_llvm_write_map_file(const rw_allocator *allocator, const char *binary_path,
                                 const char *map_path, const rw_llvm_options *options,
                                 rw_error *error)
{
    buffer out = {.allocator = rw_allocator_or_default(allocator)};
    rw_elf_file binary;
    rw_status status = rw_elf_open(&out.allocator, binary_path, &binary, error);
    if (status == RW_OK)
        status = append_file(&out, &binary, options, error);
    rw_elf_close(&binary);
    if (status == RW_OK &&
        !rw_os_replace_file(map_path, (rw_bytes){out.bytes.items, out.bytes.count, false}))
        status = rw_fail_in(error, RW_ERR_SYSTEM, map_path, RW_WHOLE_BODY, "cannot write it: %s",
                            strerror(errno));
    rw_vector_free(&out.bytes, &out.allocator, 1);
    return status;
}
