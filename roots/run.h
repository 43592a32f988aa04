/* The plain walk through a compiled run, from an exit record down to its entry record:
 *
 *     rw_run_open; until rw_run_is_over: rw_run_find, look at the frame, rw_run_step
 *
 * `registers[r]` is where the current frame's value of register r is saved, if bit r of `known` is
 * set. A frame that holds a reference in a register without saving it first has destroyed its
 * caller's value, so the register is unknown from there on: no location is reported twice. */
#ifndef ROOTS_RUN_H
#define ROOTS_RUN_H

#include "arch/arch.h"
#include "roots/walk.h"
#include "stackmaps/index.h"

typedef void rw_root_callback(void *context, const rw_frame_root *root);

static inline bool rw_is_exit(rw_frame_kind kind)
{
    return kind == RW_FRAME_EXIT || kind == RW_FRAME_RESOLVE || kind == RW_FRAME_POLL;
}

rw_status rw_run_open(rw_run *run, const rw_stack *stack, rw_exit_record *record, rw_error *error);

static inline bool rw_run_is_over(const rw_run *run)
{
    return run->sp == run->end;
}

/* Sees through a patch, sets `site` and `base` for the frame at `pc`, and checks that the frame can
 * be as it says. The caller is one of the index's readers. */
rw_status rw_run_find(rw_run *run, const rw_index *index, rw_error *error);

/* Where a slot or register of the current frame is. The register must be known. */
rw_word *rw_run_locate(const rw_run *run, rw_location location);

/* Derived pointers come first, while no collector can have updated their bases. */
void rw_run_derived(const rw_run *run, rw_root_callback *each, void *context);
void rw_run_roots(const rw_run *run, rw_root_callback *each, void *context);

/* Those roots that are neither plain registers nor in the site's window. */
void rw_run_rare_roots(const rw_run *run, rw_root_callback *each, void *context);

void rw_run_step(rw_run *run);

/* Whether a frame of this shape with this base lies inside what is left of the run. */
static inline bool rw_frame_fits(const rw_shape *shape, uintptr_t base, uintptr_t sp, uintptr_t end)
{
    return base - sp - shape->depth <= shape->slack && base > sp && base <= end &&
           base % sizeof(rw_word) == 0;
}

static inline void rw_run_note_return(rw_run *run, const rw_shape *shape, uintptr_t base)
{
    run->return_slot = (rw_word *)(base + (uintptr_t)shape->return_offset);
    run->slot_key = (rw_key)(shape->flags / RW_SHAPE_KEY_UNIT);
}

/* Only after the frame's roots are reported: these words hold its caller's values. */
static inline void rw_run_note_saves(rw_run *run, const rw_shape *shape, uintptr_t base)
{
    const int32_t *offset = shape->saves;
    for (uint64_t left = shape->saved_registers; left; left &= left - 1)
        run->registers[rw_lowest_bit(left)] = (rw_word *)(base + (uintptr_t)*offset++);
    run->known = (run->known & shape->kept_registers) | shape->saved_registers;
}

#endif
