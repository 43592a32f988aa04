/* A step needs a frame's shape, its stack pointer, and seldom any register but the frame pointer.
 * So only those are followed here. The other registers' homes are worked out by whoever needs them,
 * and what else could be wrong with the frames is checked afterwards, for the whole batch. */
#include "roots/walk/step.h"

#include "roots/runtime.h"
#include "roots/walk/frame_check.h"

/* Where the step stands: at the frame that is to be the batch's next, whose stack pointer is the
 * batch's last edge. */
typedef struct stepper {
    uintptr_t fp;
    const rw_word *return_slot;
    const rw_guess *guess;
} stepper;

/* The end of a batch while a loop adds to it. It is a copy, so that it can stay in registers. */
typedef struct tail {
    size_t count;
    uintptr_t sp;
    rw_summary_half any, sum;
} tail;

RW_ALWAYS_INLINE tail open_tail(const rw_frames *frames)
{
    return (tail){frames->count, frames->edges[frames->count], frames->summary.halves[0],
                  frames->summary.halves[1]};
}

RW_ALWAYS_INLINE void close_tail(const tail *added, rw_frames *frames)
{
    frames->count = added->count;
    frames->summary.halves[0] = added->any;
    frames->summary.halves[1] = added->sum;
}

RW_ALWAYS_INLINE void add_frame(tail *to, rw_frames *frames, const rw_shape *shape, uint16_t bitmap,
                                uintptr_t base)
{
    frames->shapes[to->count] = shape;
    frames->bitmaps[to->count] = bitmap;
    frames->edges[to->count + 1] = to->sp = base;
    to->count++;
    to->any |= shape->summary.halves[0];
    to->sum += shape->summary.halves[1];
}

/* The frame pointer that a frame's caller has. */
RW_ALWAYS_INLINE uintptr_t callers_fp(const rw_shape *shape, uintptr_t base, uintptr_t fp)
{
    return rw_choose(shape->fp_offset != shape->return_offset,
                     *(const rw_word *)(base + (uintptr_t)shape->fp_offset), fp);
}

/* Goes on to the caller of the batch's last frame. */
static inline void pass_last(stepper *at, const rw_frames *frames)
{
    const rw_shape *shape = frames->shapes[frames->count - 1];
    at->return_slot = rw_return_slot(shape, frames->edges[frames->count]);
    at->fp = callers_fp(shape, frames->edges[frames->count], at->fp);
}

/* Takes frames for as long as they were guessed and fit. No branch depends on a frame's kind. */
__attribute__((noinline)) static void take_guessed(stepper *at, uintptr_t end,
                                                   rw_frames *restrict frames)
{
    tail to = open_tail(frames);
    const rw_guess *guess = at->guess;
    const rw_word *slot = at->return_slot;
    uintptr_t fp = at->fp;
    do {
        const rw_shape *shape = rw_entry_shape(guess->entry);
        uintptr_t base = rw_choose(shape->base_register == RW_ARCH_FP, fp, to.sp) +
                         (uintptr_t)shape->from_pointer;
        if (__builtin_expect(!rw_frame_has_size(shape, to.sp, base) || base > end, 0))
            break;
        add_frame(&to, frames, shape, guess->entry->bitmap, base);
        fp = callers_fp(shape, base, fp);
        slot = rw_return_slot(shape, base);
        if (__builtin_expect((++guess)->slot == slot, 1))
            continue;
        /* Dead slots keep old return addresses. */
        while ((uintptr_t)guess->slot < (uintptr_t)slot)
            guess++;
    } while (guess->slot == slot);
    close_tail(&to, frames);
    *at = (stepper){fp, slot, guess};
}

/* The same for `count` guesses that are a chain of frame pointers from `fp` on. The look-ahead has
 * followed the links already, so no frame waits for the one before. */
__attribute__((noinline)) static void take_chained(stepper *at, uintptr_t end, size_t count,
                                                   rw_frames *restrict frames)
{
    tail to = open_tail(frames);
    const rw_guess *guess = at->guess;
    for (const size_t full = to.count + count; to.count < full; guess++) {
        const rw_shape *shape = rw_entry_shape(guess->entry);
        uintptr_t base = (uintptr_t)guess[1].slot + (uintptr_t)shape->from_chain;
        if (__builtin_expect(!rw_frame_has_size(shape, to.sp, base), 0))
            break;
        add_frame(&to, frames, shape, guess->entry->bitmap, base);
    }
    /* The frames ascend, so if the last lies in the run, they all do. */
    if (guess == at->guess || to.sp > end)
        return;
    close_tail(&to, frames);
    at->guess = guess;
    pass_last(at, frames);
}

/* A recursion needs no look-ups. Takes copies of the batch's one frame, for as long as each has the
 * same return address, and its frame pointer, if that gives its base, has the same place in it. */
static void take_repeats(stepper *at, uintptr_t pc, uintptr_t end, size_t most,
                         rw_frames *restrict frames)
{
    const rw_shape *shape = frames->shapes[0];
    const uint16_t bitmap = frames->bitmaps[0];
    const uintptr_t size = frames->edges[1] - frames->edges[0];
    const uintptr_t fp_offset = (uintptr_t)shape->fp_offset;
    const uintptr_t to_fp = size - (uintptr_t)shape->from_pointer;
    const uintptr_t fp_mask = shape->base_register == RW_ARCH_SP ? 0 : UINTPTR_MAX;
    size_t count = 1;
    for (uintptr_t sp = frames->edges[1];
         count < most && end - sp >= size &&
         rw_arch_return_address(*rw_return_slot(shape, sp)) == pc &&
         !((*(const rw_word *)(sp + fp_offset) ^ (sp + to_fp)) & fp_mask);) {
        __builtin_prefetch((const char *)sp + RW_PREFETCH_DISTANCE);
        frames->shapes[count] = shape;
        frames->bitmaps[count] = bitmap;
        frames->edges[++count] = sp += size;
    }
    frames->count = count;
    frames->summary.halves[1] *= (uint32_t)count;
    pass_last(at, frames);
}

/* The next frame's base; or 0, which does not fit, if nothing has saved its base register. */
static uintptr_t base_of(const stepper *at, const rw_run *run, const rw_frames *frames,
                         const rw_shape *shape)
{
    rw_register reg = shape->base_register;
    if (shape->from_pointer != RW_NO_SHORTCUT)
        return rw_choose(reg == RW_ARCH_SP, frames->edges[frames->count], at->fp) +
               (uintptr_t)shape->base_offset;
    if (!((run->known | frames->summary.saved_registers) & rw_bit(reg)))
        return 0;
    return *rw_frames_home(run, frames, frames->count, reg) + (uintptr_t)shape->base_offset;
}

/* The true address in the return slot that leads to the frame at `sp`. */
static uintptr_t return_address(const rw_stack *stack, const rw_word *slot, uintptr_t sp)
{
    uintptr_t pc = rw_arch_return_address(*slot);
    const rw_patch *patch = pc == (uintptr_t)rw_arch_barrier ? rw_patch_find(stack, sp) : NULL;
    return patch ? patch->pc : pc;
}

/* A safepoint's site, or that of any call in a body that holds no references; or 0. */
static rw_site look_up(const rw_index *index, uintptr_t pc)
{
    rw_site site = rw_index_site(index, pc);
    const rw_code *code = site ? NULL : rw_index_code(index, pc - 1);
    return code ? rw_body_rule(code, pc) : site;
}

/* Takes one frame of any kind, if it has a map and fits. */
static bool take_unguessed(stepper *at, const rw_run *run, const rw_index *index, rw_frames *frames)
{
    tail to = open_tail(frames);
    rw_site site = look_up(index, return_address(run->stack, at->return_slot, to.sp));
    if (!site)
        return false;
    const rw_shape *shape = rw_site_shape(site);
    uintptr_t base = frames->edges[to.count + 1] = base_of(at, run, frames, shape);
    if (!rw_frame_fits(shape, to.sp, base, run->end))
        return false;
    add_frame(&to, frames, shape, (uint16_t)rw_site_bitmap(site), base);
    close_tail(&to, frames);
    pass_last(at, frames);
    return true;
}

/* Takes frames up to `end` until the guesses run out, or prove to be of the wrong kind. */
static void take_guesses(stepper *at, const rw_run *run, rw_look_ahead *ahead, uintptr_t end,
                         size_t most, rw_frames *frames)
{
    enum { MOST_BLIND = 8 };
    const bool is_chain = ahead->method == RW_GUESS_BY_CHAIN;
    const size_t fewest = ahead->method == RW_GUESS_NOTHING ? MOST_BLIND : 1;
    rw_guess *last =
        ahead->guesses +
        rw_look_ahead_guess(ahead, &(rw_foothold){at->return_slot, run->sp, at->fp, end}, most);
    for (at->guess = ahead->guesses;;) {
        if (at->guess->slot == at->return_slot) {
            if (!is_chain)
                take_guessed(at, end, frames);
            else if ((uintptr_t)at->guess[1].slot == at->fp + sizeof(rw_word))
                take_chained(at, end, (size_t)(last - at->guess) - 1, frames);
        }
        bool has_guesses =
            at->guess < last && !(is_chain && frames->summary.flags & RW_SHAPE_UNCHAINED);
        if (frames->edges[frames->count] == end || frames->count == most ||
            (frames->count >= fewest && !has_guesses))
            return;
        at->guess += at->guess->slot == at->return_slot;
        if (!take_unguessed(at, run, ahead->index, frames) || frames->edges[frames->count] >= end)
            return;
        while ((uintptr_t)at->guess->slot < (uintptr_t)at->return_slot)
            at->guess++;
        /* A frame that was not guessed takes the room of the last that was. */
        size_t room = most - frames->count;
        if ((size_t)(last - at->guess) > room) {
            last -= (size_t)(last - at->guess) - room;
            *last = rw_last_guess();
        }
    }
}

static void take_many(stepper *at, const rw_run *run, rw_look_ahead *ahead, size_t most,
                      rw_frames *frames)
{
    uintptr_t watermark = rw_state_of(run->stack)->patches.watermark.sp;
    uintptr_t end = watermark > run->sp && watermark < run->end ? watermark : run->end;
    if (ahead->method != RW_GUESS_RECURSION)
        take_guesses(at, run, ahead, end, most, frames);
    else if (take_unguessed(at, run, ahead->index, frames) && frames->edges[1] < end &&
             frames->shapes[0]->from_pointer != RW_NO_SHORTCUT)
        take_repeats(at, run->pc, end, most, frames);
    if (frames->count)
        rw_look_ahead_learn(ahead, frames->count, frames->edges[frames->count] - run->sp,
                            !(frames->summary.flags & RW_SHAPE_UNCHAINED),
                            rw_arch_return_address(*at->return_slot) == run->pc);
}

/* Fills the batch with frames that fit, but have not been checked. There may be none. */
static void take_frames(const rw_run *run, rw_look_ahead *ahead, size_t most, rw_frames *frames)
{
    stepper at = {.return_slot = run->return_slot};
    at.fp = rw_run_value(run, RW_ARCH_FP);
    frames->count = 0;
    frames->summary = (rw_summary){0};
    frames->edges[0] = run->sp;
    if (ahead && run->sp != rw_state_of(run->stack)->patches.watermark.sp &&
        run->sp % sizeof(rw_word) == 0)
        take_many(&at, run, ahead, most, frames);
    else
        take_unguessed(&at, run, &rw_state_of(run->stack)->runtime->index, frames);
}

rw_status rw_run_find(rw_run *run, rw_look_ahead *ahead, size_t most, rw_frames *frames,
                      rw_error *error)
{
    run->pc = return_address(run->stack, run->return_slot, run->sp);
    /* If a frame proves faulty, the batch is taken again, as far as the one before. */
    for (most = most < RW_MOST_FRAMES ? most : RW_MOST_FRAMES; most;) {
        take_frames(run, ahead, most, frames);
        most = frames->count ? rw_frames_check(run, frames) : 0;
        if (most && most == frames->count) {
            run->site = rw_site_of(frames->shapes[0], frames->bitmaps[0]);
            run->base = frames->edges[1];
            return RW_OK;
        }
    }
    const rw_index *index = &rw_state_of(run->stack)->runtime->index;
    run->site = look_up(index, run->pc);
    if (!run->site)
        return rw_fail_unmapped(run, index, error);
    run->base = frames->edges[1];
    return rw_fail_misfit(run, index, error);
}
