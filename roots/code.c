/* Registers and unregisters code, and tells each module that keeps state for a body. */
#include "roots/deopt/rewrite.h"
#include "roots/profile/perf_map.h"
#include "roots/profile/unloaded_code.h"
#include "roots/scan/globals.h"
#include "roots/stack/pending.h"

#include <rootwalk/cursor.h>
#include <rootwalk/scan.h>

rw_status rw_code_register(rw_runtime *runtime, const void *start, const rw_map *map,
                           rw_code **code, rw_error *error)
{
    rw_runtime_lock(runtime);
    rw_status status = rw_index_add(&runtime->index, (uintptr_t)start, map, code, error);
    if (status == RW_OK)
        rw_perf_map_add(runtime, (uintptr_t)start, rw_map_body(map));
    rw_mutex_unlock(&runtime->lock);
    return status;
}

void rw_code_unregister(rw_runtime *runtime, rw_code *code)
{
    if (!code)
        return;
    rw_globals_remove(runtime, code->held);
    rw_runtime_lock(runtime);
    rw_rewrites_forget_code(runtime, code);
    rw_unloaded_add(runtime->profile, code);
    rw_index_remove(&runtime->index, code);
    rw_mutex_unlock(&runtime->lock);
}

rw_status rw_code_set_roots(rw_runtime *runtime, rw_code *code, void *slots, size_t count,
                            rw_type type, rw_error *error)
{
    if (code->held)
        return rw_fail_in(error, RW_ERR_USAGE, rw_code_name(code), RW_WHOLE_BODY,
                          "it already has a table of references");
    rw_globals set = {.slots = slots, .count = count, .type = type};
    return rw_globals_insert(runtime, true, set, &code->held, error);
}

rw_status rw_code_on_stacks(rw_runtime *runtime, void (*each)(void *context, const rw_code *code),
                            void *context, rw_error *error)
{
    for (const rw_stack *stack = NULL; (stack = rw_stack_next(runtime, stack));) {
        rw_cursor cursor;
        rw_cursor_start(&cursor, stack);
        while (rw_cursor_next(&cursor, error))
            if (cursor.frame.code)
                each(context, cursor.frame.code);
        if (cursor.status != RW_OK)
            return cursor.status;
        /* A prepared rewrite needs the bodies that it is to move frames to. */
        for (const rw_pending *list = rw_state_of(stack)->pending; list; list = list->link.next)
            for (uint32_t i = list->gone; i < list->changes.count; i++)
                if (rw_pending_at(list, i)->code)
                    each(context, rw_pending_at(list, i)->code);
    }
    return RW_OK;
}

rw_code_memory rw_code_memory_of(rw_runtime *runtime)
{
    rw_runtime_lock(runtime);
    rw_code_memory used = {.total = sizeof runtime->index + runtime->index.pool.bytes,
                           .cold = runtime->index.cold_bytes};
    rw_mutex_unlock(&runtime->lock);
    return used;
}
