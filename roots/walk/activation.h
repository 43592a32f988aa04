/* A compiled run: the frames from an exit record down to its entry record. The frame iterator goes
 * through it in batches, which may be of one frame:
 *
 *     rw_activation_open; until rw_activation_is_over: rw_activation_find (roots/walk/step.h), use
 * the frames, rw_activation_leave
 */
#pragma once

#include "roots/stack/records.h"
#include "roots/stack/return_barrier.h"
#include "roots/walk/look_ahead.h"

/* A frame of a run, and its register map. `registers[r]` is the *home* of register r: where the
 * frame's value of it is saved now, if bit r of `known` is set. A frame that holds a reference in a
 * register without saving it first has destroyed its caller's value, so the register is unknown
 * from there on, and no location is reported twice. The stack pointer has no home, and its entry is
 * scratch. */
typedef struct rw_activation {
    uintptr_t pc, sp;
    uintptr_t end, limit; /* the oldest frame's base, and the end of its stack arguments */
    rw_word *return_slot; /* holds `pc`, unless it is patched */
    rw_key slot_key;      /* that signs it */
    const rw_stack *stack;
    rw_safepoint_entry entry; /* this and `base` are set by rw_activation_find */
    uintptr_t base;
    uint64_t known;
    rw_word *registers[RW_RECORD_REGISTER_COUNT];
} rw_activation;

/* A run's frame and some that follow it, newest first. Each has been checked against its map. */
typedef struct rw_frames {
    size_t count;
    rw_summary summary; /* of them all */
    uint64_t known;     /* the registers that are known after the last */
    union {
        struct {
            uintptr_t edges[RW_MOST_FRAMES + 1]; /* frame i has stack pointer i, and base i + 1 */
            uintptr_t base_pointers[RW_MOST_FRAMES]; /* of the frames that have one */
        };
        uintptr_t origins[RW_FROM_BASE_POINTER + RW_MOST_FRAMES]; /* see rw_origin */
    };
    const rw_descriptor *descs[RW_MOST_FRAMES];
    uint16_t bitmaps[RW_MOST_FRAMES];
} rw_frames;

/* The main window of frame `index` for an ordinary type. No branch is needed to find it. */
static inline rw_slot_bitmap rw_frames_bitmap(const rw_frames *frames, size_t index, rw_type type)
{
    const rw_main_roots *main = &frames->descs[index]->main[type];
    return (rw_slot_bitmap){frames->origins[index + main->origin] + (uintptr_t)main->offset,
                            (uint16_t)(main->bitmap | (frames->bitmaps[index] & main->entry_mask))};
}

/* Puts the run at the frame that left through the record, with the registers of `wanted` that the
 * record has. It checks nothing. */
void rw_activation_place(rw_activation *act, const rw_exit_record *record,
                         const rw_entry_record *entry, uint64_t wanted);

rw_status rw_activation_open(rw_activation *act, const rw_stack *stack,
                             const rw_exit_record *record, rw_error *error);

static inline bool rw_activation_is_over(const rw_activation *act)
{
    return act->sp == act->end;
}

/* Moves the run past the frames, or past its own. */
void rw_activation_leave(rw_activation *act, const rw_frames *frames);
void rw_activation_step(rw_activation *act);

/* Makes a batch of the run's own frame, which has been found. */
void rw_activation_frame(const rw_activation *act, rw_frames *frames);

/* The home of a known general register, as frame `index` of the run's batch sees it. */
rw_word *rw_frames_saved_at(const rw_activation *act, const rw_frames *frames, size_t index,
                            rw_register reg);

/* Where a slot or general register of that frame is. */
static inline rw_word *rw_frames_locate(const rw_activation *act, const rw_frames *frames,
                                        size_t index, rw_location location)
{
    bool is_from_base = location.reg == RW_FRAME_BASE;
    if (is_from_base | (location.reg == RW_ARCH_SP))
        return (rw_word *)(frames->edges[index + is_from_base] + (uintptr_t)location.offset);
    rw_word *saved_at = rw_frames_saved_at(act, frames, index, location.reg);
    return location.is_slot ? (rw_word *)(*saved_at + (uintptr_t)location.offset) : saved_at;
}

/* Where a slot or any register of the run's own frame is. The register must be known. */
rw_word *rw_activation_locate(const rw_activation *act, rw_location location);

/* Whether a frame of this shape can have this stack pointer and base. The rotation moves the bits
 * of a misaligned size to the top, where they exceed any slack. */
static inline bool rw_frame_has_size(const rw_descriptor *desc, uintptr_t sp, uintptr_t base)
{
    uint64_t excess = base - sp - desc->depth;
    return (excess >> 3 | excess << 61) <= desc->slack;
}

static inline bool rw_frame_fits(const rw_descriptor *desc, uintptr_t sp, uintptr_t base,
                                 uintptr_t end)
{
    return rw_frame_has_size(desc, sp, base) && base <= end && base % sizeof(rw_word) == 0;
}

/* Gives the registers of `wanted` that the frame saves their homes in it. Only after its roots have
 * been reported, since these words hold its caller's values. */
static inline void rw_activation_note_saves(rw_activation *act, const rw_descriptor *desc,
                                            uintptr_t base, uint64_t wanted)
{
    for (const rw_desc_save *save = desc->saves; save < desc->saves + desc->save_count; save++) {
        /* The stack pointer has no home, so its entry takes those that are not wanted. */
        size_t index = wanted >> save->index & 1 ? save->index : RW_ARCH_SP;
        act->registers[index] = (rw_word *)(base + (uintptr_t)save->offset);
    }
}

static inline uint64_t rw_known_after(const rw_descriptor *desc, uint64_t known)
{
    return (known & desc->kept_registers) | desc->summary.saved_registers;
}

/* The value of a general register in the run's own frame, or 0 if that is unknown. */
static inline uintptr_t rw_activation_value(const rw_activation *act, rw_register reg)
{
    return act->known & rw_bit(reg) ? *act->registers[reg] : 0;
}
