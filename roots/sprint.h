/* The tuned walk: it does what roots/run.h does, for the frames that are common. */
#ifndef ROOTS_SPRINT_H
#define ROOTS_SPRINT_H

#include "roots/batch.h"
#include "roots/stride.h"

/* What a sprint does with the frames that it takes. */
typedef struct rw_sprinter {
    const rw_index *index;
    bool is_wide;
    rw_batcher *batcher; /* for the roots, or NULL */
    /* If set, it is called for every derived pointer, in order, and counts them in `derived_seen`.
     * But while `may_skip_derived`, some whose bases are not in the batcher's range are only
     * counted. */
    rw_root_callback *on_derived;
    void *context;
    size_t derived_seen;
    bool may_skip_derived;
    rw_pace pace;
} rw_sprinter;

/* Takes frames for as long as they are common and fit their maps, up to `most` or nearly, and
 * returns how many. It leaves the rest, and the errors, to the plain walk. The caller is one of the
 * index's readers. */
uint64_t rw_sprint(rw_run *run, rw_sprinter *sprinter, uint64_t most);

#endif
