#include "roots/look_ahead.h"

#include "arch/wide.h"

enum { WORD = sizeof(rw_word), MOST_SIFTED = 1024, MANY_PAGES = 1024 };

#define INLINE RW_UNSANITIZED RW_ALWAYS_INLINE

/* What is taken for a frame pointer may be anything. */
typedef rw_word __attribute__((aligned(1))) loose_word;

/* As rw_page_find. The first keys of a line are nearly always all of them. */
RW_WIDE static inline const rw_page_entry *find_widely(const rw_page *page, uintptr_t address)
{
    size_t line = rw_wide_bits(address, RW_LINE_BITS, RW_PAGE_BITS - RW_LINE_BITS);
    size_t at = page->first[line];
    uint64_t matches = rw_wide_match(page->keys + at, (uint8_t)address);
    if (__builtin_expect(!matches, 0))
        return page->first[line + 1] > at + RW_WIDE_KEYS ? rw_page_find(page, address) : NULL;
    at += (size_t)__builtin_ctzll(matches) / RW_WIDE_BITS_A_KEY;
    if (__builtin_expect((uint16_t)at >= page->first[line + 1], 0))
        return NULL;
    if (!page->entries)
        __builtin_unreachable();
    return &page->entries[at];
}

/* How to look up. Each loop is compiled for each `find`, and with and without one table. */
typedef struct finder {
    const rw_page_entry *(*find)(const rw_page *page, uintptr_t address);
    const rw_index *index;
    bool has_one_table; /* which has all the code, so that it need not be found each time */
    const rw_table *table;
    uintptr_t origin; /* the first return address that such a table covers; or else 1 */
    bool has_much_code;
} finder;

/* The page of the address `origin + offset`, or NULL. The address of each load depends on the one
 * before, which orders them. */
INLINE const rw_page *page_at(finder in, uintptr_t offset)
{
    uintptr_t link = offset >> RW_PAGE_BITS;
    if (!in.has_one_table)
        return rw_index_page(in.index, offset);
    return __builtin_expect(link < 1 << RW_TABLE_BITS, 1)
               ? ((const rw_page *const *)in.table->links)[link]
               : NULL;
}

/* Among much code, the pages that a stack needs are not in the nearer caches, and a look-up would
 * wait for one cache line after another. So the first few, which have the header and most pages' keys,
 * are asked for in a pass before the look-ups. */
INLINE void fetch_page(finder in, const loose_word *slot)
{
    uintptr_t page = (uintptr_t)page_at(in, rw_arch_return_address(*slot) - in.origin);
#pragma GCC unroll 3
    for (size_t i = 0; i < 3; i++)
        __builtin_prefetch((const void *)(page + offsetof(rw_page, entries) + i * RW_CACHE_LINE));
}

/* The entry of the return address in a slot, or NULL. */
INLINE const rw_page_entry *look_up(finder in, const loose_word *slot)
{
    uintptr_t offset = rw_arch_return_address(*slot) - in.origin;
    const rw_page *page = page_at(in, offset);
    if (__builtin_expect(!page, 0))
        return NULL;
    const rw_page_entry *entry = in.find(page, offset);
    if (in.has_much_code) {
        __builtin_prefetch(entry);
        __builtin_prefetch(rw_page_shapes(page) + 1);
    }
    return entry;
}

INLINE rw_guess *follow_chain(rw_guess *restrict out, finder in, const rw_foothold *from,
                              size_t most)
{
    const uintptr_t low = from->sp, size = from->end - low;
    const uintptr_t room = size > WORD ? size - 2 * WORD + 1 : 0;
    const rw_guess *full = out + most;
    for (uintptr_t fp = from->fp; in.has_much_code && most-- && fp - low < room; fp = *(const loose_word *)fp)
        fetch_page(in, (const loose_word *)fp + 1);
    const loose_word *slot = from->return_slot;
    for (uintptr_t fp = from->fp; out < full && fp - low < room; fp = *(const loose_word *)fp) {
        const rw_page_entry *entry = look_up(in, slot);
        *out++ = (rw_guess){(const rw_word *)slot, entry ? entry : &rw_no_entry.entry};
        slot = (const loose_word *)fp + 1;
        __builtin_prefetch((const char *)fp + RW_PREFETCH_DISTANCE);
    }
    *out++ = (rw_guess){(const rw_word *)slot, &rw_no_entry.entry};
    return out;
}

static rw_prefilter prefilter_of(const rw_code_span *span)
{
    uintptr_t low = atomic_load_explicit(&span->lowest, memory_order_relaxed);
    uintptr_t size = atomic_load_explicit(&span->highest, memory_order_relaxed) - low;
    return (rw_prefilter){(uint32_t)low, size < UINT32_MAX ? (uint32_t)size : UINT32_MAX};
}

INLINE rw_guess *try_slot(rw_guess *out, finder in, const rw_word *slot)
{
    const rw_page_entry *entry = look_up(in, slot);
    *out = (rw_guess){slot, entry};
    return out + (entry != NULL);
}

INLINE rw_guess *sift_words(rw_guess *restrict out, finder in, const rw_foothold *from, size_t most,
                            bool is_wide)
{
    const rw_code_span *spans = in.index->spans;
    bool has_two = atomic_load_explicit(&spans[1].highest, memory_order_relaxed);
    const rw_prefilter filters[2] = {prefilter_of(spans), prefilter_of(spans + has_two)};
    const rw_word *words = (const rw_word *)from->sp;
    size_t word_count = (from->end - from->sp) / WORD;
    uint16_t positions[RW_MOST_FRAMES + RW_SIFT_SLACK];
    size_t count = rw_kernels_for(is_wide)->sift(
        words, word_count < MOST_SIFTED ? word_count : MOST_SIFTED, filters, positions, most - 1);
    count = count < most - 1 ? count : most - 1;
    for (size_t i = 0; in.has_much_code && i < count; i++)
        fetch_page(in, &words[positions[i]]);
    out = try_slot(out, in, from->return_slot);
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&words[positions[i] + MOST_SIFTED]);
        out = try_slot(out, in, &words[positions[i]]);
    }
    return out;
}

INLINE size_t guess_by(rw_look_ahead *ahead, finder in, const rw_foothold *from, size_t most)
{
    rw_guess *end = ahead->guesses;
    if (ahead->method == RW_GUESS_BY_CHAIN)
        end = follow_chain(end, in, from, most);
    else if (ahead->method == RW_GUESS_BY_SIFT)
        end = sift_words(end, in, from, most, ahead->is_wide);
    *end = rw_last_guess();
    return (size_t)(end - ahead->guesses);
}

INLINE size_t guess_with(rw_look_ahead *ahead, const rw_foothold *from, size_t most,
                         const rw_page_entry *(*find)(const rw_page *page, uintptr_t address))
{
    const rw_index *index = ahead->index;
    const rw_table *table = atomic_load_explicit(&index->only_table, memory_order_acquire);
    bool has_much_code = atomic_load_explicit(&index->page_count, memory_order_relaxed) > MANY_PAGES;
    if (table && !has_much_code)
        return guess_by(ahead, (finder){find, index, true, table, table->origin, false}, from, most);
    return guess_by(ahead, (finder){find, index, false, NULL, 1, has_much_code}, from, most);
}

RW_WIDE __attribute__((flatten)) static size_t guess_widely(rw_look_ahead *ahead,
                                                            const rw_foothold *from, size_t most)
{
    return guess_with(ahead, from, most, find_widely);
}

RW_UNSANITIZED __attribute__((flatten)) static size_t
guess_portably(rw_look_ahead *ahead, const rw_foothold *from, size_t most)
{
    return guess_with(ahead, from, most, rw_page_find);
}

size_t rw_look_ahead_guess(rw_look_ahead *ahead, const rw_foothold *from, size_t most)
{
    return (ahead->is_wide ? guess_widely : guess_portably)(ahead, from, most);
}
