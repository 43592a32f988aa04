/* The packer of <rootwalk/pack.h>. It lists every extent and safepoint with its address, and sorts
 * them into pages when it finishes. */
#include "arch/arch.h"
#include "base/checksum.h"
#include "base/fail.h"
#include "base/intern.h"
#include "base/search.h"
#include "stackmaps/index/index.h"
#include "stackmaps/pack/format.h"

/* An extent or a safepoint entry. */
typedef struct placed {
    uint64_t address;
    uint32_t number; /* of the extent's body, or the entry's shape */
    union {
        uint16_t end, bitmap;
    };
} placed;

struct rw_packer {
    rw_allocator allocator;
    rw_vector extents, entries; /* placed */
    rw_vector infos;            /* bytes */
    rw_vector info_offsets;     /* uint32_t */
    rw_interner shapes;
    rw_vector scratch; /* bytes, for one body */
    bool is_unsorted, has_failed;
};

rw_packer *rw_packer_create(const rw_allocator *allocator)
{
    rw_allocator hooks = rw_allocator_or_default(allocator);
    rw_packer *packer = rw_zeroed(&hooks, sizeof *packer);
    if (packer)
        packer->allocator = hooks;
    return packer;
}

void rw_packer_destroy(rw_packer *packer)
{
    if (!packer)
        return;
    rw_allocator allocator = packer->allocator;
    rw_vector_free(&packer->extents, &allocator, sizeof(placed));
    rw_vector_free(&packer->entries, &allocator, sizeof(placed));
    rw_vector_free(&packer->infos, &allocator, 1);
    rw_vector_free(&packer->info_offsets, &allocator, sizeof(uint32_t));
    rw_vector_free(&packer->scratch, &allocator, 1);
    rw_interner_free(&packer->shapes, &allocator);
    rw_release(&allocator, packer, sizeof *packer);
}

/* Returns room for `count` more items at the end of the vector, which may be 0; or NULL. */
static void *room_in(rw_packer *packer, rw_vector *vector, size_t count, size_t item_size)
{
    if (!rw_vector_reserve(vector, &packer->allocator, count + 1, item_size))
        return NULL;
    return (char *)vector->items + vector->count * item_size;
}

/* A shape's name is its number plus 1. */
static uintptr_t name_shape(void *context, const rw_shape *shape)
{
    rw_packer *packer = context;
    uint32_t number;
    return rw_intern(&packer->shapes, &packer->allocator, shape, rw_shape_size(shape), &number)
               ? number + (uintptr_t)1
               : 0;
}

static bool add_rules(rw_packer *packer, const rw_code_info *info, const rw_map *map,
                      rw_shape *shape)
{
    rw_code_parts parts = rw_code_parts_of(info);
    for (uint32_t i = 0; i < parts.counts.entry_count; i++) {
        const rw_step *step = rw_code_rule_step(map, i);
        if (!step)
            continue;
        rw_shape_of_step(shape, &map->body, step);
        uintptr_t name = name_shape(packer, shape);
        if (!name)
            return false;
        ((rw_code_entry *)parts.entries)[i].descriptor = (uint32_t)(name - 1);
    }
    return true;
}

static bool add_entries(rw_packer *packer, const rw_code_info *info, const rw_map *map)
{
    const size_t shape_room = rw_shape_room(map);
    rw_shape *shape = room_in(packer, &packer->scratch,
                              shape_room + map->descriptors.count * sizeof(rw_split), 1);
    placed *entries = room_in(packer, &packer->entries, map->points.count, sizeof *entries);
    if (!shape || !entries)
        return false;
    if (map->body.holds_no_references)
        return add_rules(packer, info, map, shape);
    rw_split *splits = (rw_split *)((char *)shape + shape_room);
    if (rw_split_map(map, shape, splits, name_shape, packer) < map->descriptors.count)
        return false;
    const rw_map_point *points = map->points.items;
    for (uint32_t i = 0; i < map->points.count; i++) {
        const rw_split *split = &splits[points[i].descriptor];
        entries[i] = (placed){
            info->address + points[i].offset - 1, (uint32_t)(split->name - 1), {split->bitmap}};
    }
    packer->entries.count += map->points.count;
    return true;
}

static bool add_body(rw_packer *packer, uint64_t address, const rw_map *map)
{
    rw_code_info *info = room_in(packer, &packer->infos, rw_code_info_room(map), 1);
    uint32_t *offset = room_in(packer, &packer->info_offsets, 1, sizeof *offset);
    if (!info || !offset)
        return false;
    *offset = packer->infos.count;
    packer->infos.count += (uint32_t)rw_code_info_write(info, address, map);
    for (rw_extent_iter at = {.info = info}; rw_extent_next(&at); packer->extents.count++) {
        placed *extent = room_in(packer, &packer->extents, 1, sizeof *extent);
        if (!extent)
            return false;
        *extent = (placed){at.page + at.start, packer->info_offsets.count, {at.end}};
        packer->is_unsorted |= packer->extents.count && extent[-1].address > extent->address;
    }
    packer->info_offsets.count++;
    return add_entries(packer, info, map);
}

rw_status rw_packer_add(rw_packer *packer, uint64_t address, const rw_map *map, rw_error *error)
{
    RW_TRY(rw_check_code_address(&map->body, address, error));
    if (packer && !packer->has_failed && add_body(packer, address, map))
        return RW_OK;
    if (packer)
        packer->has_failed = true;
    return rw_fail_in(error, RW_ERR_MEMORY, map->body.name, RW_WHOLE_BODY,
                      "out of memory to pack it");
}

static int compare_addresses(const void *left, const void *right)
{
    return rw_compare(((const placed *)left)->address, ((const placed *)right)->address);
}

static uint64_t page_of(const placed *item)
{
    return item->address - item->address % RW_PAGE_SIZE;
}

static const rw_code_info *info_of(const rw_packer *packer, const placed *extent)
{
    const uint32_t *offsets = packer->info_offsets.items;
    return (const rw_code_info *)((const char *)packer->infos.items + offsets[extent->number]);
}

static rw_status count_pages(const rw_packer *packer, uint32_t *count, rw_error *error)
{
    const placed *extents = packer->extents.items;
    for (uint32_t i = 0; i < packer->extents.count; i++) {
        if (i == 0 || page_of(&extents[i]) != page_of(&extents[i - 1])) {
            ++*count;
        } else if (extents[i].address % RW_PAGE_SIZE < extents[i - 1].end) {
            const rw_code_info *info = info_of(packer, &extents[i]);
            const rw_code_info *other = info_of(packer, &extents[i - 1]);
            return rw_fail_overlap(rw_code_parts_of(info).name, info->address,
                                   rw_code_parts_of(other).name, other->address, error);
        }
    }
    return RW_OK;
}

/* The end of the entries from `at` on that lie in `page`. Sets `*needs_aliases` if one of them has
 * a shape that a page cannot number. */
static uint32_t end_of_page(const rw_packer *packer, uint32_t at, uint64_t page,
                            bool *needs_aliases)
{
    const placed *entries = packer->entries.items;
    uint32_t numbers = 0;
    for (; at < packer->entries.count && page_of(&entries[at]) == page; at++)
        numbers |= entries[at].number;
    *needs_aliases = numbers > UINT16_MAX;
    return at;
}

static uint32_t count_aliases(const rw_packer *packer)
{
    const placed *entries = packer->entries.items;
    uint32_t count = 0;
    for (uint32_t at = 0, end;
         packer->shapes.entries.count > UINT16_MAX && at < packer->entries.count; at = end) {
        bool needs_aliases;
        end = end_of_page(packer, at, page_of(&entries[at]), &needs_aliases);
        count += needs_aliases ? end - at : 0;
    }
    return count;
}

/* Writes the entries of a page, whose `address` and `first_entry` are set. */
static void put_entries(const rw_packer *packer, const rw_pack_parts *parts, rw_pack_page *page,
                        uint32_t *alias_count)
{
    bool needs_aliases;
    uint32_t end = end_of_page(packer, page->first_entry, page->address, &needs_aliases);
    if (needs_aliases)
        page->first_descriptor = parts->header->shape_count + *alias_count;
    for (uint32_t at = page->first_entry; at < end; at++) {
        placed entry = ((const placed *)packer->entries.items)[at];
        if (needs_aliases) {
            ((uint32_t *)parts->aliases)[(*alias_count)++] = entry.number;
            entry.number = at - page->first_entry;
        }
        ((uint8_t *)parts->keys)[at] = (uint8_t)entry.address;
        memcpy((void *)&parts->entries[at], (uint16_t[]){(uint16_t)entry.number, entry.bitmap},
               sizeof(rw_page_entry));
        page->first[entry.address % RW_PAGE_SIZE / RW_LINE_SIZE + 1]++;
    }
    for (size_t line = 0; line < RW_LINES; line++)
        page->first[line + 1] = (uint16_t)(page->first[line + 1] + page->first[line]);
}

static void put_pages(const rw_packer *packer, const rw_pack_parts *parts)
{
    const placed *extents = packer->extents.items;
    rw_pack_page *page = (rw_pack_page *)parts->pages;
    for (uint32_t at = 0, entry = 0, alias_count = 0; at < packer->extents.count; page++) {
        *page = (rw_pack_page){page_of(&extents[at]), entry, .first_extent = at};
        for (; at < packer->extents.count && page_of(&extents[at]) == page->address; at++)
            ((rw_page_extent *)parts->extents)[at] = (rw_page_extent){
                extents[at].address % RW_PAGE_SIZE, extents[at].end, extents[at].number};
        page->extent_count = (uint16_t)(at - page->first_extent);
        put_entries(packer, parts, page, &alias_count);
        entry += page->first[RW_LINES];
    }
}

static void put_vector(const void *to, const rw_vector *vector, size_t item_size)
{
    if (vector->count)
        memcpy((void *)to, vector->items, vector->count * item_size);
}

/* The block begins with its allocator, and the pack follows. */
static void release_bytes(const rw_pack_bytes *bytes)
{
    rw_allocator allocator = *(const rw_allocator *)bytes->context;
    rw_release(&allocator, bytes->context, sizeof allocator + bytes->size);
}

rw_status rw_packer_finish(rw_packer *packer, const rw_fingerprint *fingerprint,
                           rw_pack_bytes *bytes, rw_error *error)
{
    if (!packer || packer->has_failed)
        return rw_fail(error, RW_ERR_MEMORY, "out of memory to pack the maps");
    if (packer->is_unsorted) {
        rw_vector_sort(&packer->extents, sizeof(placed), compare_addresses);
        rw_vector_sort(&packer->entries, sizeof(placed), compare_addresses);
    }
    rw_pack_header header = {
        {RW_MAP_FILE_MAGIC, RW_MAP_FILE_PACK, RW_ARCH_MACHINE,
         fingerprint ? *fingerprint : (rw_fingerprint){0}},
        RW_ARCH_CONVENTION,
        .entry_count = packer->entries.count,
        .extent_count = packer->extents.count,
        .body_count = packer->info_offsets.count,
        .shape_count = packer->shapes.entries.count,
        .alias_count = count_aliases(packer),
        .shapes_size = packer->shapes.bytes.count,
        .infos_size = packer->infos.count,
    };
    RW_TRY(count_pages(packer, &header.page_count, error));
    const size_t size = rw_pack_parts_at(&header, 0).size;
    rw_allocator *block = rw_zeroed(&packer->allocator, sizeof *block + size);
    if (!block)
        return rw_fail(error, RW_ERR_MEMORY, "out of memory to pack the maps");
    *block = packer->allocator;
    const rw_pack_parts parts = rw_pack_parts_at(&header, (uintptr_t)(block + 1));
    *(rw_pack_header *)parts.header = header;
    put_pages(packer, &parts);
    put_vector(parts.info_offsets, &packer->info_offsets, sizeof(uint32_t));
    put_vector(parts.shapes, &packer->shapes.bytes, 1);
    put_vector(parts.infos, &packer->infos, 1);
    *(uint64_t *)parts.checksum = rw_checksum(parts.header, size - sizeof *parts.checksum);
    *bytes = (rw_pack_bytes){(const uint8_t *)parts.header, size, .release = release_bytes,
                             .context = block};
    return RW_OK;
}
