/* Frames are taken a stretch at a time, by a loop with no branch that depends on the frame. It
 * notes each window of slots, and with a range, first probes it for words that may lie there.
 *
 * Registers and rare parts would need branches. But a register's value lies in some newer frame's
 * window, so the probe covers it. Only if that raises an alarm is the stretch gone over exactly. */
#include "roots/sprint.h"

#include "arch/wide.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum { STRETCH = RW_PENDING_WINDOWS / 2, PREFETCH_DISTANCE = 1024 };

/* One loop is compiled for each of these that is used. */
typedef struct gait {
    rw_site kind; /* RW_SITE_CHAIN or RW_SITE_BY_SP */
    bool has_extras, is_wide, probes;
} gait;

typedef struct extra_frame {
    uintptr_t base;
    rw_site site;
} extra_frame;

typedef struct stretch {
    uintptr_t end; /* no frame passes it */
    uint32_t low, span;
    rw_placed_window *windows; /* the next to write */
    uint64_t unmarked;         /* slots that the probe has ruled out */
    /* Of the frames that have RW_SITE_EXTRAS: */
    uint64_t tally, saved_registers;
    uint32_t alarm;
    size_t extra_count;
    extra_frame extras[STRETCH];
} stretch;

ALWAYS_INLINE rw_site find_site(const rw_table *region, uintptr_t pc, bool is_wide)
{
    uintptr_t address = pc - 1;
    if (address >> RW_REGION_BITS != region->region)
        return 0;
    const rw_page *page = rw_region_page(region, address);
    if (!page || !is_wide)
        return rw_page_site(page, address);
    const uint16_t *line = &page->first[address % RW_PAGE_SIZE / RW_LINE_SIZE];
    size_t at = line[0], match = rw_wide_match(page->keys + at, (uint8_t)address);
    if (__builtin_expect(match >= RW_WIDE_KEYS || at + match >= line[1], 0))
        return 0;
    return atomic_load_explicit(&page->sites[at + match], memory_order_relaxed);
}

/* With a chain, the next `fp` and `pc` do not depend on the look-up, so the processor overlaps the
 * look-ups of several frames. */
ALWAYS_INLINE uint32_t stride(rw_run *run, const rw_table *region, stretch *restrict out, gait by)
{
    const rw_site mask = RW_SITE_CHAIN | RW_SITE_BY_SP | (by.has_extras ? 0 : RW_SITE_EXTRAS);
    const uint32_t low = out->low, span = out->span;
    uintptr_t pc = run->pc, sp = run->sp;
    rw_word *saved_fp = by.kind == RW_SITE_CHAIN ? run->registers[RW_ARCH_FP] : NULL;
    rw_placed_window *windows = out->windows;
    uint32_t left = STRETCH;
    do {
        rw_site site = find_site(region, pc, by.is_wide);
        if (__builtin_expect((site & mask) != by.kind, 0))
            break;
        const rw_shape *shape = rw_site_shape(site);
        uintptr_t base = sp + shape->depth;
        if (__builtin_expect(base > out->end, 0))
            break;
        if (by.kind == RW_SITE_CHAIN) {
            uintptr_t fp = *saved_fp;
            if (__builtin_expect(base - fp != (uintptr_t)shape->base_offset, 0))
                break;
            saved_fp = (rw_word *)fp;
            pc = rw_arch_return_address(saved_fp[1]);
        } else {
            pc = rw_arch_return_address(*(rw_word *)(base + (uintptr_t)shape->return_offset));
        }
        __builtin_prefetch((const char *)base + PREFETCH_DISTANCE);
        uintptr_t window = base + (uintptr_t)shape->window;
        uint64_t bitmap = rw_site_bitmap(site);
        if (by.probes) {
            uint32_t inside = rw_wide_probe(window, low, span);
            out->unmarked += (uint64_t)__builtin_popcountll(bitmap & ~inside);
            bitmap &= inside;
            if (by.has_extras)
                out->alarm |= inside & shape->probe;
        }
        *windows = (rw_placed_window){window, bitmap};
        windows += bitmap != 0;
        if (by.has_extras) {
            out->tally += shape->tally;
            out->saved_registers |= shape->saved_registers;
            out->extras[out->extra_count] = (extra_frame){base, site};
            out->extra_count += site / RW_SITE_EXTRAS % 2;
        }
        sp = base;
    } while (--left);
    out->windows = windows;
    run->pc = pc;
    run->sp = sp;
    if (by.kind == RW_SITE_CHAIN)
        run->registers[RW_ARCH_FP] = saved_fp;
    return STRETCH - left;
}

typedef uint32_t strider(rw_run *run, const rw_table *region, stretch *out);

#define STRIDER(name, attributes, ...)                                                             \
    attributes static uint32_t name(rw_run *run, const rw_table *region, stretch *out)             \
    {                                                                                              \
        return stride(run, region, out, (gait){__VA_ARGS__});                                      \
    }

STRIDER(chain_portably, , RW_SITE_CHAIN, true, false, false)
STRIDER(chain_widely, RW_WIDE, RW_SITE_CHAIN, true, true, false)
STRIDER(chain_probing, RW_WIDE, RW_SITE_CHAIN, true, true, true)
STRIDER(plain_chain_widely, RW_WIDE, RW_SITE_CHAIN, false, true, false)
STRIDER(plain_chain_probing, RW_WIDE, RW_SITE_CHAIN, false, true, true)
STRIDER(step_portably, , RW_SITE_BY_SP, true, false, false)
STRIDER(step_widely, RW_WIDE, RW_SITE_BY_SP, true, true, false)
STRIDER(step_probing, RW_WIDE, RW_SITE_BY_SP, true, true, true)

static strider *choose_strider(const rw_sprinter *sprinter, rw_site site, bool probes)
{
    if (site & RW_SITE_BY_SP)
        return probes ? step_probing : sprinter->is_wide ? step_widely : step_portably;
    if (!sprinter->is_wide)
        return chain_portably;
    if (sprinter->has_met_extras)
        return probes ? chain_probing : chain_widely;
    return probes ? plain_chain_probing : plain_chain_widely;
}

static void list_extras(rw_run *run, rw_sprinter *sprinter, const stretch *taken)
{
    rw_batcher *batcher = sprinter->batcher;
    for (const extra_frame *at = taken->extras; at < taken->extras + taken->extra_count; at++) {
        const rw_shape *shape = rw_site_shape(run->site = at->site);
        run->base = at->base;
        if (shape->derived_count)
            rw_run_derived(run, sprinter->on_derived, sprinter->context);
        for (uint32_t left = batcher ? shape->root_registers : 0; left; left &= left - 1) {
            batcher->in_registers++;
            rw_batcher_add(batcher, RW_REF, (rw_slot){run->registers[rw_lowest_bit(left)]});
        }
        if (batcher && shape->window_count | shape->rare_count)
            rw_run_rare_roots(run, rw_batcher_add_root, batcher);
        rw_run_note_saves(run, shape, at->base);
    }
}

/* Finds the last save of each register, which is seldom far back. */
static void skip_extras(rw_run *run, rw_sprinter *sprinter, const stretch *taken, uint64_t wanted)
{
    for (const extra_frame *at = taken->extras + taken->extra_count; wanted;) {
        const rw_shape *shape = rw_site_shape((--at)->site);
        const int32_t *offset = shape->saves;
        for (uint64_t left = shape->saved_registers; left & wanted; left &= left - 1, offset++)
            if (left & -left & wanted)
                run->registers[rw_lowest_bit(left)] = (rw_word *)(at->base + (uintptr_t)*offset);
        wanted &= ~shape->saved_registers;
    }
    uint64_t in_registers = rw_tally_count(taken->tally, RW_TALLY_REGISTERS);
    sprinter->batcher->in_registers += in_registers;
    sprinter->batcher->flushed += in_registers + rw_tally_count(taken->tally, RW_TALLY_SLOTS);
    sprinter->derived_seen += rw_tally_count(taken->tally, RW_TALLY_DERIVED);
}

static bool needs_exact_pass(const rw_run *run, const rw_sprinter *sprinter, const stretch *taken)
{
    if (taken->alarm || rw_tally_count(taken->tally, RW_TALLY_UNPROBED) ||
        (!sprinter->may_skip_derived && rw_tally_count(taken->tally, RW_TALLY_DERIVED)))
        return true;
    bool may_be_young = false;
    if (rw_tally_count(taken->tally, RW_TALLY_REGISTERS))
        for (uint32_t left = (uint32_t)RW_ARCH_CALLEE_SAVED; left; left &= left - 1)
            may_be_young |=
                (uint32_t)*run->registers[rw_lowest_bit(left)] - taken->low <= taken->span;
    return may_be_young;
}

/* A probe reads a whole window, which may pass the end of the run, but not that of its page. */
static uintptr_t probing_end(const rw_run *run, const rw_batcher *batcher)
{
    enum { SMALLEST_PAGE = 4096 };
    uintptr_t readable = ((run->limit - 1) | (SMALLEST_PAGE - 1)) + 1;
    if (batcher->memory_end && batcher->memory_end < readable)
        readable = batcher->memory_end;
    return readable - RW_WINDOW_SIZE < run->end ? readable - RW_WINDOW_SIZE : run->end;
}

static uint32_t take_stretch(rw_run *run, rw_sprinter *sprinter, rw_site site)
{
    rw_batcher *batcher = sprinter->batcher;
    rw_placed_window unread[STRETCH];
    stretch taken; /* too large to zero */
    taken.end = batcher && batcher->can_probe ? probing_end(run, batcher) : 0;
    bool probes = run->sp + rw_site_shape(site)->depth <= taken.end;
    taken.end = probes ? taken.end : run->end;
    taken.low = probes ? (uint32_t)batcher->low : 0;
    taken.span = probes ? batcher->probe_span : 0;
    taken.windows = batcher ? batcher->pending + batcher->pending_count : unread;
    taken.unmarked = taken.tally = taken.saved_registers = taken.extra_count = taken.alarm = 0;

    sprinter->has_met_extras |= (site & RW_SITE_EXTRAS) != 0;
    uint32_t frames = choose_strider(sprinter, site, probes)(run, sprinter->region, &taken);
    /* No chained frame has a root in the frame pointer, and the stride has tracked it. */
    rw_word *fp = run->registers[RW_ARCH_FP];
    uint64_t tracked = site & RW_SITE_CHAIN ? rw_bit(RW_ARCH_FP) : 0;
    if (taken.extra_count && (!probes || needs_exact_pass(run, sprinter, &taken)))
        list_extras(run, sprinter, &taken);
    else if (taken.extra_count)
        skip_extras(run, sprinter, &taken, taken.saved_registers & ~tracked);
    if (tracked)
        run->registers[RW_ARCH_FP] = fp;
    /* Only now, since derived pointers must be seen before their bases can be updated. */
    if (batcher) {
        batcher->flushed += taken.unmarked;
        batcher->pending_count = (size_t)(taken.windows - batcher->pending);
        if (batcher->pending_count > RW_PENDING_WINDOWS - STRETCH - 1)
            rw_batcher_expand(batcher);
    }
    return frames;
}

uint64_t rw_sprint(rw_run *run, rw_sprinter *sprinter)
{
    /* Common frames keep it so. */
    if (run->known != RW_ARCH_CALLEE_SAVED || run->sp % sizeof(rw_word))
        return 0;
    uint64_t frames = 0;
    for (uint32_t taken = 1; taken && !rw_run_is_over(run); frames += taken) {
        if (!sprinter->region || sprinter->region->region != (run->pc - 1) >> RW_REGION_BITS)
            sprinter->region = rw_index_region(sprinter->index, run->pc - 1);
        rw_site site = sprinter->region ? find_site(sprinter->region, run->pc, false) : 0;
        taken = site & (RW_SITE_CHAIN | RW_SITE_BY_SP) ? take_stretch(run, sprinter, site) : 0;
    }
    return frames;
}
