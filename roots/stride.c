#include "roots/stride.h"

#include "arch/wide.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum { PREFETCH_DISTANCE = 1024, SHORTEST_SCOUT = 4 };

/* What is taken for a frame pointer may be anything. */
typedef rw_word __attribute__((aligned(1))) rw_loose_word;

/* The entry of a site, or NULL. The address of each load depends on the one before, which orders
 * them. A line has no more than 64 sites, so no match is taken for one. */
ALWAYS_INLINE const rw_page_entry *look_up(const rw_table *region, uintptr_t first_table,
                                           uintptr_t pc)
{
    uintptr_t address = pc - 1, slot = (address >> (RW_PAGE_BITS + RW_TABLE_BITS)) - first_table;
    if (__builtin_expect(slot >= 1 << RW_TABLE_BITS, 0))
        return NULL;
    const rw_table *pages = ((const rw_table *const *)region->links)[slot];
    if (__builtin_expect(!pages, 0))
        return NULL;
    const rw_page *page =
        ((const rw_page *const *)pages->links)[rw_wide_bits(address, RW_PAGE_BITS, RW_TABLE_BITS)];
    if (__builtin_expect(!page, 0))
        return NULL;
    size_t line = rw_wide_bits(address, RW_LINE_BITS, RW_PAGE_BITS - RW_LINE_BITS);
    size_t at = page->first[line];
    at += rw_wide_match(page->keys + at, (uint8_t)address);
    if (__builtin_expect((uint16_t)at >= page->first[line + 1], 0))
        return NULL;
    if (!page->entries)
        __builtin_unreachable();
    return &page->entries[at];
}

typedef struct site {
    const rw_shape *shape; /* NULL or rw_no_shape if there is none */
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

/* The run has room for a chained frame. Follows it with no maps, and looks up its return addresses.
 * These do not wait for each other, and the loop is short enough for the processor to have many
 * under way. */
RW_WIDE __attribute__((flatten, noinline)) static size_t
scout(const rw_run *run, const rw_table *region, size_t most, trail *restrict seen)
{
    const uintptr_t first_table = region->region << RW_TABLE_BITS;
    const uintptr_t low = run->sp, room = run->end - low - 2 * sizeof(rw_word);
    uintptr_t pc = run->pc, fp = *run->registers[RW_ARCH_FP];
    size_t count = 0;
    for (; count < most; count++) {
        if (__builtin_expect(fp - low > room, 0))
            break;
        const rw_page_entry *entry = look_up(region, first_table, pc);
        if (!entry)
            break;
        seen->entries[count] = entry;
        seen->fps[count] = fp;
        __builtin_prefetch((const char *)fp + PREFETCH_DISTANCE);
        pc = rw_arch_return_address(((const rw_loose_word *)fp)[1]);
        fp = *(const rw_loose_word *)fp;
    }
    return count;
}

/* Takes the frames of the trail that are as their maps say. */
RW_WIDE __attribute__((flatten, noinline)) static void
confirm(rw_run *run, const trail *seen, size_t most, rw_stretch *restrict out)
{
    uintptr_t sp = run->sp;
    uint64_t slots = 0, tally = 0, saved_registers = 0;
    size_t count = 0;
    for (; count < most; count++) {
        site found = site_at(seen->entries[count]);
        if (__builtin_expect(sp + found.shape->to_fp != seen->fps[count], 0))
            break;
        sp += found.shape->depth;
        out->shapes[count] = found.shape;
        out->bitmaps[count] = (uint16_t)found.bitmap;
        slots += (uint64_t)__builtin_popcount(found.bitmap);
        tally += found.shape->tally;
        saved_registers |= found.shape->saved_registers;
    }
    /* Only the last can pass the end, as each lies below the next one's frame pointer. */
    out->count = sp <= run->end ? count : 0;
    out->slots = slots;
    out->tally = tally;
    out->saved_registers = saved_registers;
    if (out->count) {
        run->sp = sp;
        run->registers[RW_ARCH_FP] = (rw_word *)seen->fps[count - 1];
    }
}

/* Where a stride gets its sites. */
typedef enum source { PORTABLE, WIDE, REPEATED } source;

ALWAYS_INLINE site find_site(const rw_table *region, uintptr_t pc, source from)
{
    if (from == WIDE) {
        const rw_page_entry *entry = look_up(region, region->region << RW_TABLE_BITS, pc);
        return entry ? site_at(entry) : (site){0};
    }
    bool is_near = (pc - 1) >> RW_REGION_BITS == region->region;
    rw_site found = is_near ? rw_page_site(rw_region_page(region, pc - 1), pc - 1) : 0;
    return (site){rw_site_shape(found), rw_site_bitmap(found)};
}

/* The first frame's site is in `out` already. */
ALWAYS_INLINE void stride(rw_run *run, const rw_table *region, rw_stretch *restrict out,
                          bool is_chained, source from)
{
    const uintptr_t end = run->end, first_pc = run->pc;
    uintptr_t pc = run->pc, sp = run->sp;
    rw_word *saved_fp = is_chained ? run->registers[RW_ARCH_FP] : NULL;
    uint64_t slots = 0, tally = 0, saved_registers = 0;
    site found = {out->shapes[0], out->bitmaps[0]};
    size_t count = 0;
    for (; count < RW_STRETCH && (from != REPEATED || pc == first_pc); count++) {
        if (from != REPEATED)
            found = find_site(region, pc, from);
        const rw_shape *shape = found.shape;
        if (__builtin_expect(
                !shape || !(shape->flags & (is_chained ? RW_SHAPE_CHAIN : RW_SHAPE_BY_SP)), 0))
            break;
        uintptr_t base = sp + shape->depth, fp = base - (uintptr_t)shape->base_offset;
        if (__builtin_expect(base > end || (is_chained && *saved_fp != fp), 0))
            break;
        saved_fp = (rw_word *)fp;
        pc = rw_arch_return_address(*(rw_word *)(base + (uintptr_t)shape->return_offset));
        __builtin_prefetch((const char *)sp + PREFETCH_DISTANCE);
        sp = base;
        out->shapes[count] = shape;
        out->bitmaps[count] = (uint16_t)found.bitmap;
        slots += (uint64_t)__builtin_popcount(found.bitmap);
        tally += shape->tally;
        saved_registers |= shape->saved_registers;
    }
    out->count = count;
    out->slots = slots;
    out->tally = tally;
    out->saved_registers = saved_registers;
    run->sp = sp;
    if (is_chained)
        run->registers[RW_ARCH_FP] = saved_fp;
}

static void stride_scouted(rw_run *run, rw_pace *pace, rw_stretch *out)
{
    trail seen;
    size_t count = scout(run, pace->region, RW_STRETCH >> pace->setback, &seen);
    confirm(run, &seen, count, out);
    if (out->count < count)
        pace->setback = (uint32_t)__builtin_ctz(RW_STRETCH / SHORTEST_SCOUT);
    else if (pace->setback)
        pace->setback--;
}

RW_WIDE __attribute__((flatten)) static void stride_widely(rw_run *run, const rw_pace *pace,
                                                           rw_stretch *out, bool is_chained)
{
    if (!pace->repeats)
        stride(run, pace->region, out, false, WIDE);
    else if (is_chained)
        stride(run, pace->region, out, true, REPEATED);
    else
        stride(run, pace->region, out, false, REPEATED);
}

bool rw_stride(rw_run *run, const rw_index *index, bool is_wide, rw_pace *pace, rw_stretch *taken)
{
    uintptr_t first_pc = run->pc;
    if (!pace->region || pace->region->region != (first_pc - 1) >> RW_REGION_BITS)
        pace->region = rw_index_region(index, first_pc - 1);
    site first = pace->region ? find_site(pace->region, first_pc, PORTABLE) : (site){0};
    if (!first.shape || first.shape->depth > run->end - run->sp ||
        !(first.shape->flags & (RW_SHAPE_CHAIN | RW_SHAPE_BY_SP)))
        return false;
    bool is_chained = first.shape->flags & RW_SHAPE_CHAIN;
    taken->sp = run->sp;
    taken->shapes[0] = first.shape;
    taken->bitmaps[0] = (uint16_t)first.bitmap;
    if (!is_wide)
        stride(run, pace->region, taken, is_chained, PORTABLE);
    else if (is_chained && !pace->repeats)
        stride_scouted(run, pace, taken);
    else
        stride_widely(run, pace, taken, is_chained);
    if (taken->count == 0)
        return false;
    rw_run_note_return(run, taken->shapes[taken->count - 1], run->sp);
    run->pc = rw_arch_return_address(*run->return_slot);
    /* To test each frame for a repeat would be mispredicted, so it is guessed from a stretch. */
    pace->repeats = taken->count == RW_STRETCH && run->pc == first_pc;
    return true;
}
