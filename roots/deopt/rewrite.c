#include "roots/deopt/rewrite.h"

#include "roots/stack/state.h"
#include "roots/walk/cursor.h"
#include "stackmaps/map/map.h"

#include <rootwalk/scan.h>

/* What is to happen to one frame. A mark has a hold on the frame's patch. A move whose target has
 * been unregistered is left with an empty decision. */
typedef struct change {
    rw_return at;
    rw_decision decision;
    const rw_code *code; /* in which `pc` lies */
} change;

/* One rewrite's changes to one stack, newest frame first. */
typedef struct rw_stack_changes {
    struct rw_stack_changes *next;     /* of the rewrite */
    LIST_ENTRY(rw_stack_changes) link; /* of the stack */
    rw_stack *stack;                   /* NULL once it has lost all its frames */
    rw_vector changes;
    uint32_t gone; /* so many of the first were for frames that are gone */
} stack_changes;

struct rw_rewrite {
    LIST_ENTRY(rw_rewrite) link;
    rw_runtime *runtime;
    stack_changes *stacks;
};

static change *first_of(const stack_changes *list)
{
    return (change *)list->changes.items + list->gone;
}

static change *end_of(const stack_changes *list)
{
    return (change *)list->changes.items + list->changes.count;
}

/* Equal shapes are one, so equal sites mean the same step and the same roots. */
static rw_status check_move(rw_runtime *runtime, const rw_cursor *cursor, uintptr_t pc,
                            rw_error *error)
{
    const rw_frame *frame = &cursor->frame;
    int64_t offset = (int64_t)(frame->pc - frame->code->start);
    if (rw_frame_reasons(cursor) || rw_was_interrupted(cursor))
        return rw_fail_in(error, RW_ERR_USAGE, frame->name, offset,
                          "a frame that is marked, or that a signal stopped, cannot be moved");
    const char *cause = rw_why_unpatchable(rw_return_into(cursor));
    if (cause)
        return rw_fail_in(error, RW_ERR_USAGE, frame->name, offset, "%s", cause);
    atomic_size_t *reading = rw_epoch_enter(&runtime->index.pool);
    rw_safepoint_entry entry = rw_index_safepoint(&runtime->index, pc);
    rw_epoch_leave(reading);
    if (entry == rw_iter_of(cursor)->act.entry)
        return RW_OK;
    return rw_fail_in(error, RW_ERR_MAP, frame->name, offset,
                      "the frame cannot go on at %p, which %s", (const void *)pc,
                      entry ? "has another step or other roots; deoptimise it instead"
                            : "is no safepoint of registered code");
}

static bool append(rw_rewrite *rewrite, rw_stack_state *state, const change *planned)
{
    const rw_allocator *allocator = &rewrite->runtime->allocator;
    stack_changes *list = rewrite->stacks;
    if (list && list->stack == &state->stack)
        return rw_vector_append(&list->changes, allocator, planned, 1, sizeof *planned);
    list = rw_zeroed(allocator, sizeof *list);
    if (!list || !rw_vector_append(&list->changes, allocator, planned, 1, sizeof *planned)) {
        rw_release(allocator, list, sizeof *list);
        return false;
    }
    list->next = rewrite->stacks;
    list->stack = &state->stack;
    rewrite->stacks = list;
    LIST_INSERT_HEAD(&state->changes, list, link);
    return true;
}

static rw_status prepare_frame(rw_rewrite *rewrite, const rw_cursor *cursor, rw_decision decision,
                               rw_error *error)
{
    rw_barrier *barrier = NULL;
    rw_status status = decision.pc
                           ? check_move(rewrite->runtime, cursor, (uintptr_t)decision.pc, error)
                           : rw_barrier_reserve(cursor, &barrier, error);
    change planned = {rw_return_into(cursor), decision,
                      decision.pc ? rw_code_find(rewrite->runtime, (const char *)decision.pc - 1)
                                  : NULL};
    rw_runtime_lock(rewrite->runtime);
    bool is_listed =
        status == RW_OK && append(rewrite, rw_state_of(rw_iter_of(cursor)->stack), &planned);
    pthread_mutex_unlock(&rewrite->runtime->lock);
    if (status == RW_OK && !is_listed)
        status = rw_fail(error, RW_ERR_MEMORY, "out of memory for a rewrite");
    if (barrier) {
        barrier->holds += status == RW_OK;
        rw_barrier_update(rw_iter_of(cursor)->stack, barrier);
    }
    return status;
}

static rw_status prepare_stack(rw_rewrite *rewrite, const rw_stack *stack, rw_decider *decide,
                               void *context, rw_error *error)
{
    rw_status status = RW_OK;
    rw_cursor cursor;
    rw_cursor_start(&cursor, stack);
    while (status == RW_OK && rw_cursor_next(&cursor, error)) {
        rw_decision decision = {0};
        if (cursor.frame.kind == RW_FRAME_COMPILED && cursor.frame.level == 0)
            status = decide(context, &cursor, &decision, error);
        if (status == RW_OK && (decision.pc || decision.reasons))
            status = prepare_frame(rewrite, &cursor, decision, error);
    }
    return status != RW_OK ? status : cursor.status;
}

rw_status rw_rewrite_prepare(rw_runtime *runtime, rw_decider *decide, void *context,
                             rw_rewrite **rewrite, rw_error *error)
{
    rw_rewrite *made = rw_zeroed(&runtime->allocator, sizeof *made);
    if (!made)
        return rw_fail(error, RW_ERR_MEMORY, "out of memory for a rewrite");
    made->runtime = runtime;
    rw_runtime_lock(runtime);
    LIST_INSERT_HEAD(&runtime->rewrites, made, link);
    pthread_mutex_unlock(&runtime->lock);
    rw_status status = RW_OK;
    for (const rw_stack *stack = NULL; status == RW_OK && (stack = rw_stack_next(runtime, stack));)
        status = prepare_stack(made, stack, decide, context, error);
    if (status == RW_OK)
        *rewrite = made;
    else
        rw_rewrite_cancel(made);
    return status;
}

static void finish_change(const rw_stack *stack, const change *planned, bool commits)
{
    uintptr_t pc = (uintptr_t)planned->decision.pc;
    rw_barrier *barrier = rw_barrier_find(stack, planned->at.sp);
    if (!pc && planned->decision.reasons && barrier) {
        barrier->holds--;
        barrier->reasons |= commits ? planned->decision.reasons : 0;
        rw_barrier_update(stack, barrier);
    } else if (pc && commits && barrier) {
        /* Its callee is watched, or the watermark is here. */
        __atomic_store_n(&barrier->pc, pc, __ATOMIC_RELAXED);
    } else if (pc && commits) {
        rw_return_set(planned->at, pc);
    }
}

static void finish(rw_rewrite *rewrite, bool commits)
{
    const rw_allocator *allocator = &rewrite->runtime->allocator;
    rw_runtime_lock(rewrite->runtime);
    LIST_REMOVE(rewrite, link);
    pthread_mutex_unlock(&rewrite->runtime->lock);
    for (stack_changes *list = rewrite->stacks, *next; list; list = next) {
        next = list->next;
        if (list->stack)
            LIST_REMOVE(list, link);
        for (const change *at = first_of(list); at < end_of(list); at++)
            finish_change(list->stack, at, commits);
        rw_vector_free(&list->changes, allocator, sizeof(change));
        rw_release(allocator, list, sizeof *list);
    }
    rw_release(allocator, rewrite, sizeof *rewrite);
}

void rw_rewrite_commit(rw_rewrite *rewrite)
{
    finish(rewrite, true);
}

void rw_rewrite_cancel(rw_rewrite *rewrite)
{
    if (rewrite)
        finish(rewrite, false);
}

/* Unlike rw_barrier_update, it never writes the return slot, which may be gone. */
static void release_hold(const rw_stack *stack, const change *planned)
{
    bool is_mark = !planned->decision.pc && planned->decision.reasons;
    rw_barrier *barrier = is_mark ? rw_barrier_find(stack, planned->at.sp) : NULL;
    if (barrier && --barrier->holds == 0 && !barrier->reasons && !barrier->is_watched)
        rw_barrier_discard(stack, barrier);
}

void rw_rewrites_forget_frames(rw_stack *stack, uintptr_t sp)
{
    for (stack_changes *list = LIST_FIRST(&rw_state_of(stack)->changes), *next; list; list = next) {
        next = LIST_NEXT(list, link);
        for (; first_of(list) < end_of(list) && first_of(list)->at.sp <= sp; list->gone++)
            release_hold(stack, first_of(list));
        if (first_of(list) == end_of(list)) {
            LIST_REMOVE(list, link);
            list->stack = NULL;
        }
    }
}

void rw_rewrites_move(rw_stack *stack, uintptr_t distance)
{
    for (const stack_changes *list = LIST_FIRST(&rw_state_of(stack)->changes); list;
         list = LIST_NEXT(list, link)) {
        for (change *at = first_of(list); at < end_of(list); at++) {
            at->at.sp += distance;
            at->at.slot = (rw_word *)((uintptr_t)at->at.slot + distance);
        }
    }
}

void rw_rewrites_forget_code(rw_runtime *runtime, const rw_code *code)
{
    for (const rw_rewrite *rewrite = LIST_FIRST(&runtime->rewrites); rewrite;
         rewrite = LIST_NEXT(rewrite, link))
        for (const stack_changes *list = rewrite->stacks; list; list = list->next)
            for (change *at = list->changes.items; at < end_of(list); at++)
                if (at->code == code)
                    *at = (change){.at = at->at};
}

void rw_rewrites_list_code(const rw_stack *stack, void (*each)(void *context, const rw_code *code),
                           void *context)
{
    for (const stack_changes *list = LIST_FIRST(&rw_state_of(stack)->changes); list;
         list = LIST_NEXT(list, link))
        for (const change *at = first_of(list); at < end_of(list); at++)
            if (at->code)
                each(context, at->code);
}
