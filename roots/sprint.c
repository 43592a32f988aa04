/* Frames are taken a stretch at a time, by a loop with no branch that depends on the frame.
 *
 * With a range, the stretch's memory is then probed for words that may lie in it. A register's
 * value is in the frame that saved it, so the probe covers that too. Registers and rare parts need
 * branches, and are gone over only if the probe has found something among them. */
#include "roots/sprint.h"

#include "arch/wide.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    STRETCH = RW_PENDING_WINDOWS,
    MOST_PROBED = STRETCH * 32, /* words: beyond that, it is cheaper to look at the slots alone */
    PREFETCH_DISTANCE = 2048,
};

typedef struct stretch {
    uintptr_t sp;
    size_t count;
    uint64_t slots, tally, saved_registers; /* of all its frames */
    const rw_shape *shapes[STRETCH];
    uint16_t bitmaps[STRETCH];
    bool is_probed;
    uint8_t inside[MOST_PROBED / 8 + sizeof(uint32_t)]; /* a bit for each word from `sp` up */
} stretch;

/* A site, in two words. */
typedef struct found {
    const rw_shape *shape;
    uint32_t bitmap;
} found;

/* The address of each load depends on the one before, which orders them. */
ALWAYS_INLINE found find_widely(const rw_table *region, uintptr_t first_table, uintptr_t pc)
{
    uintptr_t address = pc - 1, slot = (address >> (RW_PAGE_BITS + RW_TABLE_BITS)) - first_table;
    if (__builtin_expect(slot >= 1 << RW_TABLE_BITS, 0))
        return (found){0};
    const rw_table *pages = ((const rw_table *const *)region->links)[slot];
    if (__builtin_expect(!pages, 0))
        return (found){0};
    const rw_page *page = ((const rw_page *const *)pages->links)[rw_table_slot(address, 0)];
    if (__builtin_expect(!page, 0))
        return (found){0};
    size_t line = address % RW_PAGE_SIZE / RW_LINE_SIZE, at = page->first[line];
    size_t match = rw_wide_match(page->keys + at, (uint8_t)address);
    if (__builtin_expect(match >= RW_WIDE_KEYS || at + match >= page->first[line + 1], 0))
        return (found){0};
    const rw_page_entry *entry = &page->entries[at + match];
    return (found){rw_page_shape(page, *(const uint16_t *)&entry->word), entry->bitmap};
}

static inline found find_portably(const rw_table *region, uintptr_t pc)
{
    bool is_near = (pc - 1) >> RW_REGION_BITS == region->region;
    rw_site site = is_near ? rw_page_site(rw_region_page(region, pc - 1), pc - 1) : 0;
    return (found){rw_site_shape(site), rw_site_bitmap(site)};
}

typedef struct gait {
    bool is_chained, is_wide;
    bool repeats; /* it takes only frames with the first one's return address */
} gait;

/* With a chain, the next `fp` and `pc` do not depend on the look-up, so the processor overlaps the
 * look-ups of several frames. */
ALWAYS_INLINE void stride(rw_run *run, const rw_table *region, stretch *restrict out, gait by)
{
    const uintptr_t end = run->end, first_table = region->region << RW_TABLE_BITS;
    const uintptr_t first_pc = run->pc;
    uintptr_t pc = run->pc, sp = run->sp;
    rw_word *saved_fp = by.is_chained ? run->registers[RW_ARCH_FP] : NULL;
    uint64_t slots = 0, tally = 0, saved_registers = 0;
    found site = {out->shapes[0], out->bitmaps[0]};
    size_t count = 0;
    do {
        if (!by.repeats)
            site = by.is_wide ? find_widely(region, first_table, pc) : find_portably(region, pc);
        const rw_shape *shape = site.shape;
        if (__builtin_expect(
                !shape || !(shape->flags & (by.is_chained ? RW_SHAPE_CHAIN : RW_SHAPE_BY_SP)), 0))
            break;
        uintptr_t base = sp + shape->depth;
        if (__builtin_expect(base > end, 0))
            break;
        if (by.is_chained) {
            uintptr_t fp = *saved_fp;
            if (__builtin_expect(fp + (uintptr_t)shape->base_offset != base, 0))
                break;
            saved_fp = (rw_word *)fp;
            pc = rw_arch_return_address(saved_fp[1]);
        } else {
            pc = rw_arch_return_address(*(rw_word *)(base + (uintptr_t)shape->return_offset));
        }
        __builtin_prefetch((const char *)sp + PREFETCH_DISTANCE);
        sp = base;
        out->shapes[count] = shape;
        out->bitmaps[count] = (uint16_t)site.bitmap;
        slots += (uint64_t)__builtin_popcount(site.bitmap);
        tally += shape->tally;
        saved_registers |= shape->saved_registers;
    } while (++count < STRETCH && (!by.repeats || pc == first_pc));
    out->count = count;
    out->slots = slots;
    out->tally = tally;
    out->saved_registers = saved_registers;
    run->pc = pc;
    run->sp = sp;
    if (by.is_chained)
        run->registers[RW_ARCH_FP] = saved_fp;
}

RW_WIDE __attribute__((flatten)) static void stride_widely(rw_run *run, const rw_table *region,
                                                           stretch *out, bool repeats)
{
    bool is_chained = out->shapes[0]->flags & RW_SHAPE_CHAIN;
    if (is_chained && repeats)
        stride(run, region, out, (gait){true, true, true});
    else if (is_chained)
        stride(run, region, out, (gait){true, true, false});
    else if (repeats)
        stride(run, region, out, (gait){false, true, true});
    else
        stride(run, region, out, (gait){false, true, false});
}

static void stride_portably(rw_run *run, const rw_table *region, stretch *out)
{
    stride(run, region, out, (gait){.is_chained = out->shapes[0]->flags & RW_SHAPE_CHAIN});
}

/* The bits of the probe for the window at `address`. */
static inline uint32_t inside_window(const stretch *taken, uintptr_t address)
{
    size_t word = (address - taken->sp) / sizeof(rw_word);
    uint32_t bits;
    memcpy(&bits, &taken->inside[word / 8], sizeof bits);
    return bits >> word % 8;
}

/* Returns whether the probe found anything among the extras. */
ALWAYS_INLINE bool list_windows(rw_batcher *batcher, const stretch *taken, bool is_probed)
{
    rw_placed_window *next = batcher->pending;
    uintptr_t base = taken->sp;
    uint32_t alarm = 0;
    for (size_t i = 0; i < taken->count; i++) {
        const rw_shape *shape = taken->shapes[i];
        base += shape->depth;
        uintptr_t window = base + (uintptr_t)shape->window;
        uint32_t inside = is_probed ? inside_window(taken, window) : UINT32_MAX;
        uint32_t bitmap = taken->bitmaps[i] & inside;
        alarm |= inside & shape->probe;
        *next = (rw_placed_window){window, bitmap};
        next += !is_probed || bitmap;
    }
    batcher->pending_count = (size_t)(next - batcher->pending);
    return alarm;
}

static void list_extras(rw_run *run, rw_sprinter *sprinter, const stretch *taken)
{
    rw_batcher *batcher = sprinter->batcher;
    run->base = taken->sp;
    for (size_t i = 0; i < taken->count; i++) {
        const rw_shape *shape = taken->shapes[i];
        run->base += shape->depth;
        if (!(shape->flags & RW_SHAPE_EXTRAS))
            continue;
        run->site = rw_site_of(shape, 0);
        if (shape->derived_count && sprinter->on_derived)
            rw_run_derived(run, sprinter->on_derived, sprinter->context);
        for (uint32_t left = batcher ? shape->root_registers : 0; left; left &= left - 1) {
            batcher->in_registers++;
            rw_batcher_add(batcher, RW_REF, (rw_slot){run->registers[rw_lowest_bit(left)]});
        }
        if (batcher && shape->window_count | shape->rare_count)
            rw_run_rare_roots(run, rw_batcher_add_root, batcher);
        rw_run_note_saves(run, shape, run->base);
    }
}

/* Finds the last save of each register, which is seldom far back. Each turn takes one register from
 * a frame, or none, and then may go back a frame; so the only branch is the loop's. */
RW_WIDE static void find_last_saves(rw_run *run, const stretch *taken)
{
    uintptr_t base = run->sp;
    const rw_shape *const *frame = taken->shapes + taken->count - 1;
    for (uint64_t wanted = taken->saved_registers; wanted;) {
        const rw_shape *shape = *frame;
        uint64_t here = shape->saved_registers & wanted, bit = here & -here;
        /* With none, it sets the stack pointer's entry, which is unused. */
        const int32_t *offset =
            shape->saves + __builtin_popcountll(shape->saved_registers & (bit - 1));
        run->registers[rw_lowest_bit(bit | (uint64_t)!bit << RW_ARCH_SP)] =
            (rw_word *)(base + (uintptr_t) * (bit ? offset : &shape->window));
        wanted ^= bit;
        uintptr_t goes_back = here == bit;
        base -= shape->depth & -goes_back;
        frame -= goes_back;
    }
}

static void skip_extras(rw_run *run, rw_sprinter *sprinter, const stretch *taken)
{
    find_last_saves(run, taken);
    uint64_t in_registers = rw_tally_count(taken->tally, RW_TALLY_REGISTERS);
    sprinter->batcher->in_registers += in_registers;
    sprinter->batcher->seen += in_registers + rw_tally_count(taken->tally, RW_TALLY_SLOTS);
    sprinter->derived_seen += rw_tally_count(taken->tally, RW_TALLY_DERIVED);
}

/* Whether the extras can be skipped, if the probe has found nothing among them. */
static bool is_ruled_out(const rw_run *run, const rw_sprinter *sprinter, const stretch *taken)
{
    const rw_batcher *batcher = sprinter->batcher;
    if (!taken->is_probed || rw_tally_count(taken->tally, RW_TALLY_UNPROBED) ||
        (!sprinter->may_skip_derived && rw_tally_count(taken->tally, RW_TALLY_DERIVED)))
        return false;
    bool is_inside = false;
    if (rw_tally_count(taken->tally, RW_TALLY_REGISTERS))
        for (uint32_t left = (uint32_t)RW_ARCH_CALLEE_SAVED; left; left &= left - 1)
            is_inside |= (uint32_t)(*run->registers[rw_lowest_bit(left)] - batcher->low) <=
                         batcher->probe_span;
    return !is_inside;
}

/* Returns whether the extras may hold something to report. */
static bool list_slots(rw_batcher *batcher, stretch *taken, uintptr_t end)
{
    size_t words = (end - taken->sp) / sizeof(rw_word);
    taken->is_probed = batcher->can_probe && words >= RW_PROBE_WORDS && words <= MOST_PROBED;
    batcher->seen += taken->slots;
    if (taken->is_probed && !rw_probe((const rw_word *)taken->sp, words, (uint32_t)batcher->low,
                                      batcher->probe_span, taken->inside))
        return false;
    rw_batcher_expand(batcher);
    return taken->is_probed ? list_windows(batcher, taken, true)
                            : list_windows(batcher, taken, false);
}

static size_t take_stretch(rw_run *run, rw_sprinter *sprinter, rw_site first)
{
    stretch taken; /* too large to zero */
    taken.sp = run->sp;
    taken.shapes[0] = rw_site_shape(first);
    taken.bitmaps[0] = (uint16_t)rw_site_bitmap(first);
    bool is_chained = taken.shapes[0]->flags & RW_SHAPE_CHAIN;
    taken.is_probed = false;
    uintptr_t first_pc = run->pc;
    if (sprinter->is_wide)
        stride_widely(run, sprinter->region, &taken, sprinter->repeats);
    else
        stride_portably(run, sprinter->region, &taken);
    if (taken.count)
        rw_run_note_return(run, taken.shapes[taken.count - 1], run->sp);
    /* To test each frame for a repeat would be mispredicted, so it is guessed from a stretch. */
    sprinter->repeats = taken.count == STRETCH && run->pc == first_pc;

    /* No chained frame has a root in the frame pointer, and the stride has tracked it. */
    rw_word *fp = run->registers[RW_ARCH_FP];
    if (is_chained)
        taken.saved_registers &= ~rw_bit(RW_ARCH_FP);
    /* Windows stay pending, so that a derived pointer is seen before its base can be updated. */
    bool is_alarmed = sprinter->batcher && list_slots(sprinter->batcher, &taken, run->sp);
    if (!(taken.tally | taken.saved_registers))
        return taken.count;
    if (is_alarmed || !is_ruled_out(run, sprinter, &taken))
        list_extras(run, sprinter, &taken);
    else
        skip_extras(run, sprinter, &taken);
    if (is_chained)
        run->registers[RW_ARCH_FP] = fp;
    return taken.count;
}

uint64_t rw_sprint(rw_run *run, rw_sprinter *sprinter, uint64_t most)
{
    /* Common frames keep it so. */
    if (run->known != RW_ARCH_CALLEE_SAVED || run->sp % sizeof(rw_word))
        return 0;
    uint64_t frames = 0;
    for (size_t taken = 1; taken && frames + STRETCH <= most && !rw_run_is_over(run);
         frames += taken) {
        uintptr_t address = run->pc - 1;
        if (!sprinter->region || sprinter->region->region != address >> RW_REGION_BITS)
            sprinter->region = rw_index_region(sprinter->index, address);
        rw_site site = rw_page_site(rw_region_page(sprinter->region, address), address);
        bool is_common = site && rw_site_shape(site)->flags & (RW_SHAPE_CHAIN | RW_SHAPE_BY_SP);
        taken = is_common ? take_stretch(run, sprinter, site) : 0;
    }
    return frames;
}
