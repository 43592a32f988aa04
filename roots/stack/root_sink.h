/* A root sink receives the roots that a walk lists. Their addresses gather in one list for each
 * type, so that listing makes no call for each root. The sink's owner is called when a list is
 * full. */
#pragma once

#include "stackmaps/index/descriptor.h"

typedef struct rw_root_sink rw_root_sink;

/* An owner embeds the sink at the start of its own state, and casts back in the callbacks. */
struct rw_root_sink {
    /* Indexed by rw_type. Types may share one buffer if its `full` is one slot from its start,
     * since each addition is then drained at once. */
    rw_slot_list lists[RW_STACK_POINTER + 1];
    bool uses_simd;
    uint64_t in_registers; /* how many of the roots so far were registers */
    /* Must empty that type's list. */
    void (*drain)(rw_root_sink *sink, rw_type type);
    /* Takes an array in which every slot is a root. */
    void (*array)(rw_root_sink *sink, void *slots, size_t count, rw_type type);
    /* Takes the words of conservative frames, with the type RW_AMBIGUOUS. */
    void (*conservative)(rw_root_sink *sink, void *slots, size_t count, rw_type type);
    /* Takes a derived pointer, before its base is listed. May be NULL. */
    void (*derived)(rw_root_sink *sink, rw_word *derived, rw_slot base, rw_type base_type);
    /* Slot bitmaps of one type wait in `pending` until there are `pending_limit` of them. They are
     * then expanded into slot addresses together. */
    size_t pending_limit, pending_count;
    rw_type pending_type;
    uint64_t pending_bits; /* the union of the pending bitmaps */
    rw_slot_bitmap *pending;
};

/* `pending` needs room for `pending_limit` - 1 bitmaps, and one more for each frame of the longest
 * batch. The owner must also set the lists and the callbacks. */
static inline void rw_sink_start(rw_root_sink *sink, bool uses_simd, rw_slot_bitmap *pending,
                                 size_t pending_limit)
{
    sink->pending = pending;
    sink->uses_simd = uses_simd;
    sink->in_registers = 0;
    sink->pending_limit = pending_limit;
    sink->pending_count = sink->pending_bits = 0;
    sink->pending_type = RW_REF;
}

/* Appends the slots of the pending bitmaps to the list of their type. */
void rw_sink_expand(rw_root_sink *sink);

static inline void rw_sink_drain_if_full(rw_root_sink *sink, rw_type type)
{
    if (__builtin_expect(sink->lists[type].next >= sink->lists[type].full, 0))
        sink->drain(sink, type);
}

/* Adds the slot if the condition holds, without branching on the condition. */
static inline void rw_sink_add_if(rw_root_sink *sink, rw_type type, rw_slot slot, bool condition)
{
    *sink->lists[type].next = slot;
    sink->lists[type].next += condition;
    rw_sink_drain_if_full(sink, type);
}

static inline void rw_sink_add(rw_root_sink *sink, rw_type type, rw_slot slot)
{
    rw_sink_add_if(sink, type, slot, true);
}

/* Returns where to write the next slot bitmaps of this type. There is room for one for each frame
 * of a batch. */
static inline rw_slot_bitmap *rw_sink_open_bitmaps(rw_root_sink *sink, rw_type type)
{
    if (__builtin_expect(type != sink->pending_type, 0)) {
        rw_sink_expand(sink);
        sink->pending_type = type;
    }
    return sink->pending + sink->pending_count;
}

/* Accepts the slot bitmaps that were written, up to `end`. `bits` is their union. */
static inline void rw_sink_close_bitmaps(rw_root_sink *sink, const rw_slot_bitmap *end,
                                         uint64_t bits)
{
    sink->pending_count = (size_t)(end - sink->pending);
    sink->pending_bits |= bits;
    if (sink->pending_count >= sink->pending_limit)
        rw_sink_expand(sink);
}

static inline void rw_sink_add_bitmap(rw_root_sink *sink, rw_type type, rw_slot_bitmap bitmap)
{
    rw_slot_bitmap *next = rw_sink_open_bitmaps(sink, type);
    *next = bitmap;
    rw_sink_close_bitmaps(sink, next + 1, bitmap.bitmap);
}

/* Adds slot i of the row that begins at `address`, for each bit i that is set in the bitmap. */
static inline void rw_sink_add_row(rw_root_sink *sink, rw_type type, uintptr_t address,
                                   uint64_t bitmap)
{
    do {
        rw_sink_add_bitmap(sink, type, (rw_slot_bitmap){address, (uint16_t)bitmap});
        address += RW_BITMAP_SLOTS * rw_type_size(type);
    } while (bitmap >>= RW_BITMAP_SLOTS);
}
