/* The frame iterator's step through compiled frames. */
#pragma once

#include "roots/walk/activation.h"

/* Finds from 1 to `most` frames, beginning with the run's own, and sees through patches. With no
 * look-ahead it finds just one. It fails only at the first: a later frame that is faulty ends the
 * batch, and so begins the next. The frame at the stack's watermark is a batch of its own.
 * The caller is one of the index's readers. */
rw_status rw_activation_find(rw_activation *act, rw_look_ahead *ahead, size_t most,
                             rw_frames *frames, rw_error *error);
