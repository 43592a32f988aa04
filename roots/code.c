/* Registers and unregisters code, and tells each module that keeps state for a body. */
#include "roots/deopt/rewrite.h"
#include "roots/profile/perf_map.h"
#include "roots/profile/unloaded_code.h"
#include "roots/scan/globals.h"
#include "roots/stack/pending.h"
#include "stackmaps/index/addition.h"
#include "stackmaps/pack/check.h"
#include "stackmaps/pack/pack.h"

#include <rootwalk/cursor.h>
#include <rootwalk/scan.h>

rw_status rw_code_register(rw_runtime *runtime, const void *start, const rw_map *map,
                           rw_code **code, rw_error *error)
{
    rw_runtime_lock(runtime);
    rw_code *added;
    rw_status status = rw_index_add(&runtime->index, (uintptr_t)start, map, &added, error);
    if (status == RW_OK)
        rw_perf_map_add(runtime, added);
    if (status == RW_OK && code)
        *code = added;
    rw_mutex_unlock(&runtime->lock);
    return status;
}

/* Needs the runtime's lock. */
static void remove_pack(rw_runtime *runtime, rw_pack *pack)
{
    rw_rewrites_forget_code(runtime, &pack->group.unit.code);
    rw_unloaded_add(runtime->profile, &pack->group.unit.code);
    rw_pack_remove(&runtime->index, pack);
}

void rw_code_unregister(rw_runtime *runtime, rw_code *code)
{
    if (!code)
        return;
    rw_globals_remove(runtime, code->held);
    rw_runtime_lock(runtime);
    rw_rewrites_forget_code(runtime, code);
    rw_unloaded_add(runtime->profile, code);
    rw_pack *emptied = NULL;
    if (rw_code_group_of(code))
        emptied = rw_pack_remove_member(&runtime->index, code);
    else
        rw_index_remove(&runtime->index, code);
    if (emptied)
        remove_pack(runtime, emptied);
    rw_mutex_unlock(&runtime->lock);
}

rw_status rw_pack_register(rw_runtime *runtime, uintptr_t bias, const rw_pack_bytes *bytes,
                           rw_pack **pack, rw_error *error)
{
    rw_pack_reader reader;
    rw_pack *added = NULL;
    rw_status status = rw_pack_open(&reader, &runtime->allocator, bytes, error);
    if (status == RW_OK && (status = rw_pack_check(&reader, error)) == RW_OK) {
        rw_runtime_lock(runtime);
        status = rw_pack_add(&runtime->index, &reader, bytes, bias, &added, error);
        if (status == RW_OK) {
            added->holds += pack != NULL;
            rw_perf_map_add_pack(runtime, added);
        }
        rw_mutex_unlock(&runtime->lock);
    }
    rw_pack_close(&reader);
    if (status != RW_OK && bytes->release)
        bytes->release(bytes);
    if (status == RW_OK && pack)
        *pack = added;
    return status;
}

/* The pack's body with this number, if anyone has asked for it and it is still registered. */
static rw_code *member_in_use(const rw_pack *pack, uint32_t number)
{
    rw_member_code *member = &pack->group.members[number];
    return rw_code_group_of(&member->code) && !member->is_removed ? &member->code : NULL;
}

void rw_pack_unregister(rw_runtime *runtime, rw_pack *pack)
{
    if (!pack)
        return;
    const uint32_t count = pack->parts.header->body_count;
    for (uint32_t i = 0; i < count; i++)
        if (member_in_use(pack, i))
            rw_globals_remove(runtime, member_in_use(pack, i)->held);
    rw_runtime_lock(runtime);
    remove_pack(runtime, pack);
    rw_mutex_unlock(&runtime->lock);
}

/* The table is tracked unless `cards` is NULL. */
static rw_status set_roots(rw_runtime *runtime, rw_code *code, void *slots, size_t count,
                           rw_type type, rw_root_card **cards, rw_error *error)
{
    if (code->held)
        return rw_fail_in(error, RW_ERR_USAGE, rw_code_name(code), RW_WHOLE_BODY,
                          "it already has a table of references");
    rw_globals set = {.slots = slots, .count = count, .type = type, .code = code};
    return rw_globals_insert(runtime, set, &code->held, cards, error);
}

rw_status rw_code_set_roots(rw_runtime *runtime, rw_code *code, void *slots, size_t count,
                            rw_type type, rw_error *error)
{
    return set_roots(runtime, code, slots, count, type, NULL, error);
}

rw_status rw_code_set_tracked_roots(rw_runtime *runtime, rw_code *code, void *slots, size_t count,
                                    rw_type type, rw_root_card **cards, rw_error *error)
{
    rw_root_card *unwanted;
    return set_roots(runtime, code, slots, count, type, cards ? cards : &unwanted, error);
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
    rw_code_memory used = {.total = offsetof(rw_index, scratch) + runtime->index.pool.bytes,
                           .cold = runtime->index.cold_bytes + runtime->index.descs.shape_bytes};
    rw_mutex_unlock(&runtime->lock);
    return used;
}
