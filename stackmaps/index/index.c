/* Adds bodies to the index, and removes them. */
#include "stackmaps/index/index.h"

#include "base/epoch.h"
#include "base/fail.h"
#include "base/vector.h"
#include "stackmaps/index/safepoint_entry.h"
#include "stackmaps/map/map.h"

#include <inttypes.h>

rw_code *rw_index_code(const rw_index *index, uintptr_t address)
{
    uint32_t offset = address % RW_PAGE_SIZE;
    return rw_page_code(rw_index_page(index, address), offset, offset + 1);
}

/* Returns the link to the page of `address`, creating the table if need be; or NULL for lack of
 * memory. */
static rw_link *page_link(rw_index *index, uintptr_t address)
{
    rw_table *table = rw_index_table(index, address);
    if (!table && (table = rw_epoch_allocate(&index->pool, sizeof *table))) {
        table->chunk = address >> RW_CHUNK_BITS;
        table->origin = (table->chunk << RW_CHUNK_BITS) + 1;
        table->block.next = (rw_block *)index->buckets[table->chunk % RW_TABLE_BUCKETS];
        index->buckets[table->chunk % RW_TABLE_BUCKETS] = table;
        index->only_table = index->table_count++ ? NULL : table;
    }
    return table ? rw_table_link(table, address) : NULL;
}

/* By how much the span would grow to take in the addresses from `start` up to `end`. An empty span
 * is charged a whole chunk more, which saves it for code that is far from the other span. */
static uintptr_t growth(const rw_code_span *span, uintptr_t start, uintptr_t end)
{
    if (!span->highest)
        return end - start + ((uintptr_t)1 << RW_CHUNK_BITS);
    return (start < span->lowest ? span->lowest - start : 0) +
           (end > span->highest ? end - span->highest : 0);
}

static void widen_spans(rw_index *index, uintptr_t start, uintptr_t end)
{
    rw_code_span *span = index->spans;
    span += growth(&span[1], start, end) < growth(&span[0], start, end);
    if (!span->highest || start < span->lowest)
        span->lowest = start;
    if (end > span->highest)
        span->highest = end;
}

/* Iterates over a body's ranges, cut at page boundaries. It begins with only `code` set. */
typedef struct extent_iter {
    const rw_code *code;
    uint32_t range;
    uintptr_t page; /* the address of the current extent's page */
    uint16_t start, end;
} extent_iter;

static bool next_extent(extent_iter *at)
{
    uintptr_t from = at->page + at->end;
    for (; at->range < at->code->range_count; at->range++) {
        rw_code_range range = at->code->ranges[at->range];
        uintptr_t start = at->code->start + range.offset, end = start + range.size;
        if (from >= end)
            continue;
        if (from > start)
            start = from;
        at->start = (uint16_t)(start % RW_PAGE_SIZE);
        at->page = start - at->start;
        at->end = (uint16_t)(end - at->page < RW_PAGE_SIZE ? end - at->page : RW_PAGE_SIZE);
        return true;
    }
    return false;
}

static rw_status check_free(const rw_index *index, const rw_code *code, rw_error *error)
{
    for (extent_iter at = {.code = code}; next_extent(&at);) {
        const rw_code *other = rw_page_code(rw_index_page(index, at.page), at.start, at.end);
        if (other)
            return rw_fail_in(error, RW_ERR_OVERLAP, rw_code_name(code), RW_WHOLE_BODY,
                              "its code at 0x%" PRIxPTR " overlaps %.*s, at 0x%" PRIxPTR
                              "; unregister that first",
                              code->start, rw_name_cut(rw_code_name(other), 120),
                              rw_code_name(other), other->start);
    }
    return RW_OK;
}

typedef struct new_page {
    rw_link *link;
    rw_page *page;
} new_page;

/* Everything that adding a body needs. It is all allocated before a reader can see any of it. */
typedef struct addition {
    rw_index *index;
    rw_code *code;
    rw_vector shared;  /* rw_safepoint_entry, by the map's descriptor; each counts as a use */
    rw_vector entries; /* rw_placed_entry, for each safepoint */
    rw_vector pages;   /* new_page */
} addition;

static bool prepare_entries(addition *add, const rw_map *map)
{
    rw_epoch_pool *pool = &add->index->pool;
    if (!rw_vector_append(&add->shared, &pool->allocator, NULL, map->descriptors.count,
                          sizeof(rw_safepoint_entry)) ||
        !rw_vector_append(&add->entries, &pool->allocator, NULL, map->points.count,
                          sizeof(rw_placed_entry)))
        return false;
    const rw_map_point *points = map->points.items;
    rw_placed_entry *placed = add->entries.items;
    for (uint32_t i = 0; i < map->points.count; i++) {
        rw_safepoint_entry *entry = (rw_safepoint_entry *)add->shared.items + points[i].descriptor;
        if (!*entry) {
            rw_safepoint point = rw_map_safepoint(map, i);
            *entry = rw_entry_make(&add->index->descs, pool, &map->body, &point);
        }
        if (!*entry)
            return false;
        placed[i] = (rw_placed_entry){add->code->start + points[i].offset - 1, *entry};
    }
    return true;
}

/* Makes the replacement for each page that the body lies in. */
static bool prepare_pages(addition *add)
{
    rw_epoch_pool *pool = &add->index->pool;
    const rw_placed_entry *entries = add->entries.items;
    new_page *last = NULL;
    uint32_t next = 0;
    for (extent_iter at = {.code = add->code}; next_extent(&at);) {
        uint32_t first = next;
        while (next < add->entries.count && entries[next].address < at.page + at.end)
            next++;
        rw_link *link = page_link(add->index, at.page);
        /* Two ranges of a body can share a page, and then the second builds on the first's
         * draft. */
        bool is_new = !last || last->link != link;
        if (!link ||
            (is_new && !rw_vector_append(&add->pages, &pool->allocator, NULL, 1, sizeof *last)))
            return false;
        last = (new_page *)add->pages.items + add->pages.count - 1;
        rw_page *draft = last->page;
        rw_page_extent extent = {add->code, at.start, at.end};
        *last = (new_page){link, rw_page_with(pool, draft ? draft : *link, &extent,
                                              next > first ? entries + first : NULL, next - first)};
        if (draft)
            rw_epoch_free(pool, &draft->block);
        if (!last->page)
            return false;
    }
    return true;
}

static void commit(addition *add)
{
    for (uint32_t i = 0; i < add->entries.count; i++)
        rw_entry_keep(((const rw_placed_entry *)add->entries.items)[i].entry);
    new_page *pages = add->pages.items;
    for (uint32_t i = 0; i < add->pages.count; i++) {
        rw_page *old = atomic_exchange(pages[i].link, pages[i].page);
        if (old)
            rw_epoch_retire(&add->index->pool, &old->block);
        else
            add->index->page_count++;
        pages[i].page = NULL;
    }
    add->index->cold_bytes += rw_code_cold_size(add->code);
    add->code = NULL;
}

/* Frees whatever was not committed. */
static void clean_up(addition *add)
{
    rw_epoch_pool *pool = &add->index->pool;
    const new_page *pages = add->pages.items;
    for (uint32_t i = 0; i < add->pages.count; i++)
        if (pages[i].page)
            rw_epoch_free(pool, &pages[i].page->block);
    for (uint32_t i = 0; i < add->shared.count; i++)
        rw_entry_drop(&add->index->descs, pool, ((const rw_safepoint_entry *)add->shared.items)[i]);
    if (add->code)
        rw_code_info_retire(&add->index->descs, pool, add->code);
    rw_vector_free(&add->pages, &pool->allocator, sizeof(new_page));
    rw_vector_free(&add->entries, &pool->allocator, sizeof(rw_placed_entry));
    rw_vector_free(&add->shared, &pool->allocator, sizeof(rw_safepoint_entry));
    rw_epoch_reclaim(pool);
}

rw_status rw_index_add(rw_index *index, uintptr_t start, const rw_map *map, rw_code **code,
                       rw_error *error)
{
    const char *name = map->body.name;
    if (start > ((uintptr_t)1 << RW_ADDRESS_BITS) - map->body.size)
        return rw_fail_in(error, RW_ERR_LIMIT, name, RW_WHOLE_BODY,
                          "its code at 0x%" PRIxPTR " does not lie below the limit of 2^48", start);
    addition add = {index, .code = rw_code_info_create(&index->descs, &index->pool, start, map)};
    rw_status status = add.code ? check_free(index, add.code, error) : RW_OK;
    if (status == RW_OK && !(add.code && prepare_entries(&add, map) && prepare_pages(&add)))
        status =
            rw_fail_in(error, RW_ERR_MEMORY, name, RW_WHOLE_BODY, "out of memory to register it");
    if (status == RW_OK) {
        if (code)
            *code = add.code;
        widen_spans(index, start, start + map->body.size);
        commit(&add);
    }
    clean_up(&add);
    return status;
}

void rw_index_remove(rw_index *index, rw_code *code)
{
    for (extent_iter at = {.code = code}; next_extent(&at);) {
        rw_link *link = page_link(index, at.page);
        rw_page *page = *link;
        rw_page_remove(page, at.start, &index->descs, &index->pool);
        if (page->live_extents == 0) {
            *link = NULL;
            index->page_count--;
            rw_epoch_retire(&index->pool, &page->block);
        }
    }
    index->cold_bytes -= rw_code_cold_size(code);
    rw_code_info_retire(&index->descs, &index->pool, code);
    rw_epoch_reclaim(&index->pool);
}

static void remove_bodies(rw_index *index, rw_table *table)
{
    for (size_t i = 0; i < 1 << RW_TABLE_BITS; i++)
        while (table->links[i])
            rw_index_remove(index, rw_page_code(table->links[i], 0, RW_PAGE_SIZE));
}

/* A body may lie in several tables, so none is freed until all are empty. */
void rw_index_clear(rw_index *index)
{
    for (size_t i = 0; i < RW_TABLE_BUCKETS; i++)
        for (rw_table *table = index->buckets[i]; table; table = (rw_table *)table->block.next)
            remove_bodies(index, table);
    for (size_t i = 0; i < RW_TABLE_BUCKETS; i++) {
        for (rw_table *table; (table = index->buckets[i]);) {
            index->buckets[i] = (rw_table *)table->block.next;
            rw_epoch_free(&index->pool, &table->block);
        }
    }
    index->table_count = 0;
    index->only_table = NULL;
    rw_epoch_reclaim(&index->pool);
}
