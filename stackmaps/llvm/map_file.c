/* Reads and registers map files. convert.c writes them, so that a program which only reads them
 * needs no libelf. */
#include "stackmaps/llvm/map_file.h"

#include "base/fail.h"
#include "base/hash.h"
#include "stackmaps/map/machine.h"

#include <errno.h>
#include <string.h>

rw_status rw_map_file_parse(const char *origin, rw_bytes bytes, rw_map_file *file, rw_error *error)
{
    *file = (rw_map_file){origin, .bytes = bytes};
    rw_map_file_header *header = &file->header;
    rw_bytes head = rw_take(&bytes, sizeof *header);
    if (head.overrun || memcmp(head.at, RW_MAP_FILE_MAGIC, sizeof header->magic) != 0)
        return rw_fail_in(error, RW_ERR_CORRUPT, origin, RW_WHOLE_BODY,
                          "not a map file: it has no header that begins with " RW_MAP_FILE_MAGIC);
    memcpy(header, head.at, sizeof *header);
    if (header->version == RW_MAP_FILE_LIST || header->version == RW_MAP_FILE_PACK)
        return RW_OK;
    return rw_fail_in(
        error, RW_ERR_VERSION, origin, RW_WHOLE_BODY,
        "the map file has version %u, and this library reads versions %d and %d; make "
        "it again",
        header->version, RW_MAP_FILE_LIST, RW_MAP_FILE_PACK);
}

static rw_status fail_corrupt(const rw_map_file *file, rw_error *error)
{
    return rw_fail_in(error, RW_ERR_CORRUPT, file->origin, RW_WHOLE_BODY,
                      "the map file is truncated or damaged; make it again");
}

static rw_status load_list(const rw_allocator *allocator, const rw_map_file *file, rw_map_sink sink,
                           rw_error *error)
{
    rw_bytes rest = file->bytes;
    rw_take(&rest, sizeof file->header);
    rw_bytes in = rw_take(&rest, rest.left - sizeof(uint64_t));
    uint64_t checksum = rw_take_unsigned(&rest, sizeof checksum), lowest = 0;
    if (rest.overrun ||
        checksum != rw_hash(RW_HASH_SEED, file->bytes.at, file->bytes.left - sizeof checksum))
        return fail_corrupt(file, error);
    RW_TRY(rw_check_machine(file->origin, file->header.machine, error));
    while (sink.take && in.left) {
        uint64_t address = rw_take_unsigned(&in, 8);
        rw_bytes stored = rw_take(&in, rw_take_unsigned(&in, 4));
        if (in.overrun || address < lowest)
            return fail_corrupt(file, error);
        lowest = address + 1;
        rw_map *map;
        RW_TRY(rw_map_load(allocator, stored.at, stored.left, &map, error));
        RW_TRY(rw_sink_map(sink, address, map, error));
    }
    return RW_OK;
}

static rw_pack_bytes pack_of(const rw_map_file *file)
{
    return (rw_pack_bytes){file->bytes.at, file->bytes.left, .name = file->origin};
}

rw_status rw_map_file_load(const rw_allocator *allocator, const rw_map_file *file, rw_map_sink sink,
                           rw_error *error)
{
    if (file->header.version == RW_MAP_FILE_LIST)
        return load_list(allocator, file, sink, error);
    const rw_pack_bytes pack = pack_of(file);
    return rw_pack_read(allocator, &pack, sink.take, sink.context, error);
}

static rw_status check_build(const rw_allocator *allocator, const rw_map_file *file,
                             const rw_image *image, rw_error *error)
{
    if (rw_image_matches(image, &file->header.fingerprint))
        return RW_OK;
    /* The true cause may be damage, or another processor. */
    RW_TRY(rw_map_file_load(allocator, file, (rw_map_sink){0}, error));
    return rw_fail_in(error, RW_ERR_VERSION, file->origin, RW_WHOLE_BODY,
                      "the map file is for another build than %.*s; make it again from this "
                      "build, before its section is dropped",
                      rw_name_cut(image->path, 150), image->path);
}

static void unmap_pack(const rw_pack_bytes *pack)
{
    rw_os_unmap_file((rw_bytes){pack->start, pack->size, false});
    rw_os_unlock_file((rw_file_lock)pack->context);
}

rw_status rw_map_file_register(rw_registrar *registrar, const rw_image *image, const char *origin,
                               rw_bytes mapped, rw_file_lock lock, rw_error *error)
{
    const rw_allocator *allocator = rw_runtime_allocator(registrar->runtime);
    rw_map_file file;
    rw_status status = rw_map_file_parse(origin, mapped, &file, error);
    if (status == RW_OK)
        status = check_build(allocator, &file, image, error);
    registrar->bias = image->bias;
    if (status == RW_OK && file.header.version == RW_MAP_FILE_PACK) {
        rw_pack_bytes pack = pack_of(&file);
        pack.release = unmap_pack;
        pack.context = (void *)lock;
        return rw_registrar_add_pack(registrar, &pack, error);
    }
    if (status == RW_OK)
        status = load_list(allocator, &file, rw_registrar_sink(registrar), error);
    rw_os_unmap_file(mapped);
    rw_os_unlock_file(lock);
    return status;
}

rw_status rw_llvm_register_map_file(rw_runtime *runtime, const void *address, const char *map_path,
                                    rw_llvm_code **code, rw_error *error)
{
    rw_image image;
    rw_bytes mapped;
    rw_file_lock lock;
    RW_TRY(rw_image_find(address, &image, error));
    if (!rw_os_map_file(map_path, &mapped, &lock))
        return rw_fail_in(error, RW_ERR_SYSTEM, map_path, RW_WHOLE_BODY, "cannot read it: %s",
                          errno == EWOULDBLOCK ? "it is being written" : strerror(errno));
    rw_registrar registrar = {.runtime = runtime};
    rw_status status = rw_map_file_register(&registrar, &image, map_path, mapped, lock, error);
    return rw_registrar_finish(&registrar, status, code, error);
}
