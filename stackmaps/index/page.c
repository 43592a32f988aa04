#include "stackmaps/index/page.h"

enum { LINES = RW_PAGE_SIZE / RW_LINE_SIZE, WORD = sizeof(rw_word) };

const struct rw_lone_entry rw_no_entry = {
    {offsetof(struct rw_lone_entry, desc) / sizeof(rw_page_entry), 0}, &rw_no_descriptor};

static size_t in_words(size_t bytes)
{
    return (bytes + WORD - 1) / WORD;
}

/* A page keeps its pieces in two arrays, which saves their padding. */
typedef struct bounds {
    uint16_t start, end;
} bounds;

typedef _Atomic(rw_code *) shared_code;

static size_t size_of_pieces(size_t count)
{
    return in_words(count * (sizeof(bounds) + sizeof(shared_code))) * WORD;
}

static shared_code *codes_of(const rw_page *page)
{
    return (shared_code *)((char *)page + page->block.size) - page->piece_count;
}

static bounds *bounds_of(const rw_page *page)
{
    return (bounds *)codes_of(page) - page->piece_count;
}

/* The index of the first piece that ends after `offset`. */
static uint32_t piece_after(const rw_page *page, uint32_t offset)
{
    uint32_t low = 0, high = page->piece_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (bounds_of(page)[middle].end > offset)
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
    for (; i < page->piece_count && bounds_of(page)[i].start < end; i++) {
        rw_code *code = atomic_load_explicit(&codes_of(page)[i], memory_order_acquire);
        if (code)
            return code;
    }
    return NULL;
}

/* The index of the first site at or after `offset`. */
static uint32_t site_from(const rw_page *page, uint32_t offset)
{
    uint32_t line = offset / RW_LINE_SIZE, at = page->first[line];
    while (line < LINES && at < page->first[line + 1] && page->keys[at] < offset % RW_LINE_SIZE)
        at++;
    return at;
}

/* A page that is being filled, with room for a shape for each entry. */
typedef struct draft {
    rw_page *page;
    size_t entry_count, piece_count, first_desc, word_count;
} draft;

static draft open_draft(rw_epoch_pool *pool, size_t pieces, size_t sites)
{
    size_t head = in_words(offsetof(rw_page, keys) + sites + RW_SPARE_KEYS);
    size_t words = head + in_words(sites * sizeof(rw_page_entry));
    rw_page *page = rw_epoch_allocate(pool, (words + 1 + sites) * WORD + size_of_pieces(pieces));
    if (page) {
        page->entries = (rw_page_entry *)((rw_word *)page + head);
        page->piece_count = page->live_pieces = (uint16_t)pieces;
        page->first[LINES] = (uint16_t)sites;
        ((const rw_descriptor **)page)[words] = &rw_no_descriptor;
    }
    return (draft){page, 0, 0, words, words + 1};
}

static rw_page *close_draft(rw_epoch_pool *pool, const draft *filled)
{
    size_t size = filled->word_count * WORD;
    size_t tail = size_of_pieces(filled->piece_count);
    rw_page *page = rw_epoch_allocate(pool, size + tail);
    if (page) {
        memcpy(&page->block + 1, &filled->page->block + 1, size - sizeof page->block);
        memcpy((char *)page + size, (char *)filled->page + filled->page->block.size - tail, tail);
        page->entries = (rw_page_entry *)((char *)page +
                                          ((char *)filled->page->entries - (char *)filled->page));
    }
    rw_epoch_free(pool, &filled->page->block);
    return page;
}

/* It looks only at the last few, so that the time is linear. */
static const rw_descriptor **word_for(draft *to, const rw_descriptor *desc)
{
    enum { RECENT = 16 };
    const rw_descriptor **words = (const rw_descriptor **)to->page;
    for (size_t at = to->word_count; at > to->first_desc && at + RECENT > to->word_count; at--)
        if (words[at - 1] == desc)
            return &words[at - 1];
    words[to->word_count] = desc;
    return &words[to->word_count++];
}

/* Until the page is full, first[n] counts the entries of line n. */
static void append_site(draft *to, uint32_t line, uint8_t key, rw_safepoint_entry site)
{
    rw_page_entry *entry = &to->page->entries[to->entry_count];
    atomic_init(&entry->distance,
                (uint16_t)((rw_page_entry *)word_for(to, rw_entry_descriptor(site)) - entry));
    entry->bitmap = (uint16_t)rw_entry_bitmap(site);
    to->page->keys[to->entry_count++] = key;
    to->page->first[line]++;
}

static void copy_sites(draft *into, const rw_page *old, uint32_t from, uint32_t to)
{
    for (uint32_t at = from, line = 0; at < to; at++) {
        while (at >= old->first[line + 1])
            line++;
        rw_safepoint_entry site = rw_page_safepoint(&old->entries[at]);
        if (site)
            append_site(into, line, old->keys[at], site);
    }
}

static void append_piece(draft *to, const rw_piece *piece)
{
    atomic_init(&codes_of(to->page)[to->piece_count], piece->code);
    bounds_of(to->page)[to->piece_count++] = (bounds){piece->start, piece->end};
}

static void copy_pieces(draft *into, const rw_page *old, uint32_t from, uint32_t to)
{
    for (uint32_t i = from; i < to; i++) {
        rw_piece piece = {codes_of(old)[i], bounds_of(old)[i].start, bounds_of(old)[i].end};
        if (piece.code)
            append_piece(into, &piece);
    }
}

rw_page *rw_page_with(rw_epoch_pool *pool, const rw_page *old, const rw_piece *piece,
                      const rw_placed_entry *sites, size_t site_count)
{
    static const rw_page empty;
    if (!old)
        old = &empty;
    size_t live_sites = 0;
    for (uint32_t at = 0; at < old->first[LINES]; at++)
        live_sites += rw_page_safepoint(&old->entries[at]) != 0;
    draft made = open_draft(pool, old->live_pieces + (size_t)1, live_sites + site_count);
    rw_page *page = made.page;
    if (!page)
        return NULL;

    uint32_t split = piece_after(old, piece->start);
    copy_pieces(&made, old, 0, split);
    append_piece(&made, piece);
    copy_pieces(&made, old, split, old->piece_count);

    split = site_from(old, piece->start);
    copy_sites(&made, old, 0, split);
    for (size_t i = 0; i < site_count; i++)
        append_site(&made, sites[i].address % RW_PAGE_SIZE / RW_LINE_SIZE,
                    (uint8_t)sites[i].address, sites[i].site);
    copy_sites(&made, old, split, old->first[LINES]);
    for (uint32_t line = LINES; line-- > 0;)
        page->first[line] = (uint16_t)(page->first[line + 1] - page->first[line]);
    return close_draft(pool, &made);
}

void rw_page_remove(rw_page *page, uint32_t start, rw_descriptor_set *descs, rw_epoch_pool *pool)
{
    uint32_t piece = piece_after(page, start);
    const rw_page_entry *no_desc = (const rw_page_entry *)rw_page_descriptors(page);
    for (uint32_t at = site_from(page, start), end = site_from(page, bounds_of(page)[piece].end);
         at < end; at++) {
        rw_safepoint_entry site = rw_page_safepoint(&page->entries[at]);
        atomic_store(&page->entries[at].distance, (uint16_t)(no_desc - &page->entries[at]));
        rw_entry_drop(descs, pool, site);
    }
    atomic_store(&codes_of(page)[piece], NULL);
    page->live_pieces--;
}
