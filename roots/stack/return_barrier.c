#include "roots/stack/return_barrier.h"

#include "roots/runtime.h"
#include "roots/walk/cursor.h"

#include <sched.h>
#include <ucontext.h>

rw_return rw_return_into(const rw_cursor *cursor)
{
    return (rw_return){rw_iter_of(cursor)->run.sp, rw_iter_of(cursor)->run.return_slot,
                       rw_iter_of(cursor)->run.slot_key};
}

rw_return rw_return_from(const rw_cursor *cursor)
{
    const rw_run *run = &rw_iter_of(cursor)->run;
    return rw_return_of(rw_site_shape(run->site), run->base);
}

/* A host's stub may put its return slot in the same place, but then that is the end of its frame,
 * whereas a signal's own frame lies in between. */
bool rw_is_signal_record(const rw_exit_record *record)
{
    uintptr_t slot = (uintptr_t)record->return_slot;
    return slot == (uintptr_t)record + offsetof(rw_signal_record, resume) &&
           record->record.kind == RW_FRAME_POLL && record->sp - slot > sizeof(mcontext_t);
}

bool rw_was_interrupted(const rw_cursor *cursor)
{
    const rw_exit_record *record = (const rw_exit_record *)cursor->frame.record;
    return rw_iter_of(cursor)->run.sp == record->sp && rw_is_signal_record(record);
}

/* A sampler on this thread has finished before this goes on, and one on another soon does. */
static rw_patches *begin_change(const rw_stack *stack)
{
    rw_patches *patches = &rw_state_of(stack)->patches;
    atomic_store(&patches->is_changing, true);
    while (atomic_load(&patches->samplers))
        sched_yield();
    patches->version++;
    return patches;
}

static void end_change(rw_patches *patches)
{
    atomic_store_explicit(&patches->is_changing, false, memory_order_release);
}

void rw_return_set(rw_return at, uintptr_t pc)
{
    *at.slot = rw_arch_sign(pc, at.sp, at.key);
}

static rw_patch **bucket_of(const rw_patches *patches, uintptr_t sp)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    /* Recursion spaces frames evenly, and after one multiplication some spacings crowd together. */
    uint64_t mixed = sp * golden_ratio;
    mixed = (mixed ^ mixed >> 32) * golden_ratio;
    return &patches->buckets[mixed >> 32 & (patches->bucket_count - 1)];
}

static void link_all(rw_patches *patches, rw_patch *list)
{
    for (rw_patch *next; list; list = next) {
        next = list->next;
        rw_patch **bucket = bucket_of(patches, list->sp);
        list->next = *bucket;
        *bucket = list;
    }
}

/* Empties the buckets into one list. */
static rw_patch *unlink_all(rw_patches *patches)
{
    rw_patch *list = NULL;
    for (size_t i = 0; i < patches->bucket_count; i++) {
        for (rw_patch *patch; (patch = patches->buckets[i]); list = patch) {
            patches->buckets[i] = patch->next;
            patch->next = list;
        }
    }
    return list;
}

/* Samples are partial during a change, so the allocator is called outside it. */
static bool make_room(const rw_stack *stack, const rw_allocator *allocator)
{
    rw_patches *patches = &rw_state_of(stack)->patches;
    rw_patch **old = patches->buckets;
    size_t old_count = patches->bucket_count;
    if (patches->count < old_count)
        return true;
    size_t count = patches->count ? 2 * patches->count : 8;
    rw_patch **buckets = rw_zeroed(allocator, count * sizeof(rw_patch *));
    if (!buckets)
        return false;
    begin_change(stack);
    rw_patch *list = unlink_all(patches);
    patches->buckets = buckets;
    patches->bucket_count = count;
    link_all(patches, list);
    end_change(patches);
    rw_release(allocator, old, old_count * sizeof(rw_patch *));
    return true;
}

bool rw_has_patches(const rw_stack *stack)
{
    return rw_state_of(stack)->patches.count || rw_state_of(stack)->patches.watermark.sp;
}

rw_patch *rw_patch_find(const rw_stack *stack, uintptr_t sp)
{
    rw_patches *patches = &rw_state_of(stack)->patches;
    if (patches->watermark.sp == sp)
        return &patches->watermark;
    rw_patch *patch = patches->count ? *bucket_of(patches, sp) : NULL;
    while (patch && patch->sp != sp)
        patch = patch->next;
    return patch;
}

uintptr_t rw_patch_sample(const rw_stack *stack, uintptr_t sp)
{
    rw_patches *patches = &rw_state_of(stack)->patches;
    atomic_fetch_add(&patches->samplers, 1);
    const rw_patch *patch = atomic_load(&patches->is_changing) ? NULL : rw_patch_find(stack, sp);
    uintptr_t pc = patch ? __atomic_load_n(&patch->pc, __ATOMIC_RELAXED) : 0;
    atomic_fetch_sub_explicit(&patches->samplers, 1, memory_order_release);
    return pc;
}

void rw_watermark_patch(const rw_stack *stack, rw_return at)
{
    rw_patches *patches = begin_change(stack);
    patches->watermark.sp = at.sp;
    patches->watermark.pc = rw_arch_return_address(*at.slot);
    end_change(patches);
    rw_return_set(at, (uintptr_t)rw_arch_barrier);
}

static void forget_watermark(const rw_stack *stack)
{
    rw_patches *patches = begin_change(stack);
    patches->watermark.sp = 0;
    end_change(patches);
    rw_state_of(stack)->watermark.is_valid = false;
}

void rw_watermark_unpatch(const rw_stack *stack, rw_return at)
{
    rw_return_set(at, rw_state_of(stack)->patches.watermark.pc);
    forget_watermark(stack);
}

static rw_patch *create(const rw_stack *stack, rw_return at)
{
    const rw_allocator *allocator = &rw_state_of(stack)->runtime->allocator;
    rw_patch *patch = rw_zeroed(allocator, sizeof *patch);
    if (!patch || !make_room(stack, allocator)) {
        rw_release(allocator, patch, sizeof *patch);
        return NULL;
    }
    patch->sp = at.sp;
    patch->pc = rw_arch_return_address(*at.slot);
    rw_patches *patches = begin_change(stack);
    link_all(patches, patch);
    patches->count++;
    end_change(patches);
    return patch;
}

rw_patch *rw_patch_at(const rw_stack *stack, rw_return at, bool creates)
{
    if (creates && rw_state_of(stack)->patches.watermark.sp == at.sp)
        rw_watermark_unpatch(stack, at);
    rw_patch *patch = rw_patch_find(stack, at.sp);
    if (!patch && creates)
        patch = create(stack, at);
    if (patch) {
        patch->slot = at.slot;
        patch->key = at.key;
    }
    return patch;
}

static void apply(rw_patch *patch, bool applied)
{
    if (patch->is_applied != applied)
        rw_return_set((rw_return){patch->sp, patch->slot, patch->key},
                      applied ? (uintptr_t)rw_arch_barrier : patch->pc);
    patch->is_applied = applied;
}

static void free_buffer(const rw_stack *stack, rw_patch *patch)
{
    rw_release(&rw_state_of(stack)->runtime->allocator, patch->buffer, patch->buffer_size);
    patch->buffer = NULL;
}

void rw_patch_update(const rw_stack *stack, rw_patch *patch)
{
    if (patch == &rw_state_of(stack)->patches.watermark)
        return;
    apply(patch, patch->reasons || patch->is_watched);
    if (patch->reasons & RW_REASON_WRITTEN)
        rw_state_of(stack)->patches.any_written = true;
    if (patch->reasons || patch->holds)
        return;
    if (patch->is_watched)
        free_buffer(stack, patch);
    else
        rw_patch_discard(stack, patch);
}

/* With a count of 0, no sampler looks at the buckets. */
static void free_unlinked(const rw_stack *stack, rw_patch *patch)
{
    rw_patches *patches = &rw_state_of(stack)->patches;
    const rw_allocator *allocator = &rw_state_of(stack)->runtime->allocator;
    free_buffer(stack, patch);
    rw_release(allocator, patch, sizeof *patch);
    if (patches->count == 0) {
        rw_release(allocator, patches->buckets, patches->bucket_count * sizeof(rw_patch *));
        patches->buckets = NULL;
        patches->bucket_count = 0;
        patches->any_written = false;
    }
}

void rw_patch_discard(const rw_stack *stack, rw_patch *patch)
{
    if (patch == &rw_state_of(stack)->patches.watermark) {
        forget_watermark(stack);
    } else if (patch) {
        rw_patches *patches = begin_change(stack);
        rw_patch **link = bucket_of(patches, patch->sp);
        while (*link != patch)
            link = &(*link)->next;
        *link = patch->next;
        patches->count--;
        end_change(patches);
        free_unlinked(stack, patch);
    }
}

void rw_patches_forget(const rw_stack *stack, uintptr_t sp)
{
    /* So does one at an interpreter frame, for which it is 0. */
    if (rw_state_of(stack)->patches.watermark.sp <= sp)
        forget_watermark(stack);
    rw_patches *patches = begin_change(stack);
    patches->are_lifted = false;
    for (rw_patch *patch = unlink_all(patches), *next; patch; patch = next) {
        next = patch->next;
        patch->next = NULL;
        if (patch->sp <= sp) {
            patches->count--;
            free_unlinked(stack, patch);
        } else {
            link_all(patches, patch);
            apply(patch, patch->reasons || patch->is_watched);
        }
    }
    end_change(patches);
}

/* The stack is parked, so nobody samples it. */
void rw_patches_move(const rw_stack *stack, uintptr_t distance)
{
    rw_patches *patches = &rw_state_of(stack)->patches;
    patches->version++;
    rw_patch *list = unlink_all(patches);
    for (rw_patch *patch = list; patch; patch = patch->next) {
        patch->sp += distance;
        patch->slot = (rw_word *)((uintptr_t)patch->slot + distance);
    }
    link_all(patches, list);
}

rw_status rw_stack_lift_patches(rw_stack *stack, rw_error *error)
{
    rw_patches *patches = &rw_state_of(stack)->patches;
    patches->are_lifted = true;
    patches->version++;
    if (!rw_has_patches(stack))
        return RW_OK;
    rw_cursor cursor;
    rw_cursor_start(&cursor, stack);
    while (rw_cursor_next(&cursor, error)) {
        if (cursor.frame.kind == RW_FRAME_COMPILED) {
            rw_patch_at(stack, rw_return_from(&cursor), false);
        } else if (rw_is_exit(cursor.frame.kind)) {
            const rw_exit_record *record = (const rw_exit_record *)cursor.frame.record;
            rw_patch_at(stack, (rw_return){record->sp, record->return_slot, RW_NO_KEY}, false);
        }
    }
    for (size_t i = 0; cursor.status == RW_OK && i < patches->bucket_count; i++)
        for (rw_patch *patch = patches->buckets[i]; patch; patch = patch->next)
            apply(patch, false);
    const rw_patch *mark = &patches->watermark;
    if (cursor.status == RW_OK && mark->sp)
        rw_watermark_unpatch(stack, (rw_return){mark->sp, mark->slot, mark->key});
    return cursor.status;
}
