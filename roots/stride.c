#include "roots/stride.h"

#include "roots/scout.h"

/* After a scout that went in vain, the next looks at a 16th of a stretch. */
enum { SETBACK = 4 };

static rw_site find_site(const rw_table *region, uintptr_t pc)
{
    bool is_near = (pc - 1) >> RW_REGION_BITS == region->region;
    return is_near ? rw_page_site(rw_region_page(region, pc - 1), pc - 1) : 0;
}

/* One frame after another, from the one whose site is in `out`. If it `repeats`, it takes only
 * those with the same return address, and looks nothing up. */
__attribute__((always_inline)) static inline void
step(rw_run *run, const rw_table *region, rw_stretch *restrict out, bool is_chained, bool repeats)
{
    const uintptr_t end = run->end, first_pc = run->pc;
    uintptr_t pc = run->pc, sp = run->sp;
    rw_word *saved_fp = is_chained ? run->registers[RW_ARCH_FP] : NULL;
    rw_site site = rw_site_of(out->shapes[0], out->bitmaps[0]);
    const int first_slots = __builtin_popcount(out->bitmaps[0]);
    rw_totals totals = {0};
    size_t count = 0;
    for (; count < RW_STRETCH && (repeats ? pc == first_pc : (site = find_site(region, pc)));
         count++) {
        const rw_shape *shape = rw_site_shape(site);
        /* A frame that repeats has a fixed size, so its place need not wait for a load. */
        uintptr_t fp = is_chained && !repeats ? *saved_fp : sp + shape->to_fp;
        uintptr_t base = is_chained ? fp + (uintptr_t)shape->base_offset : sp + shape->depth;
        bool fits = !is_chained ? shape->flags & RW_SHAPE_BY_SP
                    : repeats   ? *saved_fp == fp
                                : rw_chain_fits(shape, sp, fp);
        if (!fits || base > end)
            break;
        saved_fp = (rw_word *)fp;
        pc = rw_arch_return_address(*(rw_word *)(base + (uintptr_t)shape->return_offset));
        __builtin_prefetch((const char *)sp + RW_PREFETCH_DISTANCE);
        out->edges[count + 1] = sp = base;
        out->shapes[count] = shape;
        out->bitmaps[count] = (uint16_t)rw_site_bitmap(site);
        rw_totals_add(&totals, shape,
                      repeats ? first_slots : __builtin_popcount(rw_site_bitmap(site)));
    }
    out->count = count;
    out->totals = totals;
    run->sp = sp;
    if (is_chained)
        run->registers[RW_ARCH_FP] = saved_fp;
}

static void scout(rw_run *run, rw_pace *pace, rw_stretch *out, bool is_chained)
{
    size_t most = RW_STRETCH >> pace->setback;
    if (!(is_chained ? rw_scout_chain : rw_scout_by_sp)(run, pace, most, out))
        pace->setback = SETBACK;
    else if (pace->setback)
        pace->setback--;
}

bool rw_stride(rw_run *run, const rw_index *index, bool is_wide, rw_pace *pace, rw_stretch *taken)
{
    uintptr_t first_pc = run->pc;
    if (!pace->region || pace->region->region != (first_pc - 1) >> RW_REGION_BITS)
        pace->region = rw_index_region(index, first_pc - 1);
    rw_site first = pace->region ? find_site(pace->region, first_pc) : 0;
    const rw_shape *shape = rw_site_shape(first);
    if (!first || !(shape->flags & (RW_SHAPE_CHAIN | RW_SHAPE_BY_SP)) ||
        shape->depth > run->end - run->sp)
        return false;
    bool is_chained = shape->flags & RW_SHAPE_CHAIN;
    pace->varies |= shape->slack != 0;
    taken->edges[0] = run->sp;
    taken->shapes[0] = shape;
    taken->bitmaps[0] = (uint16_t)rw_site_bitmap(first);
    pace->repeats &= !shape->slack;
    if (pace->repeats && is_chained)
        step(run, NULL, taken, true, true);
    else if (pace->repeats)
        step(run, NULL, taken, false, true);
    else if (is_wide)
        scout(run, pace, taken, is_chained);
    else
        step(run, pace->region, taken, is_chained, false);
    if (taken->count == 0)
        return false;
    rw_run_note_return(run, taken->shapes[taken->count - 1], run->sp);
    run->pc = rw_arch_return_address(*run->return_slot);
    /* To test each frame for a repeat would be mispredicted, so it is guessed from a stretch. */
    pace->repeats = taken->count >= RW_STRETCH / 4 && run->pc == first_pc;
    return true;
}
