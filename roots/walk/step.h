/* The frame iterator's step through compiled frames. */
#pragma once

#include "roots/walk/activation.h"

/* Fills the batch with 1 to `most` frames, beginning with the current frame, and sees through
 * return barriers. If `ahead` is NULL it finds just one frame. It fails only if the first frame is
 * faulty: a later faulty frame ends the batch, and so begins the next one. The frame at the stack's
 * watermark is a batch of its own. The caller must be inside the index's epoch. */
rw_status rw_activation_find(rw_activation *act, rw_look_ahead *ahead, size_t most,
                             rw_frames *frames, rw_error *error);
