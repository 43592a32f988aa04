#include "roots/sprint.h"

static rw_slot *flush(rw_batcher *batcher, const rw_slot *out)
{
    batcher->counts[RW_REF] = (size_t)(out - batcher->plain);
    rw_batcher_flush(batcher, RW_REF);
    return batcher->plain;
}

static inline rw_slot *add_window(rw_batcher *batcher, rw_slot *out, uintptr_t slots,
                                  rw_window window)
{
    out = rw_write_window(out, slots + (uintptr_t)window.offset, window.bitmap);
    return __builtin_expect(out < batcher->plain + RW_BATCH_SIZE, 1) ? out : flush(batcher, out);
}

static inline rw_slot *add_registers(rw_batcher *batcher, rw_slot *out, const rw_run *run,
                                     uint32_t registers)
{
    const rw_slot *first = out;
    for (; registers; registers &= registers - 1)
        out++->word = run->registers[rw_lowest_bit(registers)];
    batcher->in_registers += (uint64_t)(out - first);
    return out;
}

/* In a chained frame, the next `saved_fp` and `pc` do not depend on the look-up, so the processor
 * overlaps the look-ups of several frames. That is most of the speed. */
__attribute__((always_inline)) static inline uint64_t sprint(rw_run *run, const rw_index *index,
                                                             rw_batcher *batcher, bool reports)
{
    if (!(run->known & rw_bit(RW_ARCH_FP)))
        return 0;
    uintptr_t pc = run->pc, sp = run->sp, end = run->end;
    rw_word *saved_fp = run->registers[RW_ARCH_FP];
    rw_slot *out = reports ? batcher->plain + batcher->counts[RW_REF] : NULL;
    uint64_t frames = 0;
    for (; sp != end; frames++) {
        rw_site site = rw_index_site(index, pc);
        if (__builtin_expect(!site || site & RW_SITE_RARE, 0))
            break;
        const rw_shape *shape = rw_site_shape(site);
        bool chained = site & RW_SITE_CHAIN;
        uintptr_t anchor = __builtin_expect(chained, 1) ? *saved_fp : sp;
        uintptr_t base = anchor + (uintptr_t)shape->base_offset;
        if (__builtin_expect(!rw_frame_fits(shape, base, sp, end), 0))
            break;
        uintptr_t slots = shape->slot_register == RW_ARCH_SP ? sp : base;
        if (__builtin_expect(slots + shape->reach > run->limit, 0))
            break;
        if (!(site & RW_SITE_REGISTERS)) {
            run->known &= shape->kept_registers;
        } else {
            if (shape->root_registers & ~run->known)
                break;
            run->registers[RW_ARCH_FP] = saved_fp;
            if (reports)
                out = add_registers(batcher, out, run, shape->root_registers);
            rw_run_note_saves(run, shape, base);
            saved_fp = run->registers[RW_ARCH_FP];
        }
        if (reports) {
            out = add_window(batcher, out, slots, (rw_window){shape->window, rw_site_bitmap(site)});
            if (__builtin_expect((site & RW_SITE_WIDE) != 0, 0))
                for (uint32_t i = 0; i < shape->window_count; i++)
                    out = add_window(batcher, out, slots, rw_shape_windows(shape)[i]);
        }
        if (__builtin_expect(chained, 1)) {
            saved_fp = (rw_word *)anchor;
            pc = rw_arch_return_address(saved_fp[1]);
        } else {
            pc = rw_arch_return_address(*(rw_word *)(base + (uintptr_t)shape->return_offset));
        }
        sp = base;
    }
    run->pc = pc;
    run->sp = sp;
    run->registers[RW_ARCH_FP] = saved_fp;
    if (reports)
        batcher->counts[RW_REF] = (size_t)(out - batcher->plain);
    return frames;
}

uint64_t rw_sprint(rw_run *run, const rw_index *index, rw_batcher *batcher)
{
    return sprint(run, index, batcher, true);
}

void rw_sprint_past(rw_run *run, const rw_index *index)
{
    sprint(run, index, NULL, false);
}
