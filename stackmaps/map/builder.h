/* The builder's state: what a compiler has said about one body so far, in the order in which it was
 * said. builder.c records it, and builder_finish.c turns it into a map. */
#pragma once

#include "base/intern.h"
#include "base/scratch.h"
#include "base/vector.h"

#include <rootwalk/builder.h>

/* A safepoint's items in each of the builder's vectors end where the next safepoint's begin. */
typedef struct rw_pending_safepoint {
    uint32_t offset, position;
    uint32_t step; /* an index into `steps` plus 1, or 0 for the body's step */
    uint32_t first_root, first_derived, first_value, first_call;
} rw_pending_safepoint;

/* The step's own `saves` pointer is stale. The builder has copies, from `first_save` on. */
typedef struct rw_pending_step {
    rw_step step;
    uint32_t first_save;
} rw_pending_step;

struct rw_builder {
    rw_allocator allocator; /* that of `scratch` */
    rw_vector points;       /* rw_pending_safepoint */
    rw_vector steps;        /* rw_pending_step */
    /* These have the types of the vectors of an rw_map. A rule numbers its step as a pending
     * safepoint does. */
    rw_vector rules, saves, roots, derived, values, calls;
    rw_interner names; /* of inlined calls */
    bool has_objects;
    rw_status status;   /* the first failure: RW_ERR_MEMORY, RW_ERR_USAGE or RW_ERR_LIMIT */
    const char *misuse; /* the message for RW_ERR_USAGE */
    rw_scratch scratch; /* comes last, so that it need not be zeroed */
};

/* A safepoint that begins after all the items that the builder has. */
static inline rw_pending_safepoint rw_next_pending(const rw_builder *builder, uint32_t offset,
                                                   uint32_t position)
{
    return (rw_pending_safepoint){offset,
                                  position,
                                  0,
                                  builder->roots.count,
                                  builder->derived.count,
                                  builder->values.count,
                                  builder->calls.count};
}
