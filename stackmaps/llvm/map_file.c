/* Reads and registers map files. Writing them is kept apart, so that this needs no libelf. */
#include "stackmaps/llvm/map_file.h"

#include "stackmaps/llvm/registrar.h"
#include "stackmaps/map/map.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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
    rw_status status = RW_OK;
    uint64_t lowest = 0;
    for (rw_bytes in = file->bodies; in.left && status == RW_OK;) {
        uint64_t address = rw_take_unsigned(&in, 8);
        rw_bytes stored = rw_take(&in, rw_take_unsigned(&in, 4));
        if (in.overrun || address < lowest)
            return fail_corrupt(file->origin, error);
        lowest = address + 1;
        rw_map *map = NULL;
        status = rw_map_load(allocator, stored.at, stored.left, &map, error);
        if (status == RW_OK)
            status = sink.take(sink.context, address, map, error);
        rw_map_destroy(map);
    }
    return status;
}

static rw_status register_bytes(rw_registrar *registrar, const rw_image *image, const char *path,
                                rw_bytes bytes, rw_error *error)
{
    rw_map_file file = {0};
    rw_status status = rw_map_file_parse(path, bytes, &file, error);
    if (status != RW_OK)
        return status;
    if (!rw_image_matches(image, &file.header.fingerprint))
        return rw_fail_in(error, RW_ERR_VERSION, path, RW_WHOLE_BODY,
                          "the map file is for another build than %.*s; make it again from this "
                          "build, before its section is dropped",
                          rw_name_cut(image->path, 150), image->path);
    registrar->bias = image->bias;
    return rw_map_file_load(rw_runtime_allocator(registrar->runtime), &file,
                            rw_registrar_sink(registrar), error);
}

/* Leaves `bytes` as it is for an empty file, which cannot be mapped. */
static bool map_descriptor(int descriptor, rw_bytes *bytes)
{
    struct stat about;
    if (fstat(descriptor, &about) != 0)
        return false;
    if (about.st_size == 0)
        return true;
    void *memory = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (memory != MAP_FAILED)
        *bytes = (rw_bytes){memory, (size_t)about.st_size, false};
    return memory != MAP_FAILED;
}

static rw_status map_bytes(const char *path, rw_bytes *bytes, rw_error *error)
{
    rw_status status = RW_OK;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 || !map_descriptor(descriptor, bytes))
        status = rw_fail_in(error, RW_ERR_SYSTEM, path, RW_WHOLE_BODY, "cannot read it: %m");
    if (descriptor >= 0)
        close(descriptor);
    return status;
}

rw_status rw_llvm_register_map_file(rw_runtime *runtime, const void *address, const char *map_path,
                                    rw_llvm_code **code, rw_error *error)
{
    rw_registrar registrar = {.runtime = runtime};
    rw_image image;
    rw_bytes bytes = {0};
    rw_status status = rw_image_find(address, &image, error);
    if (status == RW_OK)
        status = map_bytes(map_path, &bytes, error);
    if (status == RW_OK)
        status = register_bytes(&registrar, &image, map_path, bytes, error);
    if (bytes.at)
        munmap((void *)bytes.at, bytes.left);
    return rw_registrar_finish(&registrar, status, code, error);
}
