#include "roots/cursor.h"
#include "roots/runtime.h"
#include "stackmaps/map.h"

#include <rootwalk/rewrite.h>
#include <rootwalk/scan.h>

typedef struct change {
    const rw_stack *stack;
    rw_return at;
    rw_decision decision;
} change;

struct rw_rewrite {
    rw_runtime *runtime;
    rw_vector changes;
};

/* Equal shapes are one, so equal sites mean the same step and the same roots. */
static rw_status check_move(rw_runtime *runtime, const rw_cursor *cursor, uintptr_t pc,
                            rw_error *error)
{
    const rw_frame *frame = &cursor->frame;
    int64_t offset = (int64_t)(frame->pc - frame->code->start);
    if (rw_frame_reasons(cursor) || rw_was_interrupted(cursor))
        return rw_fail_in(error, RW_ERR_USAGE, frame->name, offset,
                          "a frame that is marked, or that a signal stopped, cannot be moved");
    atomic_size_t *reading = rw_pool_enter(&runtime->index.pool);
    rw_site site = rw_index_site(&runtime->index, pc);
    rw_pool_leave(reading);
    if (site == rw_iter_of(cursor)->run.site)
        return RW_OK;
    return rw_fail_in(error, RW_ERR_MAP, frame->name, offset,
                      "the frame cannot go on at %p, which %s", (const void *)pc,
                      site ? "has another step or other roots; deoptimise it instead"
                           : "is no safepoint of registered code");
}

static rw_status prepare_frame(rw_rewrite *rewrite, const rw_cursor *cursor, rw_decision decision,
                               rw_error *error)
{
    rw_patch *patch = NULL;
    rw_status status = decision.pc
                           ? check_move(rewrite->runtime, cursor, (uintptr_t)decision.pc, error)
                           : rw_patch_reserve(cursor, &patch, error);
    change planned = {rw_iter_of(cursor)->stack, rw_return_into(cursor), decision};
    if (status == RW_OK && !rw_vector_append(&rewrite->changes, &rewrite->runtime->allocator,
                                             &planned, 1, sizeof planned))
        status = rw_fail(error, RW_ERR_MEMORY, "out of memory for a rewrite");
    if (patch) {
        patch->holds += status == RW_OK;
        rw_patch_update(rw_iter_of(cursor)->stack, patch);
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
    rw_status status = RW_OK;
    for (const rw_stack *stack = NULL; status == RW_OK && (stack = rw_stack_next(runtime, stack));)
        status = prepare_stack(made, stack, decide, context, error);
    if (status == RW_OK)
        *rewrite = made;
    else
        rw_rewrite_cancel(made);
    return status;
}

static void finish(rw_rewrite *rewrite, bool commits)
{
    const change *changes = rewrite->changes.items;
    for (uint32_t i = 0; i < rewrite->changes.count; i++) {
        uintptr_t pc = (uintptr_t)changes[i].decision.pc;
        rw_patch *patch = rw_patch_find(changes[i].stack, changes[i].at.sp);
        if (!pc) {
            patch->holds--;
            patch->reasons |= commits ? changes[i].decision.reasons : 0;
            rw_patch_update(changes[i].stack, patch);
        } else if (commits && patch) {
            /* Its callee is watched, or the watermark is here. */
            __atomic_store_n(&patch->pc, pc, __ATOMIC_RELAXED);
        } else if (commits) {
            rw_return_set(changes[i].at, pc);
        }
    }
    const rw_allocator *allocator = &rewrite->runtime->allocator;
    rw_vector_free(&rewrite->changes, allocator, sizeof(change));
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
