/* Has rw_llvm_write_map_file, which makes a map file from a linked binary. The file is put together
 * in memory first, so that a binary that is refused leaves an older map file as it was. */
#include "stackmaps/llvm/convert.h"

#include "base/alloc.h"
#include "base/fail.h"
#include "os/files.h"
#include "stackmaps/llvm/elf_file.h"
#include "stackmaps/llvm/import.h"

#include <errno.h>
#include <string.h>

static rw_status pack_map(void *context, uint64_t address, const rw_map *map, rw_error *error)
{
    return rw_packer_add(context, address, map, error);
}

rw_map_sink rw_packer_sink(rw_packer *packer)
{
    return (rw_map_sink){pack_map, packer};
}

rw_status rw_map_file_write(rw_packer *packer, const rw_fingerprint *fingerprint, const char *path,
                            rw_error *error)
{
    rw_pack_bytes pack;
    RW_TRY(rw_packer_finish(packer, fingerprint, &pack, error));
    rw_status status = RW_OK;
    if (!rw_os_replace_file(path, (rw_bytes){pack.start, pack.size, false}))
        status = rw_fail_in(error, RW_ERR_SYSTEM, path, RW_WHOLE_BODY, "cannot write it: %s",
                            errno == EWOULDBLOCK
                                ? "a process is using it, and no new file can take its place; "
                                  "write to another name"
                                : strerror(errno));
    pack.release(&pack);
    return status;
}

static rw_status pack_binary(rw_packer *packer, const rw_elf_file *binary,
                             const rw_llvm_options *options, rw_fingerprint *fingerprint,
                             rw_error *error)
{
    if (!binary->is_linked)
        return rw_fail_in(error, RW_ERR_USAGE, binary->input.origin, RW_WHOLE_BODY,
                          "an object file has no addresses yet; make the map file from the linked "
                          "program or shared object");
    RW_TRY(rw_elf_fingerprint(binary, fingerprint, error));
    return rw_llvm_import(binary->allocator, &binary->input, options, rw_packer_sink(packer),
                          error);
}

rw_status rw_llvm_write_map_file(const rw_allocator *allocator, const char *binary_path,
                                 const char *map_path, const rw_llvm_options *options,
                                 rw_error *error)
{
    const rw_allocator hooks = rw_allocator_or_default(allocator);
    rw_packer *packer = rw_packer_create(&hooks);
    rw_fingerprint fingerprint;
    rw_elf_file binary;
    rw_status status = rw_elf_open(&hooks, binary_path, &binary, error);
    if (status == RW_OK)
        status = pack_binary(packer, &binary, options, &fingerprint, error);
    rw_elf_close(&binary);
    if (status == RW_OK)
        status = rw_map_file_write(packer, &fingerprint, map_path, error);
    rw_packer_destroy(packer);
    return status;
}
