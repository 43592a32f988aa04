/* Global handles. Their entries are in blocks that last as long as the runtime, so that the entry
 * of a destroyed handle can still be read, and a second destruction detected. */
#include "roots/scan/handles.h"

#include "roots/scan/state.h"

enum { BLOCK_ENTRIES = 127 };

/* The generation is odd while the entry is in use. */
typedef struct rw_handle_entry {
    union {
        rw_word object;
        struct rw_handle_entry *next_free;
    };
    uint64_t generation;
    rw_handle_kind kind;
} rw_handle_entry;

typedef struct rw_handle_block {
    struct rw_handle_block *next;
    rw_handle_entry entries[BLOCK_ENTRIES];
} rw_handle_block;

static void add_block(rw_runtime *runtime)
{
    rw_handle_block *block = rw_zeroed(&runtime->allocator, sizeof *block);
    if (!block)
        return;
    block->next = runtime->scan->handle_blocks;
    runtime->scan->handle_blocks = block;
    for (size_t i = 1; i < BLOCK_ENTRIES; i++)
        block->entries[i - 1].next_free = &block->entries[i];
    runtime->scan->free_handles = block->entries;
}

rw_status rw_handle_create(rw_runtime *runtime, rw_handle_kind kind, uintptr_t object,
                           rw_handle *handle, rw_error *error)
{
    if ((uint32_t)kind > RW_HANDLE_WEAK)
        return rw_fail(error, RW_ERR_USAGE, "a handle is strong, pinned or weak");
    rw_runtime_lock(runtime);
    if (!runtime->scan->free_handles)
        add_block(runtime);
    rw_handle_entry *entry = runtime->scan->free_handles;
    if (entry) {
        runtime->scan->free_handles = entry->next_free;
        entry->object = object;
        entry->kind = kind;
        *handle = (rw_handle){&entry->object, ++entry->generation};
    }
    rw_mutex_unlock(&runtime->lock);
    return entry ? RW_OK : rw_fail(error, RW_ERR_MEMORY, "out of memory for a handle");
}

rw_status rw_handle_destroy(rw_runtime *runtime, rw_handle handle, rw_error *error)
{
    rw_handle_entry *entry = (rw_handle_entry *)handle.slot;
    if (!entry)
        return RW_OK;
    rw_runtime_lock(runtime);
    bool is_live = entry->generation == handle.generation;
    if (is_live) {
        entry->generation++;
        entry->next_free = runtime->scan->free_handles;
        runtime->scan->free_handles = entry;
    }
    rw_mutex_unlock(&runtime->lock);
    return is_live ? RW_OK
                   : rw_fail(error, RW_ERR_USAGE, "the handle at %p was destroyed already",
                             (void *)handle.slot);
}

void rw_handles_list(const rw_runtime *runtime, bool weak, rw_root_sink *sink)
{
    for (rw_handle_block *block = runtime->scan->handle_blocks; block; block = block->next)
        for (rw_handle_entry *at = block->entries; at < block->entries + BLOCK_ENTRIES; at++)
            if (at->generation % 2 && (at->kind == RW_HANDLE_WEAK) == weak)
                rw_sink_add(sink, at->kind == RW_HANDLE_PINNED ? RW_PINNED : RW_REF,
                            (rw_slot){&at->object});
}

void rw_handles_free(rw_runtime *runtime)
{
    for (rw_handle_block *block = runtime->scan->handle_blocks, *next; block; block = next) {
        next = block->next;
        rw_release(&runtime->allocator, block, sizeof *block);
    }
}
