#include "roots/sprint.h"

/* The site of a frame, with the last-level table of the frame before as a guess. */
typedef struct finder {
    const rw_index *index;
    const rw_table *table;
    uintptr_t region;
} finder;

static inline rw_site find_site(finder *find, uintptr_t pc)
{
    uintptr_t address = pc - 1, region = address >> (RW_PAGE_BITS + RW_TABLE_BITS);
    if (__builtin_expect(region != find->region, 0)) {
        const rw_table *table = rw_index_table(find->index, address);
        if (!table)
            return 0;
        find->table = table;
        find->region = region;
    }
    const rw_link *link = &find->table->links[rw_table_slot(address, 0)];
    return rw_page_site((const rw_page *)atomic_load_explicit(link, memory_order_acquire), address);
}

/* The commonest frames: chained, of a fixed size, with only slots. It stops at any other, and when
 * it has written the window before `full`. The next `fp` and `pc` do not depend on the look-up, so
 * the processor overlaps the look-ups of several frames; that is most of the speed. */
__attribute__((noinline)) static rw_placed_window *
follow_chain(rw_run *run, const finder *shared, rw_placed_window *out, const rw_placed_window *full)
{
    finder find = *shared;
    uintptr_t pc = run->pc, sp = run->sp;
    rw_word *saved_fp = run->registers[RW_ARCH_FP];
    do {
        rw_site site = find_site(&find, pc);
        if ((site & RW_SITE_FLAGS) != RW_SITE_CHAIN)
            break;
        const rw_shape *shape = rw_site_shape(site);
        uintptr_t fp = *saved_fp, base = fp + (uintptr_t)shape->base_offset;
        if (base - sp != shape->depth || base > run->end)
            break;
        *out++ = (rw_placed_window){base + (uintptr_t)shape->window, rw_site_bitmap(site)};
        saved_fp = (rw_word *)fp;
        pc = rw_arch_return_address(saved_fp[1]);
        sp = base;
    } while (out != full);
    run->pc = pc;
    run->sp = sp;
    run->registers[RW_ARCH_FP] = saved_fp;
    return out;
}

static void add_loose_slots(rw_batcher *batcher, rw_site site, uintptr_t slots)
{
    const rw_shape *shape = rw_site_shape(site);
    for (uint32_t i = 0; i <= shape->window_count; i++) {
        rw_window window = rw_site_window(site, i);
        rw_batcher_add_windows(
            batcher, &(rw_placed_window){slots + (uintptr_t)window.offset, window.bitmap}, 1);
    }
}

static inline void add_roots(rw_batcher *batcher, const rw_run *run, rw_site site, uintptr_t slots)
{
    const rw_shape *shape = rw_site_shape(site);
    for (uint32_t left = shape->root_registers; left; left &= left - 1, batcher->in_registers++)
        rw_batcher_add(batcher, RW_REF, (rw_slot){run->registers[rw_lowest_bit(left)]});
    uintptr_t window = slots + (uintptr_t)shape->window;
    if (site & RW_SITE_LOOSE && (shape->window_count || shape->slot_register != RW_FRAME_BASE)) {
        add_loose_slots(batcher, site, slots);
        return;
    }
    batcher->pending[batcher->pending_count++] = (rw_placed_window){window, rw_site_bitmap(site)};
    if (batcher->pending_count == RW_PENDING_WINDOWS || window + RW_WINDOW_SIZE > run->limit)
        rw_batcher_check_pending(batcher, run->limit);
}

/* Any frame that is not rare. Returns false, having done nothing, if it does not fit its site. */
static inline bool take_frame(rw_run *run, rw_site site, rw_batcher *batcher)
{
    const rw_shape *shape = rw_site_shape(site);
    uintptr_t sp = run->sp, anchor = site & RW_SITE_CHAIN ? *run->registers[RW_ARCH_FP] : sp;
    uintptr_t base = anchor + (uintptr_t)shape->base_offset;
    uintptr_t slots = shape->slot_register == RW_ARCH_SP ? sp : base;
    if (!rw_frame_fits(shape, base, sp, run->end) || slots + shape->reach > run->limit ||
        shape->root_registers & ~run->known)
        return false;
    if (batcher)
        add_roots(batcher, run, site, slots);
    rw_run_note_saves(run, shape, base);
    run->pc = rw_arch_return_address(*(rw_word *)(base + (uintptr_t)shape->return_offset));
    run->sp = base;
    return true;
}

static uint64_t take_chain(rw_run *run, const finder *find, rw_batcher *batcher)
{
    rw_placed_window unread[RW_PENDING_WINDOWS];
    rw_placed_window *windows = batcher ? batcher->pending : unread;
    rw_placed_window *first = windows + (batcher ? batcher->pending_count : 0);
    rw_placed_window *end = follow_chain(run, find, first, windows + RW_PENDING_WINDOWS);
    if (batcher) {
        batcher->pending_count = (size_t)(end - windows);
        rw_batcher_check_pending(batcher, run->limit);
    }
    return (uint64_t)(end - first);
}

uint64_t rw_sprint(rw_run *run, const rw_index *index, rw_batcher *batcher)
{
    finder find = {index, NULL, UINTPTR_MAX};
    uint64_t frames = 0, taken = run->known & rw_bit(RW_ARCH_FP);
    for (; taken && !rw_run_is_over(run); frames += taken) {
        rw_site site = find_site(&find, run->pc);
        if (!site || site & RW_SITE_RARE)
            break;
        /* follow_chain leaves `known` alone, which is right once only callee-saved ones are. */
        if ((site & RW_SITE_FLAGS) == RW_SITE_CHAIN && !(run->known & ~RW_ARCH_CALLEE_SAVED))
            taken = take_chain(run, &find, batcher);
        else
            taken = take_frame(run, site, batcher);
    }
    return frames;
}
