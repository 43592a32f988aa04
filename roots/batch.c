#include "roots/batch.h"

#include "arch/wide.h"
#include "roots/runtime.h"

rw_status rw_visitor_check(const rw_visitor *visitor, rw_error *error)
{
    if (!visitor->visit)
        return rw_fail(error, RW_ERR_USAGE, "the visitor's `visit` is NULL");
    if (visitor->types & ~RW_ALL_ROOTS)
        return rw_fail(error, RW_ERR_USAGE,
                       "the visitor's `types`, %#x, is no set of root types; use RW_ALL_ROOTS, "
                       "RW_PINNING_ROOTS or RW_TYPE_BIT(type)",
                       visitor->types);
    if (visitor->high && visitor->high < visitor->low)
        return rw_fail(
            error, RW_ERR_USAGE,
            "the visitor's range ends before it begins; `high` is an address, not a size");
    return rw_check_reserved("rw_visitor", visitor->reserved, sizeof visitor->reserved, error);
}

void rw_batcher_start(rw_batcher *batcher, const rw_visitor *visitor, const rw_runtime *runtime)
{
    batcher->visitor = visitor;
    batcher->stats = visitor->stats;
    if (!batcher->stats) {
        batcher->unwanted_stats = (rw_scan_stats){0};
        batcher->stats = &batcher->unwanted_stats;
    }
    batcher->format = &runtime->format;
    batcher->expand = runtime->is_wide ? rw_expand_widely : rw_expand_portably;
    batcher->low = visitor->high && visitor->low ? visitor->low : 1;
    batcher->size = visitor->high - batcher->low;
    /* A tag can add this much to a word's low half. */
    uint64_t span = batcher->size - 1, tag = (uint32_t)~runtime->format.address_mask;
    batcher->can_probe = runtime->is_wide && visitor->high && span < UINT32_MAX - tag;
    batcher->probe_span = (uint32_t)(span + tag);
    batcher->pending_count = 0;
    batcher->seen = batcher->in_registers = 0;
    batcher->stack_low = batcher->stack_size = 0;
    batcher->unhandled = RW_REF;
    batcher->has_matched = false;
    for (size_t type = 0; type < RW_ROOT_TYPE_COUNT; type++)
        batcher->counts[type] = 0;
}

/* Keeps the slots whose reference lies in the visitor's range, without a branch on the data. */
static inline size_t filter(const rw_batcher *batcher, rw_type type, rw_slot *slots, size_t count)
{
    uintptr_t low = batcher->low, size = batcher->size;
    size_t kept = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        rw_slot slot = slots[i];
        slots[kept] = slot;
        kept += rw_refers_to(batcher->format, type, slot, low, size);
    }
    return kept;
}

static size_t drop_frame_objects(const rw_batcher *batcher, rw_type type, rw_slot *slots,
                                 size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uintptr_t address = rw_slot_load(batcher->format, type, slots[i]);
        slots[kept] = slots[i];
        kept += address - batcher->stack_low >= batcher->stack_size;
    }
    return kept;
}

void rw_batcher_flush(rw_batcher *batcher, rw_type type)
{
    const rw_visitor *visitor = batcher->visitor;
    rw_slot *slots = rw_batcher_slots(batcher, type);
    size_t count = batcher->counts[type];
    batcher->counts[type] = 0;
    if (type == RW_PINNED || type == RW_AMBIGUOUS)
        batcher->stats->roots_pinned += count;
    if (visitor->types && !(visitor->types & RW_TYPE_BIT(type))) {
        batcher->has_matched = true;
        return;
    }
    if (type != RW_REF)
        count = filter(batcher, type, slots, count);
    else if (visitor->high)
        count = filter(batcher, RW_REF, slots, count);
    batcher->has_matched |= count != 0;
    if (batcher->stack_size)
        count = drop_frame_objects(batcher, type, slots, count);
    if (count && !visitor->types && type >= (rw_type)RW_ORDINARY_TYPE_COUNT)
        batcher->unhandled = type;
    else if (count)
        visitor->visit(visitor->context, &(rw_batch){type, count, slots, batcher->format});
}

void rw_batcher_add_root(void *context, const rw_frame_root *root)
{
    rw_batcher *batcher = context;
    if (root->type == RW_STACK_POINTER)
        return;
    batcher->in_registers += root->is_in_register;
    rw_batcher_add(batcher, root->type, root->slot);
}

void rw_batcher_expand(rw_batcher *batcher)
{
    rw_slot *end = batcher->expand(batcher->pending, batcher->pending_count,
                                   batcher->plain + batcher->counts[RW_REF]);
    batcher->pending_count = 0;
    batcher->counts[RW_REF] = (size_t)(end - batcher->plain);
    if (batcher->counts[RW_REF] >= RW_BATCH_SIZE)
        rw_batcher_flush(batcher, RW_REF);
}

void rw_batcher_add_array(rw_batcher *batcher, void *slots, size_t count, rw_type type)
{
    size_t stride = type == RW_NARROW ? sizeof(uint32_t) : sizeof(rw_word);
    for (size_t i = 0; i < count; i++)
        rw_batcher_add(batcher, type, (rw_slot){(rw_word *)((char *)slots + i * stride)});
}

__attribute__((no_sanitize("address", "thread"))) void
rw_batcher_add_copies(rw_batcher *batcher, const rw_word *words, size_t count)
{
    rw_word copies[RW_RARE_BATCH_SIZE];
    for (size_t done = 0, copied; done < count; done += copied) {
        for (copied = 0; copied < RW_RARE_BATCH_SIZE && done + copied < count; copied++)
            copies[copied] = ((const volatile rw_word *)words)[done + copied];
        rw_batcher_add_array(batcher, copies, copied, RW_AMBIGUOUS);
        rw_batcher_flush(batcher, RW_AMBIGUOUS);
    }
}

rw_status rw_batcher_finish(rw_batcher *batcher, rw_status status, rw_error *error)
{
    if (batcher->pending_count)
        rw_batcher_expand(batcher);
    for (rw_type type = RW_REF; type < (rw_type)RW_ROOT_TYPE_COUNT; type++)
        if (batcher->counts[type])
            rw_batcher_flush(batcher, type);
    batcher->stats->roots_slot += batcher->seen - batcher->in_registers;
    batcher->stats->roots_register += batcher->in_registers;
    if (status != RW_OK || batcher->unhandled == RW_REF)
        return status;
    return rw_fail(error, RW_ERR_USAGE,
                   "there is a root of type %s; a collector that handles those says so in its "
                   "visitor's `types`",
                   rw_root_type_name(batcher->unhandled));
}
