#include "roots/stack/return_barrier.h"

#include "roots/stack/state.h"
#include "roots/walk/cursor.h"

#include <sched.h>
#include <ucontext.h>

rw_return rw_return_into(const rw_cursor *cursor)
{
    return (rw_return){rw_iter_of(cursor)->act.sp, rw_iter_of(cursor)->act.return_slot,
                       rw_iter_of(cursor)->act.slot_key};
}

rw_return rw_return_from(const rw_cursor *cursor)
{
    const rw_activation *act = &rw_iter_of(cursor)->act;
    return rw_return_of(rw_entry_descriptor(act->entry), act->base);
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
    return rw_iter_of(cursor)->act.sp == record->sp && rw_is_signal_record(record);
}

/* A sampler on this thread has finished before this goes on, and one on another soon does. */
static rw_barriers *begin_change(const rw_stack *stack)
{
    rw_barriers *barriers = &rw_state_of(stack)->barriers;
    atomic_store(&barriers->is_changing, true);
    while (atomic_load(&barriers->samplers))
        sched_yield();
    barriers->version++;
    return barriers;
}

static void end_change(rw_barriers *barriers)
{
    atomic_store_explicit(&barriers->is_changing, false, memory_order_release);
}

void rw_return_set(rw_return at, uintptr_t pc)
{
    *at.slot = rw_arch_sign(pc, at.sp, at.key);
}

static rw_barrier **bucket_of(const rw_barriers *barriers, uintptr_t sp)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    /* Recursion spaces frames evenly, and after one multiplication some spacings crowd together. */
    uint64_t mixed = sp * golden_ratio;
    mixed = (mixed ^ mixed >> 32) * golden_ratio;
    return &barriers->buckets[mixed >> 32 & (barriers->bucket_count - 1)];
}

static void link_all(rw_barriers *barriers, rw_barrier *list)
{
    for (rw_barrier *next; list; list = next) {
        next = list->next;
        rw_barrier **bucket = bucket_of(barriers, list->sp);
        list->next = *bucket;
        *bucket = list;
    }
}

/* Empties the buckets into one list. */
static rw_barrier *unlink_all(rw_barriers *barriers)
{
    rw_barrier *list = NULL;
    for (size_t i = 0; i < barriers->bucket_count; i++) {
        for (rw_barrier *barrier; (barrier = barriers->buckets[i]); list = barrier) {
            barriers->buckets[i] = barrier->next;
            barrier->next = list;
        }
    }
    return list;
}

/* Samples are partial during a change, so the allocator is called outside it. */
static bool make_room(const rw_stack *stack, const rw_allocator *allocator)
{
    rw_barriers *barriers = &rw_state_of(stack)->barriers;
    rw_barrier **old = barriers->buckets;
    size_t old_count = barriers->bucket_count;
    if (barriers->count < old_count)
        return true;
    size_t count = barriers->count ? 2 * barriers->count : 8;
    rw_barrier **buckets = rw_zeroed(allocator, count * sizeof(rw_barrier *));
    if (!buckets)
        return false;
    begin_change(stack);
    rw_barrier *list = unlink_all(barriers);
    barriers->buckets = buckets;
    barriers->bucket_count = count;
    link_all(barriers, list);
    end_change(barriers);
    rw_release(allocator, old, old_count * sizeof(rw_barrier *));
    return true;
}

bool rw_has_barriers(const rw_stack *stack)
{
    return rw_state_of(stack)->barriers.count || rw_state_of(stack)->barriers.watermark.sp;
}

rw_barrier *rw_barrier_find(const rw_stack *stack, uintptr_t sp)
{
    rw_barriers *barriers = &rw_state_of(stack)->barriers;
    if (barriers->watermark.sp == sp)
        return &barriers->watermark;
    rw_barrier *barrier = barriers->count ? *bucket_of(barriers, sp) : NULL;
    while (barrier && barrier->sp != sp)
        barrier = barrier->next;
    return barrier;
}

uintptr_t rw_barrier_sample(const rw_stack *stack, uintptr_t sp)
{
    rw_barriers *barriers = &rw_state_of(stack)->barriers;
    atomic_fetch_add(&barriers->samplers, 1);
    const rw_barrier *barrier =
        atomic_load(&barriers->is_changing) ? NULL : rw_barrier_find(stack, sp);
    uintptr_t pc = barrier ? __atomic_load_n(&barrier->pc, __ATOMIC_RELAXED) : 0;
    atomic_fetch_sub_explicit(&barriers->samplers, 1, memory_order_release);
    return pc;
}

void rw_watermark_arm(const rw_stack *stack, rw_return at)
{
    rw_barriers *barriers = begin_change(stack);
    barriers->watermark.sp = at.sp;
    barriers->watermark.pc = rw_arch_return_address(*at.slot);
    end_change(barriers);
    rw_return_set(at, (uintptr_t)rw_arch_barrier);
}

static void forget_watermark(const rw_stack *stack)
{
    rw_barriers *barriers = begin_change(stack);
    barriers->watermark.sp = 0;
    end_change(barriers);
    rw_state_of(stack)->watermark.is_valid = false;
}

void rw_watermark_disarm(const rw_stack *stack, rw_return at)
{
    rw_return_set(at, rw_state_of(stack)->barriers.watermark.pc);
    forget_watermark(stack);
}

static rw_barrier *create(const rw_stack *stack, rw_return at)
{
    const rw_allocator *allocator = &rw_state_of(stack)->runtime->allocator;
    rw_barrier *barrier = rw_zeroed(allocator, sizeof *barrier);
    if (!barrier || !make_room(stack, allocator)) {
        rw_release(allocator, barrier, sizeof *barrier);
        return NULL;
    }
    barrier->sp = at.sp;
    barrier->pc = rw_arch_return_address(*at.slot);
    rw_barriers *barriers = begin_change(stack);
    link_all(barriers, barrier);
    barriers->count++;
    end_change(barriers);
    return barrier;
}

rw_barrier *rw_barrier_at(const rw_stack *stack, rw_return at, bool creates)
{
    if (creates && rw_state_of(stack)->barriers.watermark.sp == at.sp)
        rw_watermark_disarm(stack, at);
    rw_barrier *barrier = rw_barrier_find(stack, at.sp);
    if (!barrier && creates)
        barrier = create(stack, at);
    if (barrier) {
        barrier->slot = at.slot;
        barrier->key = at.key;
    }
    return barrier;
}

static void apply(rw_barrier *barrier, bool applied)
{
    if (barrier->is_applied != applied)
        rw_return_set((rw_return){barrier->sp, barrier->slot, barrier->key},
                      applied ? (uintptr_t)rw_arch_barrier : barrier->pc);
    barrier->is_applied = applied;
}

static void free_buffer(const rw_stack *stack, rw_barrier *barrier)
{
    rw_release(&rw_state_of(stack)->runtime->allocator, barrier->buffer, barrier->buffer_size);
    barrier->buffer = NULL;
}

void rw_barrier_update(const rw_stack *stack, rw_barrier *barrier)
{
    if (barrier == &rw_state_of(stack)->barriers.watermark)
        return;
    apply(barrier, barrier->reasons || barrier->is_watched);
    if (barrier->reasons & RW_REASON_WRITTEN)
        rw_state_of(stack)->barriers.any_written = true;
    if (barrier->reasons || barrier->holds)
        return;
    if (barrier->is_watched)
        free_buffer(stack, barrier);
    else
        rw_barrier_discard(stack, barrier);
}

/* With a count of 0, no sampler looks at the buckets. */
static void free_unlinked(const rw_stack *stack, rw_barrier *barrier)
{
    rw_barriers *barriers = &rw_state_of(stack)->barriers;
    const rw_allocator *allocator = &rw_state_of(stack)->runtime->allocator;
    free_buffer(stack, barrier);
    rw_release(allocator, barrier, sizeof *barrier);
    if (barriers->count == 0) {
        rw_release(allocator, barriers->buckets, barriers->bucket_count * sizeof(rw_barrier *));
        barriers->buckets = NULL;
        barriers->bucket_count = 0;
        barriers->any_written = false;
    }
}

void rw_barrier_discard(const rw_stack *stack, rw_barrier *barrier)
{
    if (barrier == &rw_state_of(stack)->barriers.watermark) {
        forget_watermark(stack);
    } else if (barrier) {
        rw_barriers *barriers = begin_change(stack);
        rw_barrier **link = bucket_of(barriers, barrier->sp);
        while (*link != barrier)
            link = &(*link)->next;
        *link = barrier->next;
        barriers->count--;
        end_change(barriers);
        free_unlinked(stack, barrier);
    }
}

void rw_barriers_forget(const rw_stack *stack, uintptr_t sp)
{
    /* So does one at an interpreter frame, for which it is 0. */
    if (rw_state_of(stack)->barriers.watermark.sp <= sp)
        forget_watermark(stack);
    rw_barriers *barriers = begin_change(stack);
    barriers->are_lifted = false;
    for (rw_barrier *barrier = unlink_all(barriers), *next; barrier; barrier = next) {
        next = barrier->next;
        barrier->next = NULL;
        if (barrier->sp <= sp) {
            barriers->count--;
            free_unlinked(stack, barrier);
        } else {
            link_all(barriers, barrier);
            apply(barrier, barrier->reasons || barrier->is_watched);
        }
    }
    end_change(barriers);
}

/* The stack is parked, so nobody samples it. */
void rw_barriers_move(const rw_stack *stack, uintptr_t distance)
{
    rw_barriers *barriers = &rw_state_of(stack)->barriers;
    barriers->version++;
    rw_barrier *list = unlink_all(barriers);
    for (rw_barrier *barrier = list; barrier; barrier = barrier->next) {
        barrier->sp += distance;
        barrier->slot = (rw_word *)((uintptr_t)barrier->slot + distance);
    }
    link_all(barriers, list);
}

rw_status rw_stack_lift_patches(rw_stack *stack, rw_error *error)
{
    rw_barriers *barriers = &rw_state_of(stack)->barriers;
    barriers->are_lifted = true;
    barriers->version++;
    if (!rw_has_barriers(stack))
        return RW_OK;
    rw_cursor cursor;
    rw_cursor_start(&cursor, stack);
    while (rw_cursor_next(&cursor, error)) {
        if (cursor.frame.kind == RW_FRAME_COMPILED) {
            rw_barrier_at(stack, rw_return_from(&cursor), false);
        } else if (rw_is_exit(cursor.frame.kind)) {
            const rw_exit_record *record = (const rw_exit_record *)cursor.frame.record;
            rw_barrier_at(stack, (rw_return){record->sp, record->return_slot, RW_NO_KEY}, false);
        }
    }
    for (size_t i = 0; cursor.status == RW_OK && i < barriers->bucket_count; i++)
        for (rw_barrier *barrier = barriers->buckets[i]; barrier; barrier = barrier->next)
            apply(barrier, false);
    const rw_barrier *mark = &barriers->watermark;
    if (cursor.status == RW_OK && mark->sp)
        rw_watermark_disarm(stack, (rw_return){mark->sp, mark->slot, mark->key});
    return cursor.status;
}
