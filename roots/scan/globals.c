/* Adds and removes arrays of roots. */
#include "roots/scan/globals.h"

#include "roots/scan/state.h"

rw_status rw_globals_insert(rw_runtime *runtime, bool is_held_by_code, rw_globals array,
                            rw_globals **inserted, rw_error *error)
{
    if ((uint32_t)array.type >= RW_ROOT_TYPE_COUNT)
        return rw_fail(error, RW_ERR_USAGE, "roots must be RW_REF or another type of reference");
    if (array.count && (!array.slots || (uintptr_t)array.slots % rw_type_size(array.type)))
        return rw_fail(error, RW_ERR_USAGE, "the array of roots is NULL or not aligned");
    rw_globals *made = rw_zeroed(&runtime->allocator, sizeof *made);
    if (!made)
        return rw_fail(error, RW_ERR_MEMORY, "out of memory for a set of roots");
    *made = array;
    rw_runtime_lock(runtime);
    rw_globals **list = is_held_by_code ? &runtime->scan->held_by_code : &runtime->scan->globals;
    RW_LIST_ADD(*list, made, link);
    rw_mutex_unlock(&runtime->lock);
    if (inserted)
        *inserted = made;
    return RW_OK;
}

rw_status rw_globals_add(rw_runtime *runtime, void *slots, size_t count, rw_type type,
                         rw_globals **globals, rw_error *error)
{
    rw_globals array = {.slots = slots, .count = count, .type = type};
    return rw_globals_insert(runtime, false, array, globals, error);
}

void rw_globals_remove(rw_runtime *runtime, rw_globals *globals)
{
    if (!globals)
        return;
    rw_runtime_lock(runtime);
    RW_LIST_REMOVE(globals, link);
    rw_mutex_unlock(&runtime->lock);
    rw_release(&runtime->allocator, globals, sizeof *globals);
}
