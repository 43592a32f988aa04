#include "stackmaps/page.h"

enum { LINES = RW_PAGE_SIZE / RW_LINE_SIZE };

/* The index of the first piece that ends after `offset`. */
static uint32_t piece_after(const rw_page *page, uint32_t offset)
{
    uint32_t low = 0, high = page->piece_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (page->pieces[middle].end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

rw_code *rw_page_code(const rw_page *page, uint32_t start, uint32_t end)
{
    if (!page)
        return NULL;
    uint32_t i = piece_after(page, start);
    for (; i < page->piece_count && page->pieces[i].start < end; i++) {
        rw_code *code = atomic_load_explicit(&page->pieces[i].code, memory_order_acquire);
        if (code)
            return code;
    }
    return NULL;
}

/* The index of the first site at or after `offset`. */
static uint32_t site_from(const rw_page *page, uint32_t offset)
{
    uint32_t line = offset / RW_LINE_SIZE, at = page->first[line];
    while (line < LINES && at < page->first[line + 1] &&
           page->keys[at] % RW_LINE_SIZE < offset % RW_LINE_SIZE)
        at++;
    return at;
}

static rw_page *allocate_page(rw_pool *pool, size_t pieces, size_t sites)
{
    size_t head = (offsetof(rw_page, keys) + sites + RW_SPARE_KEYS + 7) & ~(size_t)7;
    rw_page *page =
        rw_pool_allocate(pool, head + sites * sizeof(rw_site) + pieces * sizeof(rw_piece));
    if (page) {
        page->sites = (_Atomic(rw_site) *)((char *)page + head);
        page->pieces = (rw_piece *)(page->sites + sites);
    }
    return page;
}

/* While a page is filled, first[0] counts its sites, and first[n + 1] those of line n. */
static void append_site(rw_page *page, uint32_t line, uint8_t key, rw_site site)
{
    page->keys[page->first[0]] = key;
    atomic_init(&page->sites[page->first[0]++], site);
    page->first[line + 1]++;
}

static void copy_sites(rw_page *page, const rw_page *old, uint32_t from, uint32_t to)
{
    for (uint32_t at = from, line = 0; at < to; at++) {
        while (at >= old->first[line + 1])
            line++;
        rw_site site = atomic_load_explicit(&old->sites[at], memory_order_relaxed);
        if (site)
            append_site(page, line, old->keys[at], site);
    }
}

static void append_piece(rw_page *page, const rw_piece *piece)
{
    rw_piece *added = &page->pieces[page->piece_count++];
    atomic_init(&added->code, piece->code);
    added->start = piece->start;
    added->end = piece->end;
}

static void copy_pieces(rw_page *page, const rw_page *old, uint32_t from, uint32_t to)
{
    for (uint32_t i = from; i < to; i++)
        if (old->pieces[i].code)
            append_piece(page, &old->pieces[i]);
}

rw_page *rw_page_with(rw_pool *pool, const rw_page *old, const rw_piece *piece,
                      const rw_placed_site *sites, size_t site_count)
{
    static const rw_page empty;
    if (!old)
        old = &empty;
    size_t live_sites = 0;
    for (uint32_t at = 0; at < old->first[LINES]; at++)
        live_sites += atomic_load_explicit(&old->sites[at], memory_order_relaxed) != 0;
    rw_page *page = allocate_page(pool, old->live_pieces + (size_t)1, live_sites + site_count);
    if (!page)
        return NULL;

    uint32_t split = piece_after(old, piece->start);
    copy_pieces(page, old, 0, split);
    append_piece(page, piece);
    copy_pieces(page, old, split, old->piece_count);
    page->live_pieces = page->piece_count;

    split = site_from(old, piece->start);
    copy_sites(page, old, 0, split);
    for (size_t i = 0; i < site_count; i++)
        append_site(page, sites[i].address % RW_PAGE_SIZE / RW_LINE_SIZE, (uint8_t)sites[i].address,
                    sites[i].site);
    copy_sites(page, old, split, old->first[LINES]);
    page->first[0] = 0;
    for (uint32_t line = 0; line < LINES; line++)
        page->first[line + 1] += page->first[line];
    return page;
}

void rw_page_remove(rw_page *page, uint32_t start, rw_shapes *shapes, rw_pool *pool)
{
    rw_piece *piece = &page->pieces[piece_after(page, start)];
    for (uint32_t at = site_from(page, start), end = site_from(page, piece->end); at < end; at++)
        rw_site_drop(shapes, pool, atomic_exchange(&page->sites[at], 0));
    atomic_store(&piece->code, NULL);
    page->live_pieces--;
}
