/* The layout of a pack, which docs/map-format.md specifies. Its pages' arrays, its shapes and its
 * bodies' information have the types that the index uses. */
#pragma once

#include "stackmaps/index/page.h"
#include "stackmaps/map/file_header.h"

typedef struct rw_pack_header {
    rw_map_file_header common;
    uint16_t convention, zero;
    uint32_t page_count, entry_count, extent_count, body_count;
    uint32_t shape_count, alias_count;
    uint32_t shapes_size, infos_size, also_zero;
} rw_pack_header;

/* A page numbers descriptors from `first_descriptor` in the pack's table. That table has one
 * descriptor for each shape, and then one for each *alias*, which names a shape again. A page that
 * needs a shape beyond the reach of its 16-bit numbers has aliases of its own. */
typedef struct rw_pack_page {
    uint64_t address;
    uint32_t first_entry, first_extent, first_descriptor;
    uint16_t extent_count;
    uint16_t first[RW_LINES + 1];
} rw_pack_page;

static inline size_t rw_pack_descriptor_count(const rw_pack_header *header)
{
    return (size_t)header->shape_count + header->alias_count;
}

/* Where the parts of a pack are. */
typedef struct rw_pack_parts {
    const rw_pack_header *header;
    const rw_pack_page *pages; /* ascending */
    const uint8_t *keys;
    const rw_page_entry *entries;
    const rw_page_extent *extents;
    const uint32_t *info_offsets, *aliases;
    const uint8_t *shapes, *infos;
    const uint64_t *checksum;
    uint64_t size; /* of the whole */
} rw_pack_parts;

/* The parts of a pack that has this header, if it began at `start`. Reads nothing there. */
rw_pack_parts rw_pack_parts_at(const rw_pack_header *header, uintptr_t start);

static inline const rw_code_info *rw_pack_info(const rw_pack_parts *parts, uint32_t body)
{
    return (const rw_code_info *)(parts->infos + parts->info_offsets[body]);
}

/* Makes `page` refer to the arrays of the stored page. Leaves its descriptors and group alone. */
void rw_pack_open_page(const rw_pack_parts *parts, const rw_pack_page *stored, rw_page *page);

/* The stored page that has `address`, or NULL. */
const rw_pack_page *rw_pack_find_page(const rw_pack_parts *parts, uint64_t address);
