/* Reads and registers map files. convert.c writes them, so that a program which only reads them
 * needs no libelf. */
#include "stackmaps/llvm/map_file.h"

#include "base/bytes.h"
#include "base/fail.h"
#include "base/hash.h"
#include "os/files.h"
#include "stackmaps/llvm/registrar.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

static_assert(sizeof(rw_map_file_header) == 32, "the header is stored as it is");

static rw_status fail_corrupt(const char *origin, rw_error *error)
{
    return rw_fail_in(error, RW_ERR_CORRUPT, origin, RW_WHOLE_BODY,
                      "the map file is truncated or damaged; make it again");
}

rw_status rw_map_file_parse(const char *origin, rw_bytes bytes, rw_map_file *file, rw_error *error)
{
    rw_map_file_header *header = &file->header;
    rw_bytes in = bytes, head = rw_take(&in, sizeof *header);
    if (head.overrun || memcmp(head.at, RW_MAP_FILE_MAGIC, sizeof header->magic) != 0)
        return rw_fail_in(error, RW_ERR_CORRUPT, origin, RW_WHOLE_BODY,
                          "not a map file: it has no header that begins with " RW_MAP_FILE_MAGIC);
    memcpy(header, head.at, sizeof *header);
    if (header->version != RW_MAP_FILE_VERSION)
        return rw_fail_in(error, RW_ERR_VERSION, origin, RW_WHOLE_BODY,
                          "the map file has version %u, and this library reads version %d; make "
                          "it again",
                          header->version, RW_MAP_FILE_VERSION);
    file->origin = origin;
    file->bodies = rw_take(&in, in.left - sizeof(uint64_t));
    uint64_t checksum = rw_take_unsigned(&in, sizeof checksum);
    if (in.overrun || checksum != rw_hash(RW_HASH_SEED, bytes.at, bytes.left - sizeof checksum))
        return fail_corrupt(origin, error);
    return rw_check_machine(origin, header->machine, error);
}

rw_status rw_map_file_load(const rw_allocator *allocator, const rw_map_file *file, rw_map_sink sink,
                           rw_error *error)
{
    uint64_t lowest = 0;
    for (rw_bytes in = file->bodies; in.left;) {
        uint64_t address = rw_take_unsigned(&in, 8);
        rw_bytes stored = rw_take(&in, rw_take_unsigned(&in, 4));
        if (in.overrun || address < lowest)
            return fail_corrupt(file->origin, error);
        lowest = address + 1;
        rw_map *map;
        RW_TRY(rw_map_load(allocator, stored.at, stored.left, &map, error));
        RW_TRY(rw_sink_map(sink, address, map, error));
    }
    return RW_OK;
}

static rw_status register_bytes(rw_registrar *registrar, const rw_image *image, const char *path,
                                rw_bytes bytes, rw_error *error)
{
    rw_map_file file = {0};
    RW_TRY(rw_map_file_parse(path, bytes, &file, error));
    if (!rw_image_matches(image, &file.header.fingerprint))
        return rw_fail_in(error, RW_ERR_VERSION, path, RW_WHOLE_BODY,
                          "the map file is for another build than %.*s; make it again from this "
                          "build, before its section is dropped",
                          rw_name_cut(image->path, 150), image->path);
    return rw_map_file_load(rw_runtime_allocator(registrar->runtime), &file,
                            rw_registrar_sink(registrar), error);
}

rw_status rw_llvm_register_map_file(rw_runtime *runtime, const void *address, const char *map_path,
                                    rw_llvm_code **code, rw_error *error)
{
    rw_image image;
    rw_bytes bytes;
    RW_TRY(rw_image_find(address, &image, error));
    if (!rw_os_map_file(map_path, &bytes))
        return rw_fail_in(error, RW_ERR_SYSTEM, map_path, RW_WHOLE_BODY, "cannot read it: %s",
                          strerror(errno));
    rw_registrar registrar = {runtime, .bias = image.bias};
    rw_status status = register_bytes(&registrar, &image, map_path, bytes, error);
    rw_os_unmap_file(bytes);
    return rw_registrar_finish(&registrar, status, code, error);
}
