/* The batcher, which is the root sink of a scan. It keeps the roots that the visitor
 * takes for young, and hands them to the visitor in batches of one type. */
#pragma once

#include "roots/scan/scan_log.h"
#include "roots/scan/young.h"
#include "roots/stack/root_sink.h"

/* How many slots make a list full: for RW_REF, for the other ordinary types, and for the rest. */
enum { RW_PLAIN_BATCH = 256, RW_ORDINARY_BATCH = 64, RW_RARE_BATCH = 16 };
/* How many slot bitmaps are expanded together. */
enum { RW_BITMAP_BATCH = 32 };

typedef struct rw_batcher {
    rw_root_sink sink;
    const rw_visitor *visitor;
    const rw_format *format;
    /* The range of references to report, which excludes null. It is not used if the visitor has
     * `is_young`. */
    uintptr_t low, size;
    /* Every RW_REF or RW_TAGGED word that refers to that range passes the prefilter. */
    bool has_prefilter;
    rw_prefilter prefilter;
    uintptr_t stack_low, stack_size; /* references to objects in these frames are left out */
    uint64_t seen, pinning;          /* how many roots so far, and how many that pin */
    rw_type unhandled; /* a type that was met but that the visitor did not expect, or RW_REF */
    /* If the owner sets `log`, the young slots are added to it. `has_matched` is
     * set when a slot may be young and was not logged. Ambiguous slots are never logged,
     * since they may be copies. */
    rw_scan_log *log;
    rw_log_pool *pool;
    bool has_matched;
    rw_slot_bitmap pending[RW_BITMAP_BATCH + RW_MOST_FRAMES];
    rw_slot slots[RW_PLAIN_BATCH + 2 * RW_ORDINARY_BATCH + 4 * RW_RARE_BATCH +
                  (RW_STACK_POINTER + 1) * RW_BITMAP_SLOTS];
} rw_batcher;

rw_status rw_visitor_check(const rw_visitor *visitor, rw_error *error);

/* The visitor must be valid, except that with a NULL `visit` the batcher only sets `has_matched`
 * and logs. The sink ignores derived pointers until the owner sets `sink.derived`. */
void rw_batcher_start(rw_batcher *batcher, const rw_visitor *visitor, rw_runtime *runtime);

/* Whether the slot refers to the visitor's range. An ambiguous word may have a tag. */
static inline bool rw_batcher_in_range(const rw_batcher *batcher, rw_type type, rw_slot slot)
{
    return rw_slot_load(batcher->format, type, slot) - batcher->low < batcher->size ||
           (type == RW_AMBIGUOUS &&
            rw_slot_load(batcher->format, RW_TAGGED, slot) - batcher->low < batcher->size);
}

/* Whether the slot refers to an object in the stack's own frames. */
static inline bool rw_batcher_in_frames(const rw_batcher *batcher, rw_type type, rw_slot slot)
{
    return rw_slot_load(batcher->format, type, slot) - batcher->stack_low < batcher->stack_size;
}

/* For a visitor that has `is_young`, which must not be asked about an object in a frame. */
static inline bool rw_batcher_tests_young(const rw_batcher *batcher, rw_type type, rw_slot slot)
{
    const rw_young young = rw_young_of(batcher->visitor);
    return !rw_batcher_in_frames(batcher, type, slot) &&
           rw_holds_young(&young, batcher->format, type, slot);
}

/* Whether the visitor takes the slot's reference for young. */
static inline bool rw_batcher_wants(const rw_batcher *batcher, rw_type type, rw_slot slot)
{
    if (__builtin_expect(!batcher->visitor->is_young, 1))
        return rw_batcher_in_range(batcher, type, slot);
    return rw_batcher_tests_young(batcher, type, slot);
}

/* Drains every list. */
void rw_batcher_flush(rw_batcher *batcher);

/* Flushes, and adds to the visitor's counts of roots. Returns `status`, unless that is RW_OK and a
 * type was unhandled. */
rw_status rw_batcher_finish(rw_batcher *batcher, rw_status status, rw_error *error);
