/* What a collector means by "young". Watermarks, clean stacks and clean cards each promise that
 * their roots hold nothing young, so each keeps the meaning that it was made for, and is trusted
 * only by a scan that has the same one. */
#pragma once

#include <rootwalk/scan.h>

/* A reference is young if it is in the range or passes the test. With neither, any reference may be
 * young, and only a visitor's `promotes_all` ever shows that a root is not. */
typedef struct rw_young {
    uintptr_t low, high;
    rw_young_test *test;
    void *context;
} rw_young;

static inline rw_young rw_young_of(const rw_visitor *visitor)
{
    return (rw_young){visitor->high ? visitor->low : 0, visitor->high, visitor->is_young,
                      visitor->is_young ? visitor->young_context : NULL};
}

/* A visitor, as yet with no `visit`, that wants the young roots of every type. */
static inline rw_visitor rw_young_visitor(const rw_young *young)
{
    return (rw_visitor){.low = young->low,
                        .high = young->high,
                        .types = RW_ALL_ROOTS,
                        .is_young = young->test,
                        .young_context = young->context};
}

static inline bool rw_young_equal(const rw_young *a, const rw_young *b)
{
    return a->low == b->low && a->high == b->high && a->test == b->test && a->context == b->context;
}

/* Whether it can tell a young reference from an old one. */
static inline bool rw_young_can_tell(const rw_young *young)
{
    return young->high || young->test;
}

static inline bool rw_young_includes(const rw_young *young, uintptr_t address, rw_type type)
{
    if (!address)
        return false;
    return address - young->low < young->high - young->low ||
           (young->test ? young->test(young->context, address, type) : !young->high);
}

/* Whether the slot may hold a young reference. An ambiguous word may have a tag. */
static inline bool rw_holds_young(const rw_young *young, const rw_format *format, rw_type type,
                                  rw_slot slot)
{
    return rw_young_includes(young, rw_slot_load(format, type, slot), type) ||
           (type == RW_AMBIGUOUS &&
            rw_young_includes(young, rw_slot_load(format, RW_TAGGED, slot), type));
}

static inline bool rw_uses_watermarks(const rw_visitor *visitor)
{
    return visitor->watermark_gap && (visitor->high || visitor->is_young || visitor->promotes_all);
}

/* Whether the scan may leave out the roots that are known to be old. */
static inline bool rw_wants_only_young(const rw_visitor *visitor)
{
    return visitor->high || visitor->is_young || rw_uses_watermarks(visitor);
}
