/* Where roots go when a frame's are listed. They gather in a list for each type, so that listing
 * needs no call for each root; whoever owns the sink is called when a list is full. */
#pragma once

#include "stackmaps/index/descriptor.h"

typedef struct rw_root_sink rw_root_sink;

/* Embed it at the start of its owner's state. */
struct rw_root_sink {
    /* By type. Several types may share a buffer whose `full` is one slot from its start. */
    rw_slot_list lists[RW_STACK_POINTER + 1];
    bool uses_simd;
    uint64_t in_registers; /* how many of the roots so far were registers */
    /* Must empty that type's list. */
    void (*drain)(rw_root_sink *sink, rw_type type);
    /* Takes a row of roots that has no gaps. */
    void (*array)(rw_root_sink *sink, void *slots, size_t count, rw_type type);
    /* Takes the words of conservative frames, which are RW_AMBIGUOUS. */
    void (*conservative)(rw_root_sink *sink, void *slots, size_t count, rw_type type);
    /* Takes a derived pointer, before its base is listed. May be NULL. */
    void (*derived)(rw_root_sink *sink, rw_word *derived, rw_slot base, rw_type base_type);
    /* Windows of one type wait here, to be expanded together once there are `window_batch`. */
    size_t pending_limit, pending_count;
    rw_type pending_type;
    uint64_t pending_bits; /* the union of their bitmaps */
    rw_slot_bitmap *pending;
};

/* `windows` needs room for `window_batch` - 1, and one more for each frame of the longest batch.
 * The owner must also set the lists and the functions. */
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

/* Moves the waiting windows' slots to their list. */
void rw_sink_expand(rw_root_sink *sink);

static inline void rw_sink_drain_if_full(rw_root_sink *sink, rw_type type)
{
    if (__builtin_expect(sink->lists[type].next >= sink->lists[type].full, 0))
        sink->drain(sink, type);
}

/* With no branch on the condition. */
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

/* Returns where windows of this type go next. There is room for one for each frame of a batch. */
static inline rw_slot_bitmap *rw_sink_open_bitmaps(rw_root_sink *sink, rw_type type)
{
    if (__builtin_expect(type != sink->pending_type, 0)) {
        rw_sink_expand(sink);
        sink->pending_type = type;
    }
    return sink->pending + sink->pending_count;
}

/* Takes those up to `end`. `bits` covers their bitmaps. */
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

/* The slots from `address` on that the bitmap marks. */
static inline void rw_sink_add_row(rw_root_sink *sink, rw_type type, uintptr_t address,
                                   uint64_t bitmap)
{
    do {
        rw_sink_add_bitmap(sink, type, (rw_slot_bitmap){address, (uint16_t)bitmap});
        address += RW_BITMAP_SLOTS * rw_type_size(type);
    } while (bitmap >>= RW_BITMAP_SLOTS);
}
