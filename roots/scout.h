/* A walk is slow if each look-up waits for the one before. A scout guesses at the coming return
 * addresses with no maps, and looks them all up; a second loop then takes the frames that confirm
 * the guess. Each loop is short enough for the processor to have many frames under way. */
#ifndef ROOTS_SCOUT_H
#define ROOTS_SCOUT_H

#include "roots/stride.h"

/* These need rw_has_wide, and the first frame to be of their kind and to fit the run; its site is
 * in `out`. They look at about `most` frames, and move the run as rw_stride does, but for its `pc`.
 * They return whether most of what they looked at was confirmed. */
bool rw_scout_chain(rw_run *run, const rw_pace *pace, size_t most, rw_stretch *out);
bool rw_scout_by_sp(rw_run *run, const rw_pace *pace, size_t most, rw_stretch *out);

#endif
