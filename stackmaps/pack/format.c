/* Finds the parts of a pack. */
#include "stackmaps/pack/format.h"

#include "base/search.h"

static_assert(sizeof(rw_map_file_header) == 32 && sizeof(rw_pack_header) == 72 &&
                  sizeof(rw_pack_page) == 56 && sizeof(rw_page_entry) == 4 &&
                  sizeof(rw_page_extent) == 8 && sizeof(rw_shape) == 40,
              "a pack stores these as they are");

/* Returns `*at`, and moves it past a part of `size` bytes, to a multiple of 8. */
static const void *take_part(uintptr_t *at, uint64_t size)
{
    uintptr_t start = *at;
    *at += (size + sizeof(rw_word) - 1) / sizeof(rw_word) * sizeof(rw_word);
    return (const void *)start;
}

rw_pack_parts rw_pack_parts_at(const rw_pack_header *header, uintptr_t start)
{
    uintptr_t at = start;
    rw_pack_parts parts = {.header = take_part(&at, sizeof *header)};
    parts.pages = take_part(&at, header->page_count * sizeof *parts.pages);
    parts.keys = take_part(&at, (uint64_t)header->entry_count + RW_SPARE_KEYS);
    parts.entries = take_part(&at, header->entry_count * sizeof *parts.entries);
    parts.extents = take_part(&at, header->extent_count * sizeof *parts.extents);
    parts.info_offsets = take_part(&at, header->body_count * sizeof *parts.info_offsets);
    parts.aliases = take_part(&at, header->alias_count * sizeof *parts.aliases);
    parts.shapes = take_part(&at, header->shapes_size);
    parts.infos = take_part(&at, header->infos_size);
    parts.checksum = take_part(&at, sizeof *parts.checksum);
    parts.size = at - start;
    return parts;
}

void rw_pack_open_page(const rw_pack_parts *parts, const rw_pack_page *stored, rw_page *page)
{
    page->keys = parts->keys + stored->first_entry;
    page->entries = parts->entries + stored->first_entry;
    page->extents = parts->extents + stored->first_extent;
    page->is_own = false;
    atomic_init(&page->extent_count, stored->extent_count);
    memcpy((void *)page->first, stored->first, sizeof stored->first);
}

const rw_pack_page *rw_pack_find_page(const rw_pack_parts *parts, uint64_t address)
{
    address -= address % RW_PAGE_SIZE;
    uint32_t count = parts->header->page_count;
    uint32_t at = RW_COUNT_BEFORE(count, i, parts->pages[i].address < address);
    return at < count && parts->pages[at].address == address ? &parts->pages[at] : NULL;
}
