/* Guesses return slots, by following frame pointers or by searching the stack for addresses of
 * code, and looks the guesses up. */
#include "roots/walk/look_ahead.h"

#include "arch/simd.h"

#define INLINE RW_UNSANITIZED RW_ALWAYS_INLINE

/* A supposed frame pointer may hold any value, so a word that is read through it may be
 * misaligned. */
typedef rw_word __attribute__((aligned(1))) loose_word;

INLINE uint16_t first_of(const rw_page *page, size_t line)
{
    return *(const uint16_t *)&page->first[line];
}

/* The SIMD form of rw_page_find. It compares the first RW_SIMD_KEYS keys of the address's line of
 * code at once, and a line seldom has more. The line's end is read first, so that every key which
 * counts has been written, even if another thread is appending to the page. */
RW_SIMD RW_UNSANITIZED static inline const rw_page_entry *find_with_simd(const rw_page *page,
                                                                         uintptr_t address)
{
    size_t line = rw_simd_bits(address, RW_LINE_BITS, RW_PAGE_BITS - RW_LINE_BITS);
    const uint16_t end = atomic_load_explicit(&page->first[line + 1], memory_order_acquire);
    size_t at = first_of(page, line);
    uint64_t matches = rw_simd_match(page->keys + at, (uint8_t)address);
    if (__builtin_expect(!matches, 0))
        return end > at + RW_SIMD_KEYS ? rw_page_find(page, address) : NULL;
    at += (size_t)__builtin_ctzll(matches) / RW_SIMD_BITS_A_KEY;
    if (__builtin_expect((uint16_t)at >= end, 0))
        return NULL;
    if (!page->entries)
        __builtin_unreachable();
    return &page->entries[at];
}

/* How to look addresses up. The loops below are inlined for each `find` and each value of
 * `is_small`.
 *
 * A small program has all its code in one table, and its index pages in the nearer caches, so each
 * look-up is done at once. In a larger program a look-up would wait for one cache line after
 * another. So the look-ups are done in two passes, each of which prefetches the lines that the next
 * stage reads. */
typedef struct finder {
    const rw_page_entry *(*find)(const rw_page *page, uintptr_t address);
    const rw_index *index;
    bool is_small;
    const rw_table *table;
    uintptr_t origin; /* the lowest return address that belongs to the table: its start plus 1 */
} finder;

/* This is not RW_UNSANITIZED, since ThreadSanitizer must see how the page was published. */
static inline const rw_page *linked_page(const rw_link *link)
{
    return atomic_load_explicit(link, memory_order_acquire);
}

/* The look-ups give a guess whose entry is NULL if the address is no safepoint. */
INLINE rw_guess look_up_at_once(finder in, const loose_word *slot)
{
    uintptr_t offset = rw_arch_return_address(*slot) - in.origin;
    uintptr_t link = offset >> RW_PAGE_BITS;
    const rw_page *page =
        __builtin_expect(link < RW_DENSE_LINKS, 1) ? linked_page(&in.table->links[link]) : NULL;
    if (__builtin_expect(!page, 0))
        return (rw_guess){.slot = (const rw_word *)slot};
    return (rw_guess){(const rw_word *)slot, {in.find(page, offset)}, page->descriptors};
}

/* The first pass: finds the page, and prefetches its first cache lines, which hold its header and
 * often its keys. */
INLINE const rw_page *begin_look_up(finder in, const loose_word *slot)
{
    enum { FETCHED_LINES = 2 };
    const rw_page *page = rw_index_page(in.index, rw_arch_return_address(*slot) - 1);
#pragma GCC unroll 2
    for (size_t i = 0; i < FETCHED_LINES; i++)
        __builtin_prefetch(
            (const void *)((uintptr_t)page + offsetof(rw_page, keys) + i * RW_CACHE_LINE));
    return page;
}

/* The second pass: finds the entry, and prefetches what the step will read. */
INLINE rw_guess finish_look_up(finder in, const rw_word *slot, const rw_page *page)
{
    if (__builtin_expect(!page, 0))
        return (rw_guess){.slot = slot};
    const rw_page_entry *entry =
        in.find(page, rw_arch_return_address(*(const loose_word *)slot) - 1);
    __builtin_prefetch(entry);
    __builtin_prefetch(page->descriptors + 1);
    return (rw_guess){slot, {entry}, page->descriptors};
}

/* Gives frame `index` of the batch the entry that a look-up has found. */
INLINE void put_entry(const rw_walk_position *to, size_t index, rw_guess found)
{
    if (__builtin_expect(!found.entry, 0)) {
        to->descs[index] = &rw_no_descriptor;
        return;
    }
    to->descs[index] = rw_page_descriptor(found.descriptors, found.entry);
    to->bitmaps[index] = found.entry->bitmap;
}

/* Guesses by following frame pointers for as long as they stay in the activation. Returns the end
 * of the guesses. */
INLINE rw_guess *follow_chain(rw_guess *restrict guesses, finder in, const rw_walk_position *from,
                              size_t most)
{
    const uintptr_t low = from->sp, size = from->end - low;
    const uintptr_t room = size > sizeof(rw_word) ? size - 2 * sizeof(rw_word) + 1 : 0;
    const loose_word *slot = from->return_slot;
    const rw_walk_position to = *from;
    size_t count = 0;
    for (uintptr_t fp = from->fp; count < most && fp + RW_ARCH_FP_TO_CALLER_FP - low < room;
         fp = *(const loose_word *)(fp + RW_ARCH_FP_TO_CALLER_FP), count++) {
        guesses[count].slot = (const rw_word *)slot;
        if (in.is_small)
            put_entry(&to, count, look_up_at_once(in, slot));
        else
            guesses[count].page = begin_look_up(in, slot);
        slot = (const loose_word *)(fp + RW_ARCH_FP_TO_RETURN);
        __builtin_prefetch((const char *)fp + RW_PREFETCH_DISTANCE);
    }
    for (size_t i = 0; !in.is_small && i < count; i++)
        guesses[i] = finish_look_up(in, guesses[i].slot, guesses[i].page);
    for (size_t i = 0; !in.is_small && i < count; i++)
        put_entry(&to, i, guesses[i]);
    guesses[count].slot = (const rw_word *)slot;
    return guesses + count + 1;
}

static rw_prefilter prefilter_of(const rw_code_span *span)
{
    uintptr_t low = atomic_load_explicit(&span->lowest, memory_order_relaxed);
    uintptr_t size = atomic_load_explicit(&span->highest, memory_order_relaxed) - low;
    return (rw_prefilter){(uint32_t)low, size < UINT32_MAX ? (uint32_t)size : UINT32_MAX};
}

/* Appends a guess, unless its look-up has found no entry. */
INLINE rw_guess *add_if_found(rw_guess *out, rw_guess found)
{
    *out = found;
    return out + (found.entry != NULL);
}

INLINE rw_guess *try_slot(rw_guess *out, finder in, const rw_word *slot)
{
    if (in.is_small)
        return add_if_found(out, look_up_at_once(in, slot));
    out->slot = slot;
    out->page = begin_look_up(in, slot);
    return out + 1;
}

/* Guesses that each word which points into registered code is a return slot. Returns the end of the
 * guesses. */
INLINE rw_guess *search_words(rw_guess *restrict guesses, finder in, const rw_walk_position *from,
                              size_t most, bool uses_simd)
{
    enum { MOST_SEARCHED = 16 * RW_MOST_FRAMES };
    const rw_code_span *spans = in.index->spans;
    bool has_two = atomic_load_explicit(&spans[1].highest, memory_order_relaxed);
    const rw_prefilter filters[2] = {prefilter_of(spans), prefilter_of(spans + has_two)};
    const rw_word *words = (const rw_word *)from->sp;
    size_t word_count = (from->end - from->sp) / sizeof(rw_word);
    uint16_t positions[RW_MOST_FRAMES + RW_MATCH_SLACK];
    size_t count = rw_kernels_for(uses_simd)->find_matches(
        words, word_count < MOST_SEARCHED ? word_count : MOST_SEARCHED, filters, positions,
        most - 1);
    count = count < most - 1 ? count : most - 1;
    rw_guess *end = try_slot(guesses, in, from->return_slot);
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&words[positions[i] + MOST_SEARCHED / 2]);
        end = try_slot(end, in, &words[positions[i]]);
    }
    if (in.is_small)
        return end;
    rw_guess *kept = guesses;
    for (const rw_guess *begun = guesses; begun < end; begun++)
        kept = add_if_found(kept, finish_look_up(in, begun->slot, begun->page));
    return kept;
}

INLINE size_t guess_by(rw_look_ahead *ahead, finder in, const rw_walk_position *from, size_t most)
{
    rw_guess *end = ahead->guesses;
    if (ahead->method == RW_GUESS_BY_CHAIN)
        end = follow_chain(end, in, from, most);
    else if (ahead->method == RW_GUESS_BY_SEARCH)
        end = search_words(end, in, from, most, ahead->uses_simd);
    *end = RW_LAST_GUESS;
    return (size_t)(end - ahead->guesses);
}

INLINE size_t guess_with(rw_look_ahead *ahead, const rw_walk_position *from, size_t most,
                         const rw_page_entry *(*find)(const rw_page *page, uintptr_t address))
{
    enum { MANY_PAGES = 1024 };
    const rw_index *index = ahead->index;
    const rw_table *table =
        atomic_load_explicit(&index->directory.only_table, memory_order_acquire);
    if (table &&
        atomic_load_explicit(&index->directory.page_count, memory_order_relaxed) <= MANY_PAGES)
        return guess_by(ahead,
                        (finder){find, index, true, table, (table->chunk << RW_CHUNK_BITS) + 1},
                        from, most);
    return guess_by(ahead, (finder){find, index, false, NULL, 0}, from, most);
}

RW_SIMD __attribute__((flatten)) static size_t
guess_with_simd(rw_look_ahead *ahead, const rw_walk_position *from, size_t most)
{
    return guess_with(ahead, from, most, find_with_simd);
}

RW_UNSANITIZED __attribute__((flatten)) static size_t
guess_portably(rw_look_ahead *ahead, const rw_walk_position *from, size_t most)
{
    return guess_with(ahead, from, most, rw_page_find);
}

size_t rw_look_ahead_guess(rw_look_ahead *ahead, const rw_walk_position *from, size_t most)
{
    return (ahead->uses_simd ? guess_with_simd : guess_portably)(ahead, from, most);
}
