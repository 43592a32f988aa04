/* Stored maps, and map files of version 1. An input is tried as it is, and then with its sizes and
 * checksums mended, which no mutation would get past. */
#include "base/hash.h"
#include "stackmaps/llvm/map_file.h"
#include "stackmaps/map/format.h"
#include "tests/fuzz/harness.h"

#include <stdlib.h>

/* Near the end of a page and of a table, so that most bodies lie in two. */
enum { BODY_ADDRESS = 0xffffe0 };

static bool is_map_file(rw_bytes bytes)
{
    rw_bytes magic = rw_take(&bytes, RW_MAGIC_SIZE);
    return magic.left && memcmp(magic.at, RW_MAP_FILE_MAGIC, magic.left) == 0;
}

static void mend_checksum(uint8_t *bytes, size_t size)
{
    if (size < RW_CHECKSUM_SIZE)
        return;
    uint64_t checksum = rw_hash(RW_HASH_SEED, bytes, size - RW_CHECKSUM_SIZE);
    memcpy(bytes + size - RW_CHECKSUM_SIZE, &checksum, RW_CHECKSUM_SIZE);
}

static void mend_map(uint8_t *bytes, size_t size)
{
    rw_bytes in = {bytes, size, false};
    rw_take(&in, RW_MAGIC_SIZE + RW_VERSION_SIZE);
    rw_take(&in, rw_take_unsigned(&in, RW_NAME_LENGTH_SIZE) + RW_MACHINE_SIZE);
    if (in.left >= RW_TOTAL_SIZE)
        memcpy(bytes + size - in.left, &size, RW_TOTAL_SIZE);
    mend_checksum(bytes, size);
}

static void mend_map_file(uint8_t *bytes, size_t size)
{
    rw_bytes in = {bytes, size, false};
    for (rw_take(&in, sizeof(rw_map_file_header)); in.left;) {
        rw_take(&in, sizeof(uint64_t));
        rw_bytes stored = rw_take(&in, rw_take_unsigned(&in, sizeof(uint32_t)));
        mend_map(bytes + (stored.at - bytes), stored.left);
    }
    mend_checksum(bytes, size);
}

static rw_status load(const rw_allocator *allocator, const void *input, rw_map_sink sink,
                      rw_error *error)
{
    const rw_bytes *bytes = input;
    if (is_map_file(*bytes)) {
        rw_map_file file;
        rw_status status = rw_map_file_parse("the input", *bytes, &file, error);
        return status == RW_OK ? rw_map_file_load(allocator, &file, sink, error) : status;
    }
    rw_map *map = NULL;
    rw_status status = rw_map_load(allocator, bytes->at, bytes->left, &map, error);
    if (status == RW_OK)
        status = sink.take(sink.context, BODY_ADDRESS, map, error);
    rw_map_destroy(map);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rw_bytes given = {data, size, false};
    try_maps(load, &given, 0);
    uint8_t *mended = copy_bytes(given);
    if (is_map_file(given))
        mend_map_file(mended, size);
    else
        mend_map(mended, size);
    try_maps(load, &(rw_bytes){mended, size, false}, 0);
    free(mended);
    return 0;
}
