/* What becomes of a stretch of frames. With a range, its memory is probed for words that may lie
 * there. A register's value is in the frame that saved it, so the probe covers that too. Registers
 * and rare parts need branches, and are gone over only if the probe has found something among them.
 */
#include "roots/sprint.h"

#include "arch/wide.h"

#include <assert.h>

/* In words. Beyond that, it is cheaper to look at the slots alone. */
enum { MOST_PROBED = RW_STRETCH * 64 };

static_assert((int)RW_STRETCH <= (int)RW_PENDING_WINDOWS, "a stretch's windows can all be pending");

typedef struct stretch {
    rw_stretch frames;
    bool is_probed;
    uint8_t inside[MOST_PROBED / 8 + sizeof(uint32_t)]; /* a bit for each of their words */
} stretch;

/* The bits of the probe for the window at `address`. */
static inline uint32_t inside_window(const stretch *taken, uintptr_t address)
{
    size_t word = (address - taken->frames.edges[0]) / sizeof(rw_word);
    uint32_t bits;
    memcpy(&bits, &taken->inside[word / 8], sizeof bits);
    return bits >> word % 8;
}

/* Returns whether the probe found anything among the extras. */
__attribute__((always_inline)) static inline bool list_windows(rw_batcher *batcher,
                                                               const stretch *taken, bool is_probed)
{
    rw_placed_window *next = batcher->pending;
    uint32_t alarm = 0;
    for (size_t i = 0; i < taken->frames.count; i++) {
        const rw_shape *shape = taken->frames.shapes[i];
        uintptr_t window = taken->frames.edges[i + (shape->slot_register == RW_FRAME_BASE)] +
                           (uintptr_t)shape->window;
        uint32_t inside = is_probed ? inside_window(taken, window) : UINT32_MAX;
        uint32_t bitmap = taken->frames.bitmaps[i] & inside;
        alarm |= (inside & shape->probe) | (shape->flags & RW_SHAPE_SPRAWLS);
        *next = (rw_placed_window){window, bitmap};
        next += !is_probed || bitmap;
    }
    batcher->pending_count = (size_t)(next - batcher->pending);
    return alarm;
}

static void list_extras(rw_run *run, rw_sprinter *sprinter, const stretch *taken)
{
    rw_batcher *batcher = sprinter->batcher;
    for (size_t i = 0; i < taken->frames.count; i++) {
        const rw_shape *shape = taken->frames.shapes[i];
        if (!(shape->flags & RW_SHAPE_EXTRAS))
            continue;
        run->sp = taken->frames.edges[i];
        run->base = taken->frames.edges[i + 1];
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
    run->sp = taken->frames.edges[taken->frames.count];
}

/* Finds the last save of each register, which is seldom far back. Each turn takes one register from
 * a frame, or none, and then may go back a frame; so the only branch is the loop's. */
RW_WIDE static void find_last_saves(rw_run *run, const stretch *taken)
{
    size_t frame = taken->frames.count - 1;
    for (uint64_t wanted = taken->frames.totals.saved_registers; wanted;) {
        const rw_shape *shape = taken->frames.shapes[frame];
        uint64_t here = shape->saved_registers & wanted, bit = here & -here;
        /* With none, it sets the stack pointer's entry, which is unused. */
        const int32_t *offset =
            shape->saves + __builtin_popcountll(shape->saved_registers & (bit - 1));
        run->registers[rw_lowest_bit(bit | (uint64_t)!bit << RW_ARCH_SP)] =
            (rw_word *)(taken->frames.edges[frame + 1] +
                        (uintptr_t) * (bit ? offset : &shape->window));
        wanted ^= bit;
        frame -= here == bit;
    }
}

static void skip_extras(rw_run *run, rw_sprinter *sprinter, const stretch *taken)
{
    find_last_saves(run, taken);
    uint64_t in_registers = rw_tally_count(taken->frames.totals.tally, RW_TALLY_REGISTERS);
    sprinter->batcher->in_registers += in_registers;
    sprinter->batcher->seen +=
        in_registers + rw_tally_count(taken->frames.totals.tally, RW_TALLY_SLOTS);
    sprinter->derived_seen += rw_tally_count(taken->frames.totals.tally, RW_TALLY_DERIVED);
}

/* Whether the extras can be skipped, if the probe has found nothing among them. */
static bool is_ruled_out(const rw_run *run, const rw_sprinter *sprinter, const stretch *taken)
{
    const rw_batcher *batcher = sprinter->batcher;
    if (!taken->is_probed || rw_tally_count(taken->frames.totals.tally, RW_TALLY_UNPROBED) ||
        (!sprinter->may_skip_derived &&
         rw_tally_count(taken->frames.totals.tally, RW_TALLY_DERIVED)))
        return false;
    bool is_inside = false;
    if (rw_tally_count(taken->frames.totals.tally, RW_TALLY_REGISTERS))
        for (uint32_t left = (uint32_t)RW_ARCH_CALLEE_SAVED; left; left &= left - 1)
            is_inside |= (uint32_t)(*run->registers[rw_lowest_bit(left)] - batcher->low) <=
                         batcher->probe_span;
    return !is_inside;
}

/* Returns whether the extras may hold something to report. */
static bool list_slots(rw_batcher *batcher, stretch *taken, uintptr_t end)
{
    size_t words = (end - taken->frames.edges[0]) / sizeof(rw_word);
    taken->is_probed = batcher->can_probe && words >= RW_PROBE_WORDS && words <= MOST_PROBED;
    batcher->seen += taken->frames.totals.slots;
    if (taken->is_probed && !rw_probe((const rw_word *)taken->frames.edges[0], words,
                                      (uint32_t)batcher->low, batcher->probe_span, taken->inside))
        return false;
    rw_batcher_expand(batcher);
    return taken->is_probed ? list_windows(batcher, taken, true)
                            : list_windows(batcher, taken, false);
}

static void list_stretch(rw_run *run, rw_sprinter *sprinter, stretch *taken)
{
    taken->is_probed = false;
    /* Windows stay pending, so that a derived pointer is seen before its base can be updated. */
    bool is_alarmed = sprinter->batcher && list_slots(sprinter->batcher, taken, run->sp);
    /* No chained frame has a root in the frame pointer, and the stride has tracked it. */
    bool is_chained = taken->frames.shapes[0]->flags & RW_SHAPE_CHAIN;
    rw_word *fp = run->registers[RW_ARCH_FP];
    if (is_chained)
        taken->frames.totals.saved_registers &= ~rw_bit(RW_ARCH_FP);
    if (!(taken->frames.totals.tally | taken->frames.totals.saved_registers))
        return;
    if (is_alarmed || !is_ruled_out(run, sprinter, taken))
        list_extras(run, sprinter, taken);
    else
        skip_extras(run, sprinter, taken);
    if (is_chained)
        run->registers[RW_ARCH_FP] = fp;
}

/* Below a poll the other registers are known too, for as long as the frames preserve them. */
static void forget_lost_registers(rw_run *run, const rw_stretch *frames)
{
    for (size_t i = 0; run->known != RW_ARCH_CALLEE_SAVED && i < frames->count; i++)
        run->known &= frames->shapes[i]->kept_registers | RW_ARCH_CALLEE_SAVED;
}

uint64_t rw_sprint(rw_run *run, rw_sprinter *sprinter, uint64_t most)
{
    /* Common frames keep it so. */
    if (RW_ARCH_CALLEE_SAVED & ~run->known || run->sp % sizeof(rw_word))
        return 0;
    uint64_t frames = 0;
    stretch taken; /* too large to zero */
    while (frames + RW_STRETCH <= most && !rw_run_is_over(run) &&
           rw_stride(run, sprinter->index, sprinter->is_wide, &sprinter->pace, &taken.frames)) {
        list_stretch(run, sprinter, &taken);
        forget_lost_registers(run, &taken.frames);
        frames += taken.frames.count;
    }
    return frames;
}
