#include "roots/batch.h"

const rw_nibble rw_nibbles[16] __attribute__((aligned(64))) = {
    {{0}},      {{0}},         {{8}},         {{0, 8}},         {{16}},    {{0, 16}},
    {{8, 16}},  {{0, 8, 16}},  {{24}},        {{0, 24}},        {{8, 24}}, {{0, 8, 24}},
    {{16, 24}}, {{0, 16, 24}}, {{8, 16, 24}}, {{0, 8, 16, 24}},
};

void rw_batcher_start(rw_batcher *batcher, rw_visitor *visitor, const rw_format *format)
{
    batcher->visitor = visitor;
    batcher->format = format;
    batcher->flushed = batcher->in_registers = 0;
    for (size_t type = 0; type < RW_ROOT_TYPES; type++)
        batcher->counts[type] = 0;
}

/* Keeps the slots whose reference lies in the visitor's range, without a branch on the data. */
static inline size_t filter(const rw_batcher *batcher, rw_type type, rw_slot *slots, size_t count)
{
    const rw_visitor *visitor = batcher->visitor;
    uintptr_t low = visitor->high && visitor->low ? visitor->low : 1;
    uintptr_t size = !visitor->high || visitor->high > low ? visitor->high - low : 0;
    size_t kept = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        rw_slot slot = slots[i];
        uintptr_t address = rw_slot_load(batcher->format, type, slot);
        slots[kept] = slot;
        kept += address - low < size;
    }
    return kept;
}

void rw_batcher_flush(rw_batcher *batcher, rw_type type)
{
    rw_slot *slots = batcher->slots[type];
    size_t count = batcher->counts[type];
    batcher->flushed += count;
    batcher->counts[type] = 0;
    if (type != RW_REF)
        count = filter(batcher, type, slots, count);
    else if (batcher->visitor->high)
        count = filter(batcher, RW_REF, slots, count);
    if (count)
        batcher->visitor->visit(batcher->visitor->context, &(rw_batch){type, count, slots});
}

void rw_batcher_finish(rw_batcher *batcher)
{
    for (rw_type type = RW_REF; type < (rw_type)RW_ROOT_TYPES; type++)
        rw_batcher_flush(batcher, type);
    batcher->visitor->stats.roots_slot += batcher->flushed - batcher->in_registers;
    batcher->visitor->stats.roots_register += batcher->in_registers;
}
