/* Keeps unregistered bodies for the profiler, and names the frames at a sampled address. */
#include "roots/profile/unloaded_code.h"

void rw_unloaded_add(rw_profiler *profiler, rw_code *code)
{
    code->unloaded_in = ++profiler->generation;
    if (profiler->unloaded.next) {
        code->block.next = profiler->unloaded.next;
        profiler->unloaded.next = &code->block;
    }
}

uint64_t rw_sample_keep(rw_runtime *runtime)
{
    rw_profiler *profiler = runtime->profile;
    rw_runtime_lock(runtime);
    if (!profiler->unloaded.next)
        profiler->unloaded.next = &profiler->unloaded;
    uint64_t generation = profiler->generation;
    rw_mutex_unlock(&runtime->lock);
    return generation;
}

/* The body after `block` in the ring, if it was unregistered after that generation; or NULL. */
static rw_code *next_since(const rw_profiler *profiler, const rw_block *block, uint64_t generation)
{
    rw_code *code = block->next == &profiler->unloaded ? NULL : (rw_code *)block->next;
    return code && code->unloaded_in > generation ? code : NULL;
}

void rw_sample_release(rw_runtime *runtime, uint64_t generation)
{
    rw_profiler *profiler = runtime->profile;
    rw_runtime_lock(runtime);
    rw_block *last = &profiler->unloaded;
    while (next_since(profiler, last, generation))
        last = last->next;
    for (rw_code *code; (code = next_since(profiler, last, 0));) {
        last->next = code->block.next;
        rw_epoch_retire(&runtime->index.pool, &code->block);
    }
    if (generation == RW_ALL_GENERATIONS)
        profiler->unloaded.next = NULL;
    rw_epoch_reclaim(&runtime->index.pool);
    rw_mutex_unlock(&runtime->lock);
}

size_t rw_name_address(const rw_code *code, uintptr_t address, uintptr_t sp,
                       rw_sample_frame *frames, size_t capacity)
{
    rw_code_entry safepoint = rw_code_safepoint(code, address + 1);
    /* Inlined frames are known only at a safepoint: in its call, or just back from it. */
    bool is_at_safepoint = code->start + safepoint.offset >= address;
    uint32_t count = is_at_safepoint ? safepoint.call_count + 1 : 1;
    for (uint32_t i = 0; i < count && i < capacity; i++) {
        uint32_t level = count - 1 - i;
        rw_inlined call = rw_code_level(code, &safepoint, level);
        frames[i] = (rw_sample_frame){.name = call.name,
                                      .address = address,
                                      .sp = sp,
                                      .kind = RW_FRAME_COMPILED,
                                      .level = level,
                                      .method = call.method,
                                      .position = call.position};
    }
    return count;
}

static bool contains(const rw_code *code, uintptr_t address)
{
    for (uint32_t i = 0; i < code->range_count; i++)
        if (address - code->start - code->ranges[i].offset < code->ranges[i].size)
            return true;
    return false;
}

size_t rw_sample_name(rw_runtime *runtime, uint64_t generation, uintptr_t address,
                      rw_sample_frame *frames, size_t capacity)
{
    const rw_profiler *profiler = runtime->profile;
    rw_runtime_lock(runtime);
    const rw_code *found = rw_index_code(&runtime->index, address);
    for (const rw_code *code = next_since(profiler, &profiler->unloaded, generation); code;
         code = next_since(profiler, &code->block, generation))
        if (contains(code, address))
            found = code;
    size_t count = found ? rw_name_address(found, address, 0, frames, capacity) : 0;
    rw_mutex_unlock(&runtime->lock);
    return count;
}
