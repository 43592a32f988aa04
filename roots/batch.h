/* Gathers slot addresses by type, filters them, and hands them to a visitor. */
#ifndef ROOTS_BATCH_H
#define ROOTS_BATCH_H

#include "stackmaps/site.h"

#include <rootwalk/scan.h>

/* A batch is flushed once it is full. The slack after the plain references lets a frame's registers
 * and a whole window be written before anyone looks. */
enum { RW_BATCH_SIZE = 256, RW_BATCH_SLACK = 32 + RW_WINDOW_SLOTS, RW_RARE_BATCH_SIZE = 64 };

typedef struct rw_batcher {
    rw_visitor *visitor;
    const rw_format *format;
    uint64_t flushed, in_registers;  /* roots so far, and how many of them were registers */
    rw_type unhandled;               /* RW_REF, or a type that the visitor should have asked for */
    uintptr_t stack_low, stack_size; /* references in this range are left out */
    size_t counts[RW_ROOT_TYPES];
    rw_slot plain[RW_BATCH_SIZE + RW_BATCH_SLACK];
    rw_slot rare[RW_ROOT_TYPES - 1][RW_RARE_BATCH_SIZE];
} rw_batcher;

void rw_batcher_start(rw_batcher *batcher, rw_visitor *visitor, const rw_format *format);
void rw_batcher_flush(rw_batcher *batcher, rw_type type);
/* Flushes every type, and adds to the visitor's counts of roots. Returns `status`, unless that is
 * RW_OK and a type was unhandled. */
rw_status rw_batcher_finish(rw_batcher *batcher, rw_status status, rw_error *error);

static inline rw_slot *rw_batcher_slots(rw_batcher *batcher, rw_type type)
{
    return type == RW_REF ? batcher->plain : batcher->rare[type - 1];
}

static inline void rw_batcher_add(rw_batcher *batcher, rw_type type, rw_slot slot)
{
    rw_batcher_slots(batcher, type)[batcher->counts[type]++] = slot;
    if (batcher->counts[type] >= (type == RW_REF ? RW_BATCH_SIZE : RW_RARE_BATCH_SIZE))
        rw_batcher_flush(batcher, type);
}

void rw_batcher_add_array(rw_batcher *batcher, void *slots, size_t count, rw_type type);
/* For words of C frames, which sanitizers would not let a collector read. */
void rw_batcher_add_copies(rw_batcher *batcher, const rw_word *words, size_t count);

typedef uint64_t rw_two_words __attribute__((vector_size(16), aligned(8), may_alias));

/* For each value of four bits: the byte offsets of the words that it marks, and how many. */
typedef struct rw_nibble {
    uint64_t offsets[4];
} rw_nibble;

extern const rw_nibble rw_nibbles[16];

/* Writes to `out` the slots that the low byte of `bitmap` marks, and returns their end.
 * A loop over the bits would be mispredicted in most frames, so it always writes four addresses
 * for four bits, and lets the next ones overwrite those that do not count. */
static inline rw_slot *rw_write_nibble(rw_slot *out, rw_two_words start, uint32_t nibble)
{
    const rw_two_words *offsets = (const rw_two_words *)rw_nibbles[nibble].offsets;
    ((rw_two_words *)out)[0] = start + offsets[0];
    ((rw_two_words *)out)[1] = start + offsets[1];
    return out + (UINT64_C(0x4332322132212110) >> 4 * nibble & 7);
}

static inline rw_slot *rw_write_window(rw_slot *out, uintptr_t address, uint32_t bitmap)
{
    rw_two_words start = {address, address};
    out = rw_write_nibble(out, start, bitmap & 15);
    out = rw_write_nibble(out, start + 32, bitmap >> 4 & 15);
    out = rw_write_nibble(out, start + 64, bitmap >> 8 & 15);
    return rw_write_nibble(out, start + 96, bitmap >> 12 & 15);
}

#endif
