#include "stackmaps/index/index.h"

#include "stackmaps/map/map.h"

#include <inttypes.h>

rw_code *rw_index_code(const rw_index *index, uintptr_t address)
{
    uint32_t offset = address % RW_PAGE_SIZE;
    return rw_page_code(rw_index_page(index, address), offset, offset + 1);
}

/* The link to the page of `address`. Makes its table if need be, or returns NULL. */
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

/* By how much the span would grow to take in the addresses from `start` up to `end`. An empty one
 * is kept for code that is further than a table's reach from the other. */
static uintptr_t growth(const rw_code_span *span, uintptr_t start, uintptr_t end)
{
    if (!span->highest)
        return end - start + ((uintptr_t)1 << RW_CHUNK_BITS);
    return (start < span->lowest ? span->lowest - start : 0) +
           (end > span->highest ? end - span->highest : 0);
}

static void note_span(rw_index *index, uintptr_t start, uintptr_t end)
{
    rw_code_span *span = index->spans;
    span += growth(&span[1], start, end) < growth(&span[0], start, end);
    if (!span->highest || start < span->lowest)
        span->lowest = start;
    if (end > span->highest)
        span->highest = end;
}

/* Cuts a body's ranges at page boundaries. It begins with only `code` set. */
typedef struct cutter {
    const rw_code *code;
    uint32_t range;
    uintptr_t page; /* the current piece's */
    uint16_t start, end;
} cutter;

static bool next_piece(cutter *cut)
{
    uintptr_t from = cut->page + cut->end;
    for (; cut->range < cut->code->range_count; cut->range++) {
        rw_code_range range = cut->code->ranges[cut->range];
        uintptr_t start = cut->code->start + range.offset, end = start + range.size;
        if (from >= end)
            continue;
        if (from > start)
            start = from;
        cut->start = (uint16_t)(start % RW_PAGE_SIZE);
        cut->page = start - cut->start;
        cut->end = (uint16_t)(end - cut->page < RW_PAGE_SIZE ? end - cut->page : RW_PAGE_SIZE);
        return true;
    }
    return false;
}

static rw_status check_free(const rw_index *index, const rw_code *code, rw_error *error)
{
    for (cutter cut = {.code = code}; next_piece(&cut);) {
        const rw_code *other = rw_page_code(rw_index_page(index, cut.page), cut.start, cut.end);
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

/* All that adding a body needs, made before any of it can be seen. */
typedef struct addition {
    rw_index *index;
    rw_code *code;
    rw_vector shared; /* rw_safepoint_entry, for each descriptor; each holds a use of its shape */
    rw_vector sites;  /* rw_placed_entry, for each safepoint */
    rw_vector pages;  /* new_page */
} addition;

static bool prepare_sites(addition *add, const rw_map *map)
{
    rw_epoch_pool *pool = &add->index->pool;
    if (!rw_vector_append(&add->shared, &pool->allocator, NULL, map->descriptors.count,
                          sizeof(rw_safepoint_entry)) ||
        !rw_vector_append(&add->sites, &pool->allocator, NULL, map->points.count,
                          sizeof(rw_placed_entry)))
        return false;
    const rw_map_point *points = map->points.items;
    rw_placed_entry *placed = add->sites.items;
    for (uint32_t i = 0; i < map->points.count; i++) {
        rw_safepoint_entry *site = (rw_safepoint_entry *)add->shared.items + points[i].descriptor;
        if (!*site) {
            rw_safepoint point = rw_map_safepoint(map, i);
            *site = rw_entry_make(&add->index->descs, pool, &map->body, &point);
        }
        if (!*site)
            return false;
        placed[i] = (rw_placed_entry){add->code->start + points[i].offset - 1, *site};
    }
    return true;
}

static bool prepare_page(addition *add, const cutter *cut, const rw_placed_entry *sites,
                         size_t site_count)
{
    rw_epoch_pool *pool = &add->index->pool;
    rw_link *link = page_link(add->index, cut->page);
    if (!link)
        return false;
    /* Two ranges of a body can share a page. */
    new_page *last = add->pages.count ? (new_page *)add->pages.items + add->pages.count - 1 : NULL;
    if (!last || last->link != link) {
        if (!rw_vector_append(&add->pages, &pool->allocator, &(new_page){link, NULL}, 1,
                              sizeof(new_page)))
            return false;
        last = (new_page *)add->pages.items + add->pages.count - 1;
    }
    rw_page *draft = last->page;
    rw_piece piece = {add->code, cut->start, cut->end};
    last->page = rw_page_with(pool, draft ? draft : *link, &piece, sites, site_count);
    if (draft)
        rw_epoch_free(pool, &draft->block);
    return last->page != NULL;
}

static bool prepare_pages(addition *add)
{
    const rw_placed_entry *sites = add->sites.items;
    uint32_t next = 0;
    for (cutter cut = {.code = add->code}; next_piece(&cut);) {
        uint32_t first = next;
        while (next < add->sites.count && sites[next].address < cut.page + cut.end)
            next++;
        if (!prepare_page(add, &cut, next > first ? sites + first : NULL, next - first))
            return false;
    }
    return true;
}

static void commit(addition *add)
{
    for (uint32_t i = 0; i < add->sites.count; i++)
        rw_entry_keep(((const rw_placed_entry *)add->sites.items)[i].site);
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
    rw_vector_free(&add->sites, &pool->allocator, sizeof(rw_placed_entry));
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
    addition add = {
        index, rw_code_info_create(&index->descs, &index->pool, start, map), {0}, {0}, {0}};
    rw_status status = add.code ? check_free(index, add.code, error) : RW_OK;
    if (status == RW_OK && !(add.code && prepare_sites(&add, map) && prepare_pages(&add)))
        status =
            rw_fail_in(error, RW_ERR_MEMORY, name, RW_WHOLE_BODY, "out of memory to register it");
    if (status == RW_OK) {
        if (code)
            *code = add.code;
        note_span(index, start, start + map->body.size);
        commit(&add);
    }
    clean_up(&add);
    return status;
}

void rw_index_remove(rw_index *index, rw_code *code)
{
    for (cutter cut = {.code = code}; next_piece(&cut);) {
        rw_link *link = page_link(index, cut.page);
        rw_page *page = *link;
        rw_page_remove(page, cut.start, &index->descs, &index->pool);
        if (page->live_pieces == 0) {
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
