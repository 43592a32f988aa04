/* This file marks and moves the tracer's objects. */
#include "tests/support/tracer.h"

traced_object traced_objects[OBJECTS + 1];

static uintptr_t home_of(uint32_t object, bool is_new)
{
    return is_new ? new_address(object) : old_address(object);
}

uintptr_t address_of(uint32_t object)
{
    return home_of(object, traced_objects[object].is_in_new_home);
}

/* The object that `address` points at or into, or 0. */
static uint32_t object_around(uintptr_t address)
{
    uintptr_t home = (address - old_address(1)) / OBJECT_SIZE;
    if (home >= (uintptr_t)2 * OBJECTS)
        return 0;
    uint32_t object = (uint32_t)(home < OBJECTS ? home + 1 : (uintptr_t)2 * OBJECTS - home);
    return address - address_of(object) < OBJECT_SIZE ? object : 0;
}

static uintptr_t target_of(const rw_batch *batch, size_t index)
{
    return rw_slot_load(rw_runtime_format(fixture.runtime), batch->type, batch->slots[index]);
}

static void mark(void *visitor, const rw_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        uintptr_t address = target_of(batch, i);
        uint32_t object = object_around(address);
        if (address && !object && batch->type != RW_AMBIGUOUS)
            ck_abort_msg("a root holds 0x%zx, where no object is", address);
        traced_object *reached = &traced_objects[object];
        reached->is_live = true;
        reached->is_pinned |= batch->type == RW_PINNED || batch->type == RW_AMBIGUOUS;
        if (reached->fiber && rw_stack_claim(reached->fiber))
            assert_ok(rw_scan_stack(reached->fiber, visitor, &error));
    }
}

static void update(void *context, const rw_batch *batch)
{
    (void)context;
    for (size_t i = 0; i < batch->count; i++) {
        uintptr_t address = target_of(batch, i);
        uint32_t object = object_around(address);
        const traced_object *found = &traced_objects[object];
        if (!object || found->is_pinned)
            continue;
        address += home_of(object, !found->is_in_new_home) - address_of(object);
        rw_slot_store(rw_runtime_format(fixture.runtime), batch->type, batch->slots[i],
                      found->is_live ? address : 0);
    }
}

rw_status trace(void)
{
    for (uint32_t object = 0; object <= OBJECTS; object++)
        traced_objects[object].is_live = traced_objects[object].is_pinned = false;
    rw_scan_stats met = {0};
    rw_visitor marker = {.visit = mark, .context = &marker, .types = RW_ALL_ROOTS, .stats = &met};
    rw_visitor updater = {.visit = update, .types = marker.types};
    rw_status status = rw_scan(fixture.runtime, &marker, &error);
    fixture.stats = met;
    if (status == RW_OK)
        status = rw_scan(fixture.runtime, &updater, &error);
    if (status == RW_OK) {
        status = rw_scan_weak(fixture.runtime, &updater, &error);
        for (uint32_t object = 1; object <= OBJECTS; object++)
            traced_objects[object].is_in_new_home ^= !traced_objects[object].is_pinned;
    }
    rw_settle(fixture.runtime);
    return status;
}

void trace_or_fail(void)
{
    assert_quietly(trace() == RW_OK);
}
