/* Builds a page of the index, finds bodies in it, and removes them. */
#include "stackmaps/index/page.h"

#include "base/epoch.h"
#include "base/search.h"

enum { LINES = RW_PAGE_SIZE / RW_LINE_SIZE, WORD = sizeof(rw_word) };

const struct rw_lone_entry rw_no_entry = {
    {offsetof(struct rw_lone_entry, desc) / sizeof(rw_page_entry), 0}, &rw_no_descriptor};

static size_t in_words(size_t bytes)
{
    return (bytes + WORD - 1) / WORD;
}

/* A page stores its extents as an array of bounds and an array of bodies, which avoids padding. */
typedef struct bounds {
    uint16_t start, end;
} bounds;

typedef _Atomic(rw_code *) shared_code;

static size_t size_of_extents(size_t count)
{
    return in_words(count * (sizeof(bounds) + sizeof(shared_code))) * WORD;
}

static shared_code *codes_of(const rw_page *page)
{
    return (shared_code *)((char *)page + page->block.size) - page->extent_count;
}

static bounds *bounds_of(const rw_page *page)
{
    return (bounds *)codes_of(page) - page->extent_count;
}

/* The index of the first extent that ends after `offset`. */
static uint32_t extent_after(const rw_page *page, uint32_t offset)
{
    return RW_COUNT_BEFORE(page->extent_count, i, bounds_of(page)[i].end <= offset);
}

rw_code *rw_page_code(const rw_page *page, uint32_t start, uint32_t end)
{
    if (!page)
        return NULL;
    uint32_t i = extent_after(page, start);
    for (; i < page->extent_count && bounds_of(page)[i].start < end; i++) {
        rw_code *code = atomic_load_explicit(&codes_of(page)[i], memory_order_acquire);
        if (code)
            return code;
    }
    return NULL;
}

/* The index of the first entry at or after `offset`. */
static uint32_t entry_from(const rw_page *page, uint32_t offset)
{
    uint32_t line = offset / RW_LINE_SIZE, at = page->first[line];
    while (line < LINES && at < page->first[line + 1] && page->keys[at] < offset % RW_LINE_SIZE)
        at++;
    return at;
}

/* A page that is being filled. It has room for one descriptor's address per entry, and close_draft
 * copies it into a block of the size that was needed. `first_desc` and `word_count` are in words
 * from the start of the page. */
typedef struct draft {
    rw_page *page;
    size_t entry_count, extent_count, first_desc, word_count;
} draft;

static draft open_draft(rw_epoch_pool *pool, size_t extents, size_t entries)
{
    size_t head = in_words(offsetof(rw_page, keys) + entries + RW_SPARE_KEYS);
    size_t words = head + in_words(entries * sizeof(rw_page_entry));
    rw_page *page =
        rw_epoch_allocate(pool, (words + 1 + entries) * WORD + size_of_extents(extents));
    if (page) {
        page->entries = (rw_page_entry *)((rw_word *)page + head);
        page->extent_count = page->live_extents = (uint16_t)extents;
        page->first[LINES] = (uint16_t)entries;
        ((const rw_descriptor **)page)[words] = &rw_no_descriptor;
    }
    return (draft){page, 0, 0, words, words + 1};
}

static rw_page *close_draft(rw_epoch_pool *pool, const draft *filled)
{
    size_t size = filled->word_count * WORD;
    size_t tail = size_of_extents(filled->extent_count);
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

/* Returns a word of the page that holds the address of `desc`, adding one if need be. Only the most
 * recent words are searched, so that building a page takes linear time. */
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

/* While the page is being filled, first[n] counts the entries of line n. */
static void append_entry(draft *to, uint32_t line, uint8_t key, rw_safepoint_entry safepoint)
{
    rw_page_entry *entry = &to->page->entries[to->entry_count];
    atomic_init(&entry->distance,
                (uint16_t)((rw_page_entry *)word_for(to, rw_entry_descriptor(safepoint)) - entry));
    entry->bitmap = (uint16_t)rw_entry_bitmap(safepoint);
    to->page->keys[to->entry_count++] = key;
    to->page->first[line]++;
}

static void copy_entries(draft *into, const rw_page *old, uint32_t from, uint32_t to)
{
    for (uint32_t at = from, line = 0; at < to; at++) {
        while (at >= old->first[line + 1])
            line++;
        rw_safepoint_entry safepoint = rw_page_safepoint(&old->entries[at]);
        if (safepoint)
            append_entry(into, line, old->keys[at], safepoint);
    }
}

static void append_extent(draft *to, const rw_page_extent *extent)
{
    atomic_init(&codes_of(to->page)[to->extent_count], extent->code);
    bounds_of(to->page)[to->extent_count++] = (bounds){extent->start, extent->end};
}

static void copy_extents(draft *into, const rw_page *old, uint32_t from, uint32_t to)
{
    for (uint32_t i = from; i < to; i++) {
        rw_page_extent extent = {codes_of(old)[i], bounds_of(old)[i].start, bounds_of(old)[i].end};
        if (extent.code)
            append_extent(into, &extent);
    }
}

rw_page *rw_page_with(rw_epoch_pool *pool, const rw_page *old, const rw_page_extent *extent,
                      const rw_placed_entry *entries, size_t entry_count)
{
    static const rw_page empty;
    if (!old)
        old = &empty;
    size_t live_entries = 0;
    for (uint32_t at = 0; at < old->first[LINES]; at++)
        live_entries += rw_page_safepoint(&old->entries[at]) != 0;
    draft made = open_draft(pool, old->live_extents + (size_t)1, live_entries + entry_count);
    rw_page *page = made.page;
    if (!page)
        return NULL;

    uint32_t split = extent_after(old, extent->start);
    copy_extents(&made, old, 0, split);
    append_extent(&made, extent);
    copy_extents(&made, old, split, old->extent_count);

    split = entry_from(old, extent->start);
    copy_entries(&made, old, 0, split);
    for (size_t i = 0; i < entry_count; i++)
        append_entry(&made, entries[i].address % RW_PAGE_SIZE / RW_LINE_SIZE,
                     (uint8_t)entries[i].address, entries[i].entry);
    copy_entries(&made, old, split, old->first[LINES]);
    for (uint32_t line = LINES; line-- > 0;)
        page->first[line] = (uint16_t)(page->first[line + 1] - page->first[line]);
    return close_draft(pool, &made);
}

void rw_page_remove(rw_page *page, uint32_t start, rw_descriptor_set *descs, rw_epoch_pool *pool)
{
    uint32_t extent = extent_after(page, start);
    const rw_page_entry *no_desc = (const rw_page_entry *)rw_page_descriptors(page);
    for (uint32_t at = entry_from(page, start), end = entry_from(page, bounds_of(page)[extent].end);
         at < end; at++) {
        rw_safepoint_entry safepoint = rw_page_safepoint(&page->entries[at]);
        atomic_store(&page->entries[at].distance, (uint16_t)(no_desc - &page->entries[at]));
        rw_entry_drop(descs, pool, safepoint);
    }
    atomic_store(&codes_of(page)[extent], NULL);
    page->live_extents--;
}
