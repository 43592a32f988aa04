/* Finds bodies in a page of the index. */
#include "stackmaps/index/page.h"

#include "base/search.h"

static const uint8_t no_keys[RW_SPARE_KEYS];
static const rw_page_entry no_entry;
static rw_descriptor *const no_descriptors[] = {(rw_descriptor *)&rw_no_descriptor};
const rw_page rw_empty_page = {
    .keys = no_keys, .entries = &no_entry, .descriptors = no_descriptors};

uint32_t rw_page_entry_from(const rw_page *page, uint32_t offset)
{
    uint32_t line = offset / RW_LINE_SIZE, at = page->first[line];
    for (uint32_t end = line < RW_LINES ? page->first[line + 1] : 0;
         at < end && page->keys[at] < offset % RW_LINE_SIZE;)
        at++;
    return at;
}

uint32_t rw_page_extent_after(const rw_page *page, uint32_t offset)
{
    uint32_t count = page->extent_count;
    if (count && page->extents[count - 1].end <= offset)
        return count;
    return RW_COUNT_BEFORE(count, i, page->extents[i].end <= offset);
}

rw_code *rw_page_extent_code(const rw_page *page, uint32_t index)
{
    uint32_t body = page->extents[index].body;
    if (page->is_own)
        return atomic_load_explicit(&page->codes[body], memory_order_acquire);
    rw_code *code = rw_group_code(page->group, body);
    return page->group->members[body].is_removed ? NULL : code;
}

rw_code *rw_page_code(const rw_page *page, uint32_t start, uint32_t end)
{
    if (!page)
        return NULL;
    /* The count is read first, so that no extent which is appended during the search is tried. */
    for (uint32_t count = page->extent_count, i = rw_page_extent_after(page, start);
         i < count && page->extents[i].start < end; i++) {
        rw_code *code = rw_page_extent_code(page, i);
        if (code)
            return code;
    }
    return NULL;
}

bool rw_extent_next(rw_extent_iter *at)
{
    uintptr_t from = at->page + at->end;
    for (uint32_t count = rw_code_range_count(at->info); at->range < count; at->range++) {
        rw_code_range range = rw_code_range_at(at->info, at->range);
        uintptr_t start = at->info->address + at->bias + range.offset, end = start + range.size;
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
