/* The tuned loop over compiled frames. It does what rw_run_find, rw_run_roots and rw_run_step do,
 * but stops at the first frame that is rare, unmapped or wrong, and leaves that one to them.
 * The caller is one of the index's readers. */
#ifndef ROOTS_SPRINT_H
#define ROOTS_SPRINT_H

#include "roots/batch.h"
#include "roots/run.h"

/* Adds the frames' roots to the batch, unless that is NULL, and returns the number of frames. */
uint64_t rw_sprint(rw_run *run, const rw_index *index, rw_batcher *batcher);

#endif
