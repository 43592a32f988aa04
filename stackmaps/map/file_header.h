/* How every version of a map file begins, so that its version and its build can be told. */
#pragma once

#include <rootwalk/pack.h>

#define RW_MAP_FILE_MAGIC "RWMF"

/* Version 1 is a list of stored maps. Version 2 is a pack. */
enum { RW_MAP_FILE_LIST = 1, RW_MAP_FILE_PACK = 2 };

typedef struct rw_map_file_header {
    char magic[4];
    uint16_t version, machine;
    rw_fingerprint fingerprint;
} rw_map_file_header;
