/* Global handles. They are kept in blocks, each of which is a root set of one kind for as long as
 * it has a handle in use. An empty block is in no group, so no scan meets it. But it lasts as long
 * as the runtime, so that a second destruction of one of its handles can be detected. */
#include "roots/scan/handles.h"

#include "base/bits.h"
#include "roots/scan/cards.h"
#include "roots/scan/globals.h"
#include "roots/scan/state.h"

/* A slot's generation is its index plus a multiple of RW_CARD_SLOTS, which grows each time that a
 * handle there is destroyed. So a handle leads to its card and its block. */
struct rw_handle_block {
    rw_handle_block *older;
    RW_LINK(rw_handle_block) link; /* in `empty` or `home`, unless the block is full */
    rw_handle_block **home;        /* its list in `open` */
    rw_globals set;
    rw_set_card card; /* always marked, unless the block is tracked */
    rw_word objects[RW_CARD_SLOTS];
    uint64_t generations[RW_CARD_SLOTS];
};

static_assert(offsetof(rw_handle_block, objects) ==
                  offsetof(rw_handle_block, card) + sizeof(rw_root_card),
              "rw_handle_card expects the card there");

/* Makes an empty block a root set of this kind. Fails for lack of memory. */
static bool join(rw_runtime *runtime, rw_handle_block *block, rw_handle_kind kind, bool is_tracked)
{
    block->set = (rw_globals){.slots = block->objects,
                              .count = RW_CARD_SLOTS,
                              .unused = UINT64_MAX,
                              .type = kind == RW_HANDLE_PINNED ? RW_PINNED : RW_REF,
                              .cards = is_tracked ? &block->card : NULL,
                              .is_handles = true};
    rw_card_set(&block->card, RW_CARD_MARKED);
    return rw_set_join(runtime, &block->set,
                       kind == RW_HANDLE_WEAK ? RW_GROUP_WEAK : RW_GROUP_GLOBALS);
}

/* Returns a block of this kind that has an unused slot, or NULL for lack of memory. */
static rw_handle_block *open_block(rw_runtime *runtime, rw_handle_kind kind, bool is_tracked)
{
    rw_handle_pool *pool = &runtime->scan->handles;
    rw_handle_block **home = &pool->open[is_tracked][kind];
    if (*home)
        return *home;
    rw_handle_block *block = pool->empty;
    if (block) {
        if (!join(runtime, block, kind, is_tracked))
            return NULL;
        RW_LIST_REMOVE(block, link);
    } else {
        block = rw_zeroed(&runtime->allocator, sizeof *block);
        if (!block || !join(runtime, block, kind, is_tracked)) {
            rw_release(&runtime->allocator, block, sizeof *block);
            return NULL;
        }
        for (size_t i = 0; i < RW_CARD_SLOTS; i++)
            block->generations[i] = RW_CARD_SLOTS + i;
        block->older = pool->newest;
        pool->newest = block;
    }
    block->home = home;
    RW_LIST_ADD(*home, block, link);
    return block;
}

static rw_status create(rw_runtime *runtime, rw_handle_kind kind, bool is_tracked, uintptr_t object,
                        rw_handle *handle, rw_error *error)
{
    if ((uint32_t)kind > RW_HANDLE_WEAK)
        return rw_fail(error, RW_ERR_USAGE, "a handle is strong, pinned or weak");
    rw_runtime_lock(runtime);
    rw_handle_block *block = open_block(runtime, kind, is_tracked);
    if (block) {
        uint32_t index = rw_lowest_bit(block->set.unused);
        block->set.unused &= ~rw_bit(index);
        if (!block->set.unused)
            RW_LIST_REMOVE(block, link);
        *handle = (rw_handle){&block->objects[index], block->generations[index]};
        rw_handle_store(*handle, object);
    }
    rw_mutex_unlock(&runtime->lock);
    return block ? RW_OK : rw_fail(error, RW_ERR_MEMORY, "out of memory for a handle");
}

rw_status rw_handle_create(rw_runtime *runtime, rw_handle_kind kind, uintptr_t object,
                           rw_handle *handle, rw_error *error)
{
    return create(runtime, kind, false, object, handle, error);
}

rw_status rw_handle_create_tracked(rw_runtime *runtime, rw_handle_kind kind, uintptr_t object,
                                   rw_handle *handle, rw_error *error)
{
    return create(runtime, kind, true, object, handle, error);
}

static void free_slot(rw_handle_pool *pool, rw_handle_block *block, uint32_t index)
{
    block->objects[index] = 0;
    block->generations[index] += RW_CARD_SLOTS;
    if (!block->set.unused)
        RW_LIST_ADD(*block->home, block, link);
    block->set.unused |= rw_bit(index);
    if (block->set.unused == UINT64_MAX) {
        rw_set_leave(&block->set);
        RW_LIST_REMOVE(block, link);
        RW_LIST_ADD(pool->empty, block, link);
    }
}

rw_status rw_handle_destroy(rw_runtime *runtime, rw_handle handle, rw_error *error)
{
    if (!handle.slot)
        return RW_OK;
    const uint32_t index = (uint32_t)(handle.generation % RW_CARD_SLOTS);
    rw_handle_block *block =
        (rw_handle_block *)((uintptr_t)(handle.slot - index) - offsetof(rw_handle_block, objects));
    rw_runtime_lock(runtime);
    bool is_live = block->generations[index] == handle.generation;
    if (is_live)
        free_slot(&runtime->scan->handles, block, index);
    rw_mutex_unlock(&runtime->lock);
    return is_live ? RW_OK
                   : rw_fail(error, RW_ERR_USAGE, "the handle at %p was destroyed already",
                             (void *)handle.slot);
}

void rw_handles_free(rw_runtime *runtime)
{
    for (rw_handle_block *block = runtime->scan->handles.newest, *older; block; block = older) {
        older = block->older;
        rw_release(&runtime->allocator, block, sizeof *block);
    }
}
