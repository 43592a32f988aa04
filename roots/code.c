/* A runtime's registered code: the index under the runtime's lock, and the references it holds. */
#include "roots/profile/escape.h"
#include "roots/stack/state.h"
#include "stackmaps/map/map.h"

#include <inttypes.h>
#include <rootwalk/cursor.h>
#include <rootwalk/profile.h>
#include <rootwalk/scan.h>

void rw_perf_map_set(rw_runtime *runtime, FILE *file)
{
    rw_runtime_lock(runtime);
    runtime->perf_map = file;
    pthread_mutex_unlock(&runtime->lock);
}

/* The runtime's lock is held, so the thread must not be cancelled in a write. */
static void put_perf_lines(FILE *file, uintptr_t start, const rw_body *body)
{
    int could_cancel;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &could_cancel);
    for (uint32_t i = 0; i == 0 || i < body->range_count; i++) {
        rw_code_range range = body->range_count ? body->ranges[i] : (rw_code_range){0, body->size};
        (void)fprintf(file, "%" PRIxPTR " %" PRIx32 " ", start + range.offset, range.size);
        rw_put_perf_name(file, body->name);
        (void)putc('\n', file);
    }
    (void)fflush(file);
    pthread_setcancelstate(could_cancel, &could_cancel);
}

rw_status rw_code_register(rw_runtime *runtime, const void *start, const rw_map *map,
                           rw_code **code, rw_error *error)
{
    rw_runtime_lock(runtime);
    rw_status status = rw_index_add(&runtime->index, (uintptr_t)start, map, code, error);
    if (status == RW_OK && runtime->perf_map)
        put_perf_lines(runtime->perf_map, (uintptr_t)start, rw_map_body(map));
    pthread_mutex_unlock(&runtime->lock);
    return status;
}

void rw_code_unregister(rw_runtime *runtime, rw_code *code)
{
    if (!code)
        return;
    rw_globals_remove(runtime, code->held);
    rw_runtime_lock(runtime);
    rw_rewrites_forget_code(runtime, code);
    rw_unloaded_add(&runtime->unloaded, code);
    rw_index_remove(&runtime->index, code);
    pthread_mutex_unlock(&runtime->lock);
}

rw_status rw_code_set_roots(rw_runtime *runtime, rw_code *code, void *slots, size_t count,
                            rw_type type, rw_error *error)
{
    if (code->held)
        return rw_fail_in(error, RW_ERR_USAGE, rw_code_name(code), RW_WHOLE_BODY,
                          "it already has a table of references");
    rw_globals set = {.slots = slots, .count = count, .type = type};
    return rw_globals_insert(runtime, &runtime->held_by_code, set, &code->held, error);
}

rw_code *rw_code_find(rw_runtime *runtime, const void *address)
{
    atomic_size_t *reading = rw_epoch_enter(&runtime->index.pool);
    rw_code *code = rw_index_code(&runtime->index, (uintptr_t)address);
    rw_epoch_leave(reading);
    return code;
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
        rw_rewrites_list_code(stack, each, context);
    }
    return RW_OK;
}

rw_code_memory rw_code_memory_of(rw_runtime *runtime)
{
    rw_runtime_lock(runtime);
    rw_code_memory used = {.total = sizeof runtime->index + runtime->index.pool.bytes,
                           .cold = runtime->index.cold_bytes};
    pthread_mutex_unlock(&runtime->lock);
    return used;
}
