#include "roots/scout.h"

#include "arch/wide.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* What is taken for a frame pointer may be anything. */
typedef rw_word __attribute__((aligned(1))) rw_loose_word;

enum { PAGES_BITS = RW_PAGE_BITS + RW_TABLE_BITS };

/* Where look-ups begin: at a region's table, or at a table of pages. */
typedef struct finder {
    const rw_table *table;
    uintptr_t start; /* of the addresses that it covers */
    bool has_pages;
} finder;

ALWAYS_INLINE finder whole_region(const rw_table *region)
{
    return (finder){region, region->region << RW_REGION_BITS, false};
}

/* The address of each load depends on the one before, which orders them. */
ALWAYS_INLINE const rw_page *page_of(finder in, uintptr_t offset)
{
    uintptr_t slot = offset >> (in.has_pages ? RW_PAGE_BITS : PAGES_BITS);
    if (__builtin_expect(slot >= 1 << RW_TABLE_BITS, 0))
        return NULL;
    if (in.has_pages)
        return ((const rw_page *const *)in.table->links)[slot];
    const rw_table *pages = ((const rw_table *const *)in.table->links)[slot];
    if (__builtin_expect(!pages, 0))
        return NULL;
    return (
        (const rw_page *const *)pages->links)[rw_wide_bits(offset, RW_PAGE_BITS, RW_TABLE_BITS)];
}

/* The entry of a site, or NULL. A failed match gives 64, which is past the sites of any line. */
ALWAYS_INLINE const rw_page_entry *look_up(finder in, uintptr_t pc)
{
    uintptr_t offset = pc - 1 - in.start;
    const rw_page *page = page_of(in, offset);
    if (__builtin_expect(!page, 0))
        return NULL;
    size_t line = rw_wide_bits(offset, RW_LINE_BITS, RW_PAGE_BITS - RW_LINE_BITS);
    size_t at = page->first[line];
    at += rw_wide_match(page->keys + at, (uint8_t)offset);
    if (__builtin_expect((uint16_t)at >= page->first[line + 1], 0))
        return NULL;
    if (!page->entries)
        __builtin_unreachable();
    return &page->entries[at];
}

typedef struct site {
    const rw_shape *shape; /* rw_no_shape if it has been removed */
    uint32_t bitmap;
} site;

ALWAYS_INLINE site site_at(const rw_page_entry *entry)
{
    return (site){rw_entry_shape(entry, *(const uint16_t *)&entry->distance), entry->bitmap};
}

/* What may be a chain of frames. */
typedef struct trail {
    const rw_page_entry *entries[RW_STRETCH];
    uintptr_t fps[RW_STRETCH];
} trail;

RW_WIDE ALWAYS_INLINE size_t follow(const rw_run *run, finder in, size_t most, trail *restrict seen)
{
    const uintptr_t low = run->sp, room = run->end - low - 2 * sizeof(rw_word);
    uintptr_t pc = run->pc, fp = *run->registers[RW_ARCH_FP];
    size_t count = 0;
    for (; count < most; count++) {
        if (__builtin_expect(fp - low > room, 0))
            break;
        const rw_page_entry *entry = look_up(in, pc);
        if (!entry)
            break;
        seen->entries[count] = entry;
        seen->fps[count] = fp;
        __builtin_prefetch((const char *)fp + RW_PREFETCH_DISTANCE);
        pc = rw_arch_return_address(((const rw_loose_word *)fp)[1]);
        fp = *(const rw_loose_word *)fp;
    }
    return count;
}

RW_WIDE __attribute__((flatten, noinline)) static size_t
follow_chain(const rw_run *run, const rw_table *region, size_t most, trail *restrict seen)
{
    if (region->lowest >> PAGES_BITS != (region->highest - 1) >> PAGES_BITS)
        return follow(run, whole_region(region), most, seen);
    /* One table has all the region's pages, so each look-up saves a step. */
    uintptr_t start = (run->pc - 1) >> PAGES_BITS << PAGES_BITS;
    const rw_table *pages = (const rw_table *)rw_table_follow(region, start, 1);
    return follow(run, (finder){pages, start, true}, most, seen);
}

/* Among much code, the pages that a stack needs are not in the nearer caches. */
RW_WIDE __attribute__((flatten, noinline)) static void
fetch_pages(const rw_run *run, const rw_table *region, size_t most)
{
    enum { CACHE_LINE = 64 };
    const finder in = whole_region(region);
    const uintptr_t low = run->sp, room = run->end - low - 2 * sizeof(rw_word);
    uintptr_t pc = run->pc, fp = *run->registers[RW_ARCH_FP];
    for (; most && fp - low <= room; most--) {
        const rw_page *page = page_of(in, pc - 1 - in.start);
        if (!page)
            break;
        __builtin_prefetch(page);
        __builtin_prefetch(
            &page->first[rw_wide_bits(pc, RW_LINE_BITS, RW_PAGE_BITS - RW_LINE_BITS)]);
        __builtin_prefetch(page->keys + pc % RW_PAGE_SIZE / CACHE_LINE);
        pc = rw_arch_return_address(((const rw_loose_word *)fp)[1]);
        fp = *(const rw_loose_word *)fp;
    }
}

/* Takes the frames of the trail that are as their maps say. Unless sizes vary, each must have its
 * least, which is quicker to test. */
RW_WIDE ALWAYS_INLINE void confirm(rw_run *run, const trail *seen, size_t most,
                                   rw_stretch *restrict out, bool varies)
{
    uintptr_t sp = run->sp;
    rw_totals totals = {0};
    size_t count = 0;
    for (; count < most; count++) {
        site found = site_at(seen->entries[count]);
        uintptr_t fp = seen->fps[count];
        if (__builtin_expect(
                varies ? !rw_chain_fits(found.shape, sp, fp) : sp + found.shape->to_fp != fp, 0))
            break;
        out->edges[count + 1] = sp = fp + (uintptr_t)found.shape->base_offset;
        out->shapes[count] = found.shape;
        out->bitmaps[count] = (uint16_t)found.bitmap;
        rw_totals_add(&totals, found.shape, __builtin_popcount(found.bitmap));
    }
    /* Only the last can pass the end, as each lies below the next one's frame pointer. */
    out->count = sp <= run->end ? count : 0;
    out->totals = totals;
    if (out->count) {
        run->sp = sp;
        run->registers[RW_ARCH_FP] = (rw_word *)seen->fps[count - 1];
    }
}

RW_WIDE __attribute__((flatten, noinline)) static void
confirm_chain(rw_run *run, const trail *seen, size_t most, rw_stretch *restrict out, bool varies)
{
    if (varies)
        confirm(run, seen, most, out, true);
    else
        confirm(run, seen, most, out, false);
}

bool rw_scout_chain(rw_run *run, const rw_pace *pace, size_t most, rw_stretch *out)
{
    enum { MUCH_CODE = 4 << 20 };
    const rw_table *region = pace->region;
    trail seen;
    if (region->highest - region->lowest > MUCH_CODE)
        fetch_pages(run, region, most);
    size_t count = follow_chain(run, region, most, &seen);
    confirm_chain(run, &seen, count, out, pace->varies);
    return out->count == count;
}

/* With no chain, any word that is a safepoint's return address may be a frame's. */
enum { WORDS_A_FRAME = 8, MOST_SIFTED = RW_STRETCH * WORDS_A_FRAME };

typedef struct sifted {
    const rw_page_entry *entries[RW_STRETCH];
    const rw_word *slots[RW_STRETCH];
} sifted;

RW_WIDE __attribute__((flatten, noinline)) static size_t
sift(const rw_word *words, size_t word_count, const rw_table *region, sifted *restrict seen)
{
    const finder in = whole_region(region);
    uintptr_t low = region->lowest, span = region->highest - low;
    uint64_t in_code[MOST_SIFTED / 64 + 1] = {0};
    if (word_count < RW_PROBE_WORDS || span > UINT32_MAX ||
        !rw_probe(words, word_count, (uint32_t)low, (uint32_t)span, (uint8_t *)in_code))
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < MOST_SIFTED / 64; i++, words += 64) {
        for (uint64_t left = in_code[i]; left && count < RW_STRETCH - 1; left &= left - 1) {
            const rw_word *slot = &words[rw_lowest_bit(left)];
            __builtin_prefetch(slot + MOST_SIFTED);
            seen->slots[count] = slot;
            seen->entries[count] = look_up(in, rw_arch_return_address(*slot));
            if (__builtin_expect(seen->entries[count] != NULL, 1))
                count++;
        }
    }
    return count;
}

/* Dead slots keep old return addresses, which are passed over with no branch. */
RW_WIDE __attribute__((flatten, noinline)) static void
confirm_by_sp(rw_run *run, const sifted *seen, size_t most, rw_stretch *restrict out)
{
    uintptr_t sp = run->sp + out->shapes[0]->depth;
    uintptr_t wanted = sp + (uintptr_t)out->shapes[0]->return_offset;
    out->edges[1] = sp;
    size_t count = 1;
    for (size_t i = 0; i < most && (uintptr_t)seen->slots[i] <= wanted; i++) {
        site found = site_at(seen->entries[i]);
        uintptr_t is_wanted = (uintptr_t)seen->slots[i] == wanted;
        uintptr_t base = sp + found.shape->depth;
        if (__builtin_expect(
                (is_wanted & (!(found.shape->flags & RW_SHAPE_BY_SP) | (base > run->end))) != 0, 0))
            break;
        out->shapes[count] = found.shape;
        out->bitmaps[count] = (uint16_t)found.bitmap;
        out->edges[count + 1] = base;
        count += is_wanted;
        sp += found.shape->depth & -is_wanted;
        wanted += (base + (uintptr_t)found.shape->return_offset - wanted) & -is_wanted;
    }
    rw_totals totals = {0};
    for (size_t i = 0; i < count; i++)
        rw_totals_add(&totals, out->shapes[i], __builtin_popcount(out->bitmaps[i]));
    out->count = count;
    out->totals = totals;
    run->sp = sp;
}

bool rw_scout_by_sp(rw_run *run, const rw_pace *pace, size_t most, rw_stretch *out)
{
    /* From the first frame's return slot, so that a large frame is not sifted in vain. */
    uintptr_t start = run->sp + out->shapes[0]->depth + (uintptr_t)out->shapes[0]->return_offset;
    size_t words = (run->end - start) / sizeof(rw_word);
    sifted seen;
    size_t count =
        sift((const rw_word *)start, words < most * WORDS_A_FRAME ? words : most * WORDS_A_FRAME,
             pace->region, &seen);
    confirm_by_sp(run, &seen, count, out);
    return 2 * out->count > count;
}
