#include "roots/stack/state.h"

#include "arch/arch.h"
#include "arch/simd.h"
#include "roots/scan/handles.h"

static rw_status check_format(const rw_format *format, rw_error *error)
{
    enum { MAX_NARROW_SHIFT = 16 };
    if (format->tag_min > format->tag_max ||
        ((format->tag_min | format->tag_max) & ~format->tag_mask))
        return rw_fail(error, RW_ERR_USAGE,
                       "the format's tag_min and tag_max must ascend, and lie within tag_mask");
    if (format->address_mask == 0)
        return rw_fail(error, RW_ERR_USAGE, "the format has a tag_mask but no address_mask");
    if (format->address_mask & (format->tag_min | format->tag_max))
        return rw_fail(error, RW_ERR_USAGE,
                       "the format's address_mask includes bits of the references' tags");
    if (format->narrow_shift > MAX_NARROW_SHIFT)
        return rw_fail(error, RW_ERR_USAGE, "the format's narrow_shift must be at most %d",
                       MAX_NARROW_SHIFT);
    return RW_OK;
}

rw_status rw_runtime_create(const rw_runtime_options *options, rw_runtime **runtime,
                            rw_error *error)
{
    rw_status status = options ? rw_check_reserved("rw_runtime_options", options->reserved,
                                                   sizeof options->reserved, error)
                               : RW_OK;
    if (status != RW_OK)
        return status;
    rw_format format = options ? options->format : (rw_format){0};
    if (format.tag_mask == 0 && format.address_mask == 0)
        format.address_mask = UINT64_MAX;
    status = check_format(&format, error);
    if (status != RW_OK)
        return status;
    rw_allocator allocator = rw_allocator_or_default(options ? options->allocator : NULL);
    rw_runtime *made = rw_zeroed(&allocator, sizeof *made);
    if (!made)
        return rw_fail(error, RW_ERR_MEMORY, "out of memory for a runtime");
    made->allocator = made->index.pool.allocator = allocator;
    made->format = format;
    made->deoptimize = options ? options->deoptimize : NULL;
    made->context = options ? options->context : NULL;
    made->frame_popped = options ? options->frame_popped : NULL;
    made->uses_simd = rw_has_simd();
    made->vector_size = rw_arch_vector_size();
    made->collection = 1;
    made->rounds.now = 1;
    made->process = made->world.process = rw_os_process();
    rw_log_pool_start(&made->logs);
    made->lock = made->world.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    made->world.arrived = made->world.drained = made->world.resumed =
        (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    *runtime = made;
    return RW_OK;
}

static void free_globals(const rw_allocator *allocator, const struct rw_globals_list *list)
{
    for (rw_globals *set = LIST_FIRST(list), *next; set; set = next) {
        next = LIST_NEXT(set, link);
        rw_release(allocator, set, sizeof *set);
    }
}

void rw_runtime_destroy(rw_runtime *runtime)
{
    if (!runtime)
        return;
    rw_allocator allocator = runtime->allocator;
    runtime->logs.was_short = false;
    rw_world_resume(runtime);
    while (runtime->world.members)
        rw_thread_remove(runtime->world.members);
    while (!LIST_EMPTY(&runtime->rewrites))
        rw_rewrite_cancel(LIST_FIRST(&runtime->rewrites));
    while (!LIST_EMPTY(&runtime->stacks))
        rw_stack_destroy(&LIST_FIRST(&runtime->stacks)->stack);
    free_globals(&allocator, &runtime->globals);
    free_globals(&allocator, &runtime->held_by_code);
    rw_handles_free(runtime);
    rw_sample_release(runtime, RW_ALL_GENERATIONS);
    rw_index_clear(&runtime->index);
    rw_log_pool_free(&runtime->logs, &allocator);
    rw_release(&allocator, runtime, sizeof *runtime);
}

const rw_format *rw_runtime_format(const rw_runtime *runtime)
{
    return &runtime->format;
}

const rw_allocator *rw_runtime_allocator(const rw_runtime *runtime)
{
    return &runtime->allocator;
}

rw_status rw_globals_insert(rw_runtime *runtime, struct rw_globals_list *list, rw_globals set,
                            rw_globals **inserted, rw_error *error)
{
    if ((uint32_t)set.type >= RW_ROOT_TYPE_COUNT)
        return rw_fail(error, RW_ERR_USAGE, "roots must be RW_REF or another type of reference");
    if (set.count && (!set.slots || (uintptr_t)set.slots % (set.type == RW_NARROW ? 4 : 8)))
        return rw_fail(error, RW_ERR_USAGE, "the array of roots is NULL or not aligned");
    rw_globals *made = rw_zeroed(&runtime->allocator, sizeof *made);
    if (!made)
        return rw_fail(error, RW_ERR_MEMORY, "out of memory for a set of roots");
    *made = set;
    rw_runtime_lock(runtime);
    LIST_INSERT_HEAD(list, made, link);
    pthread_mutex_unlock(&runtime->lock);
    if (inserted)
        *inserted = made;
    return RW_OK;
}

rw_status rw_globals_add(rw_runtime *runtime, void *slots, size_t count, rw_type type,
                         rw_globals **globals, rw_error *error)
{
    rw_globals set = {.slots = slots, .count = count, .type = type};
    return rw_globals_insert(runtime, &runtime->globals, set, globals, error);
}

void rw_globals_remove(rw_runtime *runtime, rw_globals *globals)
{
    if (!globals)
        return;
    rw_runtime_lock(runtime);
    LIST_REMOVE(globals, link);
    pthread_mutex_unlock(&runtime->lock);
    rw_release(&runtime->allocator, globals, sizeof *globals);
}
