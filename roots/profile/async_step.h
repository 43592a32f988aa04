/* Steps from a frame that may be at any instruction, to its caller. Async-signal-safe.
 *
 * It reads only words between the stack pointer and the run's end, so wrong rules give a failure.
 * The run's `pc` is that of a return, or else one past the start of an interrupted instruction. */
#pragma once

#include "roots/profile/find_fde.h"
#include "roots/walk/activation.h"

/* For a frame of registered code. The caller is one of the index's readers. */
bool rw_step_compiled(rw_activation *act, const rw_index *index, const rw_code *code,
                      bool is_at_call);

/* For a frame of the program or a library, by its .eh_frame, or for a PLT entry. */
bool rw_step_native(rw_activation *act, rw_fde_hints *hints, bool is_at_call);
